//! The line back to whoever asked: progress for any caller, and questions that only Pi can answer.

use std::time::{Duration, Instant};

use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};

#[derive(Clone, Default)]
pub struct Host {
    events: Option<mpsc::UnboundedSender<Event>>,
    /// Set when a Pi session is listening.
    pi_session: Option<String>,
}

pub type Events = mpsc::UnboundedReceiver<Event>;

pub enum Event {
    Progress(Progress),
    Ask(Ask, oneshot::Sender<Value>),
}

#[derive(Clone, Debug)]
pub struct Progress {
    pub activity: &'static str,
    pub done: u64,
    pub total: u64,
}

#[derive(Serialize)]
#[serde(
    tag = "kind",
    rename_all = "camelCase",
    rename_all_fields = "camelCase"
)]
pub enum Ask {
    /// The values of variables that the config refers to.
    Env {
        names: Vec<String>,
    },
    /// Our custom entries on the session's current branch.
    Entries,
    /// The message that holds the picture with this hash.
    Recall {
        hash: String,
    },
    /// The models that Pi is logged in to.
    Models,
    Select {
        title: String,
        options: Vec<String>,
    },
    Login {
        provider: String,
        id: String,
    },
    /// One model call, through Pi's own client.
    Complete {
        provider: String,
        id: String,
        system: String,
        content: Vec<Value>,
        max_tokens: u32,
        timeout_ms: u64,
    },
}

impl Progress {
    /// Nobody reads a million pictures at once.
    pub fn is_in_bytes(&self) -> bool {
        self.total >= 1_000_000
    }
}

impl std::fmt::Display for Progress {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.total {
            0 | 1 => write!(f, "{}…", self.activity),
            _ if self.is_in_bytes() => {
                write!(f, "{} {}%", self.activity, self.done * 100 / self.total)
            }
            total => write!(f, "{} {}/{total}", self.activity, self.done),
        }
    }
}

/// Thins out progress for a listener that draws every update, and adds an estimate of the time left.
#[derive(Default)]
pub struct Ticker {
    started: Option<(&'static str, Instant)>,
    last_shown: Option<Instant>,
}

impl Ticker {
    pub fn tick(&mut self, progress: &Progress) -> Option<String> {
        const INTERVAL: Duration = Duration::from_millis(200);
        if self
            .started
            .is_none_or(|(activity, _)| activity != progress.activity)
        {
            *self = Self {
                started: Some((progress.activity, Instant::now())),
                last_shown: None,
            };
        }
        if progress.done < progress.total
            && self
                .last_shown
                .is_some_and(|shown| shown.elapsed() < INTERVAL)
        {
            return None;
        }
        self.last_shown = Some(Instant::now());
        let elapsed = self.started?.1.elapsed().as_secs();
        Some(
            match (elapsed * progress.total.saturating_sub(progress.done))
                .checked_div(progress.done)
            {
                Some(seconds @ 3..) => format!("{progress}, about {seconds} s left"),
                _ => progress.to_string(),
            },
        )
    }
}

impl Host {
    pub fn connect(pi_session: Option<String>) -> (Self, Events) {
        let (events, receiver) = mpsc::unbounded_channel();
        (
            Self {
                events: Some(events),
                pi_session,
            },
            receiver,
        )
    }

    pub fn pi_session(&self) -> Option<&str> {
        self.pi_session.as_deref()
    }

    pub fn progress(&self, activity: &'static str, done: u64, total: u64) {
        self.send(Event::Progress(Progress {
            activity,
            done,
            total,
        }));
    }

    /// An event that nobody listens to is dropped, which also ends any wait for its answer.
    pub fn send(&self, event: Event) {
        if let Some(events) = &self.events {
            let _ = events.send(event);
        }
    }

    /// `None` outside Pi, or if Pi has no answer.
    pub async fn ask<T: DeserializeOwned>(&self, ask: Ask) -> Option<T> {
        self.pi_session.as_ref()?;
        let (reply, answer) = oneshot::channel();
        self.send(Event::Ask(ask, reply));
        serde_json::from_value(answer.await.ok()?).ok()
    }
}

/// Drives `work` while handing each of its events to `listen`.
pub async fn attend<T>(
    work: impl Future<Output = T>,
    events: &mut Events,
    mut listen: impl FnMut(Event),
) -> T {
    tokio::pin!(work);
    loop {
        tokio::select! {
            biased;
            Some(event) = events.recv() => listen(event),
            outcome = &mut work => return outcome,
        }
    }
}
