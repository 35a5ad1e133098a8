//! What travels between the shim and the daemon. docs/http-api.md shows an exchange for each route.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use serde::{Deserialize, Serialize};

use super::{
    entries::{Block, Entry},
    gate::PiFacts,
    link::Ask,
    message::{Attachment, Message, Origin},
};
use crate::{
    config::{Caller, Home},
    reading::report::Shorter,
    tools::Output,
    vision::Usage,
};

/// The body of every hook, command and tool request.
#[derive(Deserialize)]
pub struct Request<Event> {
    cwd: PathBuf,
    #[serde(default)]
    env: BTreeMap<String, String>,
    #[serde(default)]
    session: SessionFacts,
    #[serde(default)]
    pi: PiFacts,
    #[serde(default)]
    event: Event,
}

/// A request without its event. Serde's `flatten` would copy every image to do this.
#[derive(Clone)]
pub struct Envelope {
    pub cwd: PathBuf,
    pub(super) env: BTreeMap<String, String>,
    pub session: SessionFacts,
    pub(super) pi: PiFacts,
}

impl<Event> Request<Event> {
    pub fn open(self) -> (Envelope, Event) {
        let Self {
            cwd,
            env,
            session,
            pi,
            event,
        } = self;
        (
            Envelope {
                cwd,
                env,
                session,
                pi,
            },
            event,
        )
    }
}

impl Envelope {
    pub(super) fn caller(&self, home: Home) -> Caller {
        let mut env = self.env.clone();
        env.retain(|name, _| !self.session.overruled.contains(name));
        Caller {
            home,
            cwd: self.cwd.clone(),
            env,
        }
    }
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct SessionFacts {
    /// Names one branch of one session in one Pi.
    pub id: String,
    pub pid: Option<u32>,
    /// `--no-session`: nothing may be written.
    pub ephemeral: bool,
    /// The client reads the lines before the reply, and answers each `ask`.
    pub listens: bool,
    /// The user has already pressed Esc.
    pub aborted: bool,
    /// Variables that a `/vision` command has set aside until Pi reloads.
    pub overruled: BTreeSet<String>,
}

#[derive(Default, Deserialize)]
pub struct Nothing {}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct MessageEvent {
    /// Ties `message_end` to the `input` that started the work.
    pub turn: String,
    pub message: Message,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct HistoryEvent {
    pub messages: Vec<Unseen>,
}

/// A stored message with images that no hook saw.
#[derive(Deserialize)]
pub struct Unseen {
    /// The shim's name for it.
    pub key: String,
    pub origin: Origin,
    pub hashes: Vec<String>,
    /// Its reading was cancelled, and is to be done again in full.
    #[serde(default)]
    pub resumes: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct CommandEvent {
    pub argument: String,
}

/// A response is lines of JSON, of which the last is the reply.
#[derive(Serialize)]
#[serde(untagged)]
pub enum Line {
    /// Shows that the daemon is alive while it has nothing to say.
    Heartbeat {
        heartbeat: bool,
    },
    Progress {
        progress: String,
    },
    Ask {
        id: String,
        ask: Ask,
    },
    Reply(Box<Reply>),
}

#[derive(Default, Serialize)]
pub struct Reply {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) gate: Option<GateState>,
    /// To append to the message.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) block: Option<Block>,
    /// To show after the stored messages with these keys.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) covers: Vec<(String, Block)>,
    /// To put in the place of the attachments with these indices.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) copies: Vec<(usize, Attachment)>,
    /// A command's or a tool's output, or why a hook failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) text: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) failed: bool,
    /// One for each image that the OpenCode plugin sent.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) texts: Vec<String>,
    /// Some picture in the block was not read, because the work was cancelled.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) cancelled: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) shorter: Option<Shorter>,
    /// What the TUI draws in the place of `text`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) shown: Option<String>,
    /// For the user.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) warnings: Vec<String>,
    /// To store in the session.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) entries: Vec<Entry>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) usage: Option<PiUsage>,
    /// To send as `session.overruled` from now on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) overruled: Option<BTreeSet<String>>,
}

impl Reply {
    pub fn of_texts(texts: Vec<String>) -> Self {
        Self {
            texts,
            ..Self::default()
        }
    }

    pub fn with_output(self, output: Output) -> Self {
        Self {
            text: Some(output.text),
            failed: output.is_error,
            shorter: output.shorter,
            shown: output.for_person,
            ..self
        }
    }
}

#[derive(Serialize)]
pub(super) struct GateState {
    pub open: bool,
    /// The main model cannot see, whether or not we may help it.
    pub blind: bool,
}

/// Usage in the shape that Pi's footer adds up.
#[derive(Serialize)]
pub(super) struct PiUsage {
    kind: &'static str,
    provider: String,
    model: String,
    usage: Tokens,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Tokens {
    input: u64,
    output: u64,
    cache_read: u64,
    cache_write: u64,
    total_tokens: u64,
    cost: Cost,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Cost {
    input: f64,
    output: f64,
    cache_read: f64,
    cache_write: f64,
    total: f64,
}

impl PiUsage {
    /// `None` if no tokens were used.
    pub fn of(usage: Usage, label: &str) -> Option<Self> {
        let total_tokens = usage.input_tokens + usage.output_tokens;
        let (provider, model) = label.split_once('/').filter(|_| total_tokens > 0)?;
        let cost = Cost {
            input: usage.input_cost,
            output: usage.output_cost,
            total: usage.input_cost + usage.output_cost,
            ..Cost::default()
        };
        let usage = Tokens {
            input: usage.input_tokens,
            output: usage.output_tokens,
            total_tokens,
            cost,
            ..Tokens::default()
        };
        Some(Self {
            kind: "vision-handoff",
            provider: provider.into(),
            model: model.into(),
            usage,
        })
    }
}
