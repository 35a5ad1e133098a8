//! All that the controller knows, in memory.

use std::{
    collections::{BTreeMap, HashMap, VecDeque},
    time::Duration,
};

use serde::Serialize;
use tokio::{
    sync::{broadcast, watch},
    time::timeout,
};

use super::{
    job::{Job, Outcome, Prompt, Status},
    outbox::Outbox,
    phrases::{self, Language},
    refusal::Refusal,
    saved::Binding,
};

/// Every change wakes whoever waits on it: long polls, and the tasks that drive Pi.
#[derive(Clone)]
pub struct SharedState(watch::Sender<State>);

impl SharedState {
    pub fn new(state: State) -> Self {
        Self(watch::Sender::new(state))
    }

    pub fn read(&self) -> watch::Ref<'_, State> {
        self.0.borrow()
    }

    pub fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut outcome = None;
        self.0.send_modify(|state| outcome = Some(change(state)));
        outcome.expect("send_modify runs its closure")
    }

    pub fn changes(&self) -> watch::Receiver<State> {
        self.0.subscribe()
    }

    /// Returns whether the condition came true in time.
    pub async fn wait(&self, limit: Duration, condition: impl FnMut(&State) -> bool) -> bool {
        timeout(limit, self.changes().wait_for(condition))
            .await
            .is_ok()
    }
}

#[derive(Default)]
pub struct State {
    pub sessions: BTreeMap<String, Session>,
    /// By request id.
    pub jobs: HashMap<String, Job>,
    pub jobs_submitted: u64,
    pub chats: HashMap<String, Chat>,
    pub outbox: Outbox,
    pub is_shutting_down: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Phase {
    Starting,
    Running,
    Stopping,
    Stopped,
}

pub struct Session {
    pub binding: Binding,
    pub phase: Phase,
    pub pid: Option<u32>,
    pub last_heartbeat_at: Option<String>,
    /// First in, first out.
    pub queue: VecDeque<Queued>,
    /// Stays set until Pi has settled, even if the job was cancelled sooner.
    pub active: Option<String>,
    pub wants_abort: bool,
    /// How its Pi ended.
    pub exit_reason: String,
    /// What `remote watch` prints.
    pub feed: broadcast::Sender<String>,
}

pub struct Queued {
    pub request_id: String,
    pub prompt: Prompt,
}

#[derive(Default)]
pub struct Chat {
    pub alias: Option<String>,
    pub language: Language,
}

/// A session as the API shows it.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SessionView {
    #[serde(flatten)]
    binding: Binding,
    status: Phase,
    pid: Option<u32>,
    last_heartbeat_at: Option<String>,
    queue: QueueView,
}

#[derive(Serialize)]
struct QueueView {
    queued: usize,
    active: usize,
}

impl Session {
    pub fn new(binding: Binding, phase: Phase) -> Self {
        Self {
            binding,
            phase,
            pid: None,
            last_heartbeat_at: None,
            queue: VecDeque::new(),
            active: None,
            wants_abort: false,
            exit_reason: String::new(),
            feed: broadcast::Sender::new(1024),
        }
    }

    pub fn is_live(&self) -> bool {
        matches!(self.phase, Phase::Starting | Phase::Running)
    }

    pub fn view(&self) -> SessionView {
        SessionView {
            binding: self.binding.clone(),
            status: self.phase,
            pid: self.pid,
            last_heartbeat_at: self.last_heartbeat_at.clone(),
            queue: QueueView {
                queued: self.queue.len(),
                active: self.active.is_some().into(),
            },
        }
    }
}

impl State {
    pub fn live(&mut self, alias: &str) -> Result<&mut Session, Refusal> {
        self.sessions
            .get_mut(alias)
            .filter(|it| it.is_live())
            .ok_or(Refusal::SessionNotFound)
    }

    pub fn live_sessions(&self) -> impl Iterator<Item = &Session> {
        self.sessions.values().filter(|session| session.is_live())
    }

    pub fn language_of(&self, chat: &str) -> Language {
        self.chats
            .get(chat)
            .map(|chat| chat.language)
            .unwrap_or_default()
    }

    /// The alias's jobs that are not over: the running one, then the queue.
    pub fn pending(&self, alias: &str) -> Vec<&Job> {
        let Some(session) = self.sessions.get(alias) else {
            return Vec::new();
        };
        let ids = session
            .active
            .iter()
            .chain(session.queue.iter().map(|it| &it.request_id));
        ids.filter_map(|id| self.jobs.get(id))
            .filter(|job| !job.is_over())
            .collect()
    }

    /// Ends a job, unless it is over already, and tells its chat.
    pub fn conclude(&mut self, request_id: &str, outcome: Outcome) {
        let Some(job) = self.jobs.get_mut(request_id).filter(|job| !job.is_over()) else {
            return;
        };
        job.conclude(outcome);
        let job = &self.jobs[request_id];
        if let Some(session) = self.sessions.get_mut(&job.alias) {
            session
                .queue
                .retain(|queued| queued.request_id != request_id);
            session.wants_abort |= session.active.as_deref() == Some(request_id);
        }
        // Whoever cancelled a job has been answered already.
        let is_news = job.status != Status::Cancelled || job.error_code.is_some();
        if let Some(chat) = job.chat.as_ref().filter(|_| is_news) {
            let text = phrases::result(job, self.language_of(chat));
            self.outbox.post(chat, &text);
        }
    }

    pub fn conclude_all(&mut self, alias: &str, outcome: &Outcome) {
        let pending: Vec<String> = self
            .pending(alias)
            .iter()
            .map(|it| it.request_id.clone())
            .collect();
        for request_id in pending {
            self.conclude(&request_id, outcome.clone());
        }
    }
}
