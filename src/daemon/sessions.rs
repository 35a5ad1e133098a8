//! The Pi sessions that the daemon knows. Any may be dropped: its next request restores it from Pi.

use std::{
    collections::{HashMap, VecDeque},
    sync::{Arc, Mutex, OnceLock},
    time::Instant,
};

use super::{IDLE_LIMIT, protocol::SessionFacts};
use crate::{
    handoff::{Session, Turn},
    host::Events,
    library::Library,
    platform,
};

/// A queued message that the user takes back never claims its turn.
const MAX_WAITING_TURNS: usize = 32;

#[derive(Default)]
pub(super) struct Sessions(Mutex<HashMap<String, (Arc<PiSession>, Instant)>>);

#[derive(Default)]
pub(super) struct PiSession {
    pub handoff: Arc<Session>,
    pub scratch_library: Arc<OnceLock<Library>>,
    pid: Option<u32>,
    /// Started by `input`, and waiting for `message_end`.
    turns: Mutex<VecDeque<(String, Turn, Events)>>,
}

impl Sessions {
    pub fn get(&self, facts: &SessionFacts) -> Arc<PiSession> {
        let mut sessions = self.0.lock().unwrap();
        let (session, last_used) = sessions.entry(facts.id.clone()).or_insert_with(|| {
            (
                Arc::new(PiSession {
                    pid: facts.pid,
                    ..PiSession::default()
                }),
                Instant::now(),
            )
        });
        *last_used = Instant::now();
        session.clone()
    }

    pub fn find(&self, id: &str) -> Option<Arc<PiSession>> {
        self.0
            .lock()
            .unwrap()
            .get(id)
            .map(|(session, _)| session.clone())
    }

    pub fn remove(&self, id: &str) {
        self.0.lock().unwrap().remove(id);
    }

    pub fn all(&self) -> Vec<Arc<PiSession>> {
        self.0
            .lock()
            .unwrap()
            .values()
            .map(|(session, _)| session.clone())
            .collect()
    }

    pub fn cancel_all(&self) {
        self.all()
            .iter()
            .for_each(|session| session.handoff.cancel());
    }

    /// Drops the sessions whose Pi was killed, and those of other clients once they fall silent.
    pub fn prune(&self) {
        self.0.lock().unwrap().retain(|_, (session, last_used)| {
            match session.pid.and_then(platform::is_running) {
                Some(true) => true,
                // It may be running where we cannot see it, such as in a container.
                Some(false) => last_used.elapsed() < IDLE_LIMIT / 10,
                None => last_used.elapsed() < IDLE_LIMIT * 6,
            }
        });
    }

    /// An in-memory library is the one thing that Pi could not restore.
    pub fn hold_a_library(&self) -> bool {
        self.all()
            .iter()
            .any(|session| session.scratch_library.get().is_some())
    }
}

impl PiSession {
    pub fn park(&self, id: String, turn: Turn, events: Events) {
        let mut turns = self.turns.lock().unwrap();
        turns.push_front((id, turn, events));
        turns.truncate(MAX_WAITING_TURNS);
    }

    pub fn claim(&self, id: &str) -> Option<(Turn, Events)> {
        let mut turns = self.turns.lock().unwrap();
        let place = turns.iter().position(|(parked, ..)| parked == id)?;
        turns.remove(place).map(|(_, turn, events)| (turn, events))
    }
}
