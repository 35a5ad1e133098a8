//! The Pi sessions that the daemon knows. Any may be dropped: its next request restores it from Pi.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use super::{link::Events, protocol::SessionFacts, session::Session, turn::Turn};
use crate::{platform, reading::Tally};

/// A queued message that the user takes back never claims its turn.
const MAX_PARKED_TURNS: usize = 32;
/// Its Pi may be running where we cannot see it, such as in a container.
const KEPT_WITHOUT_PROCESS: Duration = Duration::from_secs(60);
const KEPT_WITHOUT_PID: Duration = Duration::from_secs(3600);

#[derive(Default)]
pub struct Sessions(Mutex<HashMap<String, Known>>);

struct Known {
    session: Arc<Session>,
    pid: Option<u32>,
    last_used: Instant,
    parked: VecDeque<ParkedTurn>,
}

/// Started by `input`, and waiting for `message_end`.
pub(super) struct ParkedTurn {
    pub id: String,
    pub turn: Turn,
    /// What it has to tell or ask the next request that waits for it.
    pub events: Events,
}

impl Sessions {
    pub(super) fn open(&self, facts: &SessionFacts) -> Arc<Session> {
        let mut sessions = self.0.lock();
        let known = sessions.entry(facts.id.clone()).or_insert_with(|| Known {
            session: Arc::default(),
            pid: facts.pid,
            last_used: Instant::now(),
            parked: VecDeque::new(),
        });
        known.last_used = Instant::now();
        known.session.clone()
    }

    pub(super) fn park(&self, session_id: &str, turn: ParkedTurn) {
        if let Some(known) = self.0.lock().get_mut(session_id) {
            known.parked.push_front(turn);
            known.parked.truncate(MAX_PARKED_TURNS);
        }
    }

    pub(super) fn claim(&self, session_id: &str, turn_id: &str) -> Option<ParkedTurn> {
        let mut sessions = self.0.lock();
        let parked = &mut sessions.get_mut(session_id)?.parked;
        parked.remove(parked.iter().position(|turn| turn.id == turn_id)?)
    }

    pub fn cancel(&self, id: &str) {
        if let Some(known) = self.0.lock().get(id) {
            known.session.cancel();
        }
    }

    pub fn cancel_all(&self) {
        self.0
            .lock()
            .values()
            .for_each(|known| known.session.cancel());
    }

    pub fn close(&self, id: &str) {
        self.cancel(id);
        self.0.lock().remove(id);
    }

    pub fn drafts(&self) -> usize {
        self.0
            .lock()
            .values()
            .map(|known| known.session.drafts.count())
            .sum()
    }

    pub fn tallies(&self) -> Vec<Tally> {
        self.0
            .lock()
            .values()
            .map(|known| known.session.meter.tally())
            .collect()
    }

    /// Drops the sessions whose Pi was killed, and those of other clients once they fall silent.
    pub fn prune(&self) {
        self.0.lock().retain(|_, known| {
            let is_at_work = Arc::strong_count(&known.session) > 1 && known.parked.is_empty();
            match known.pid.and_then(platform::is_running) {
                _ if is_at_work => true,
                Some(true) => true,
                Some(false) => known.last_used.elapsed() < KEPT_WITHOUT_PROCESS,
                None => known.last_used.elapsed() < KEPT_WITHOUT_PID,
            }
        });
    }

    /// An in-memory library is the one thing that Pi could not restore.
    pub fn hold_a_library(&self) -> bool {
        self.0
            .lock()
            .values()
            .any(|known| known.session.scratch_library.get().is_some())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_silent_session_whose_process_is_gone_is_pruned() {
        const NO_PROCESS: u32 = i32::MAX as u32;
        let sessions = Sessions::default();
        let open = |id: &str, pid| {
            sessions.open(&SessionFacts {
                id: id.into(),
                pid: Some(pid),
                ..Default::default()
            })
        };
        open("alive", std::process::id());
        open("gone", NO_PROCESS);
        let _at_work = open("hidden", NO_PROCESS);
        sessions
            .0
            .lock()
            .values_mut()
            .for_each(|known| known.last_used -= KEPT_WITHOUT_PROCESS);
        open("recent", NO_PROCESS);

        sessions.prune();
        let mut left: Vec<String> = sessions.0.lock().keys().cloned().collect();
        left.sort();
        assert_eq!(left, ["alive", "hidden", "recent"]);
    }
}
