//! The line back to the shim while a request is under way: progress, and questions for Pi.

use async_trait::async_trait;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};

use crate::{
    config::JsonObject,
    events::{Progress, Reporter},
    tools::User,
};

#[derive(Clone)]
pub struct Link {
    events: mpsc::UnboundedSender<Event>,
    /// The id of the session at the other end. `None` for a client that does not listen.
    pub(super) listener: Option<String>,
}

pub type Events = mpsc::UnboundedReceiver<Event>;

pub enum Event {
    Progress(Progress),
    Ask(Ask, oneshot::Sender<Value>),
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
    /// An older message, without its first `skip` images.
    Message {
        key: String,
        skip: usize,
    },
    /// The models that Pi is logged in to.
    Models,
    Select {
        title: String,
        options: Vec<String>,
    },
    Confirm {
        question: String,
    },
    Login {
        provider: String,
        id: String,
    },
    /// One model call, through Pi's own client.
    Complete {
        provider: String,
        id: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        system: Option<String>,
        content: Vec<ContentBlock>,
        max_tokens: u32,
        extra_body: JsonObject,
        timeout_ms: u64,
    },
}

#[derive(Serialize)]
#[serde(
    tag = "type",
    rename_all = "camelCase",
    rename_all_fields = "camelCase"
)]
pub enum ContentBlock {
    Text {
        text: String,
    },
    Image {
        mime_type: &'static str,
        data: String,
    },
}

impl Link {
    pub fn connect(listener: Option<String>) -> (Self, Events) {
        let (events, receiver) = mpsc::unbounded_channel();
        (Self { events, listener }, receiver)
    }

    pub(super) fn reporter(&self) -> Reporter {
        let link = self.clone();
        Reporter::new(move |progress| link.send(Event::Progress(progress)))
    }

    /// An event that nobody listens to is dropped, which also ends any wait for its answer.
    pub(super) fn send(&self, event: Event) {
        if self.listener.is_some() {
            let _ = self.events.send(event);
        }
    }

    /// `None` if Pi has no answer.
    pub(super) async fn ask<T: DeserializeOwned>(&self, ask: Ask) -> Option<T> {
        let (reply, answer) = oneshot::channel();
        self.send(Event::Ask(ask, reply));
        serde_json::from_value(answer.await.ok()?).ok()
    }
}

#[async_trait]
impl User for Link {
    async fn confirms(&self, question: &str) -> bool {
        let question = question.into();
        self.ask(Ask::Confirm { question }).await == Some(true)
    }
}

/// Drives `work` while handing each of its events to `listen`.
pub async fn forward_events<T>(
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
