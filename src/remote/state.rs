//! All that the controller knows. It lives in memory; only the sessions' names are ever written down.

use std::collections::{BTreeMap, HashMap, VecDeque};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::broadcast;

use super::{
    job::{Job, Outcome, Prompt, Status},
    phrases,
    refusal::Refusal,
};

/// Parts of replies that no plugin has fetched. Past this, the oldest go.
const MAX_UNDELIVERED: usize = 2000;

#[derive(Default)]
pub struct State {
    pub sessions: BTreeMap<String, Session>,
    /// By request id.
    pub jobs: HashMap<String, Job>,
    pub jobs_submitted: u64,
    pub chats: HashMap<String, Chat>,
    pub outbox: VecDeque<Letter>,
    pub is_shutting_down: bool,
}

/// What an alias is bound to. This much survives a restart.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Binding {
    pub alias: String,
    pub session_id: String,
    pub project: String,
    pub profile: String,
    pub started_at: String,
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
    /// Request ids with their prompts, first in, first out.
    pub queue: VecDeque<(String, Prompt)>,
    /// Stays set until Pi has settled, even if the job was cancelled sooner.
    pub active: Option<String>,
    pub wants_abort: bool,
    pub last_words: String,
    /// What `remote watch` prints.
    pub feed: broadcast::Sender<String>,
}

#[derive(Default)]
pub struct Chat {
    pub alias: Option<String>,
    pub in_chinese: bool,
}

#[derive(Clone, Serialize)]
pub struct Letter {
    pub id: String,
    pub chat: String,
    pub text: String,
}

impl Session {
    pub fn new(binding: Binding, phase: Phase) -> Self {
        let (queue, last_words, feed) =
            (VecDeque::new(), String::new(), broadcast::Sender::new(1024));
        Self {
            binding,
            phase,
            pid: None,
            last_heartbeat_at: None,
            queue,
            active: None,
            wants_abort: false,
            last_words,
            feed,
        }
    }

    pub fn is_live(&self) -> bool {
        matches!(self.phase, Phase::Starting | Phase::Running)
    }

    pub fn to_json(&self) -> Value {
        let mut view = json!(self.binding);
        view["status"] = json!(self.phase);
        view["pid"] = json!(self.pid);
        view["lastHeartbeatAt"] = json!(self.last_heartbeat_at);
        view["queue"] =
            json!({"queued": self.queue.len(), "active": usize::from(self.active.is_some())});
        view
    }
}

impl State {
    pub fn live(&mut self, alias: &str) -> Result<&mut Session, Refusal> {
        self.sessions
            .get_mut(alias)
            .filter(|session| session.is_live())
            .ok_or(Refusal::SessionNotFound)
    }

    /// The alias's jobs that are not over: the running one, then the queue.
    pub fn pending(&self, alias: &str) -> Vec<&Job> {
        let ids = self
            .sessions
            .get(alias)
            .into_iter()
            .flat_map(|it| it.active.iter().chain(it.queue.iter().map(|(id, _)| id)));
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
        if let Some(session) = self.sessions.get_mut(&job.alias) {
            session.queue.retain(|(id, _)| id != request_id);
            session.wants_abort |= session.active.as_deref() == Some(request_id);
        }
        // Whoever cancelled a job has been answered already.
        let is_news = job.status != Status::Cancelled || job.error_code.is_some();
        let Some(chat) = job.chat.as_ref().filter(|_| is_news) else {
            return;
        };
        let text = phrases::result(
            job,
            self.chats.get(chat).is_some_and(|chat| chat.in_chinese),
        );
        let letter = |text| Letter {
            id: crate::secret::new_token()[..16].into(),
            chat: chat.clone(),
            text,
        };
        self.outbox
            .extend(phrases::split_to_fit(&text).into_iter().map(letter));
        self.outbox
            .drain(..self.outbox.len().saturating_sub(MAX_UNDELIVERED));
    }

    pub fn conclude_all(&mut self, alias: &str, outcome: impl Fn() -> Outcome) {
        let pending: Vec<String> = self
            .pending(alias)
            .iter()
            .map(|job| job.request_id.clone())
            .collect();
        pending
            .iter()
            .for_each(|request_id| self.conclude(request_id, outcome()));
    }
}
