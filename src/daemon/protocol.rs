//! What travels between the daemon and its clients. docs/http-api.md shows an exchange for each route.

use std::{collections::BTreeMap, path::PathBuf};

use serde::{Deserialize, Serialize};

use crate::{
    config::Home,
    handoff::{
        Attachment, Message,
        entries::{Block, Entry},
        gate::PiFacts,
    },
    host::Ask,
    secret::sha256_hex,
    vision::Usage,
};

/// The content of `daemon.json`.
#[derive(Clone, Deserialize, Serialize)]
pub struct Record {
    pub url: String,
    pub token: String,
    pub pid: u32,
    pub version: String,
    /// The binary's modification time in nanoseconds, which orders two builds of one version.
    #[serde(default)]
    pub built: String,
}

impl Record {
    pub(super) fn new(url: String, token: String) -> Self {
        let built = crate::hosts::Binary::current()
            .map(|binary| binary.modified_ns)
            .unwrap_or_default();
        Self {
            url,
            token,
            pid: std::process::id(),
            version: env!("CARGO_PKG_VERSION").into(),
            built,
        }
    }

    pub(super) fn file(home: &Home) -> PathBuf {
        home.state("daemon.json")
    }

    /// What only the holder of the token can answer. A client asks for it before it sends anything secret.
    pub(super) fn proof(&self, challenge: &str) -> String {
        sha256_hex(format!("{challenge}:{}", self.token))
    }

    pub(super) fn is_older_than(&self, other: &Self) -> bool {
        let age = |record: &Self| -> (Vec<u64>, u128) {
            (
                record
                    .version
                    .split(['.', '-'])
                    .map_while(|part| part.parse().ok())
                    .collect(),
                record.built.parse().unwrap_or(0),
            )
        };
        age(self) < age(other)
    }
}

pub(super) fn lock_file(home: &Home) -> PathBuf {
    home.state("daemon.lock")
}

/// The body of every hook, command and tool request.
#[derive(Deserialize)]
pub(super) struct Request<Event> {
    pub cwd: PathBuf,
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    #[serde(default)]
    pub session: SessionFacts,
    #[serde(default)]
    pub pi: PiFacts,
    #[serde(default)]
    pub event: Event,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct SessionFacts {
    /// Names one branch of one session in one Pi.
    pub id: String,
    pub pid: Option<u32>,
    /// `--no-session`: nothing may be written.
    pub ephemeral: bool,
    /// The client reads `progress` and `ask` lines, and answers the latter.
    pub listens: bool,
    /// The user has already pressed Esc.
    pub aborted: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Nothing {}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct MessageEvent {
    /// Ties `message_end` to the `input` that started the work.
    pub turn: Option<String>,
    pub message: Message,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct HistoryEvent {
    pub messages: Vec<(String, Message)>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct CommandEvent {
    pub argument: String,
}

/// A response is lines of JSON, of which the last is the reply.
#[derive(Serialize)]
#[serde(untagged)]
pub(super) enum Line {
    Progress { progress: String },
    Ask { id: String, ask: Ask },
    Reply(Box<Reply>),
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Reply {
    pub gate: GateState,
    /// To append to the message.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub block: Option<Block>,
    /// To show after the stored messages with these keys.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub covers: Vec<(String, Block)>,
    /// To put in the place of the attachments with these indices.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub copies: Vec<(usize, Attachment)>,
    /// A command's or a tool's output.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub failed: bool,
    /// For the user.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// To store in the session.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub entries: Vec<Entry>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<PiUsage>,
    /// Variables that a command has overruled: the client stops sending them until Pi reloads.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub overruled: Vec<&'static str>,
}

#[derive(Default, Serialize)]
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
    usage: serde_json::Value,
}

impl PiUsage {
    pub fn of(usage: Usage, model: &str) -> Option<Self> {
        let Usage {
            input_tokens: input,
            output_tokens: output,
            input_cost,
            output_cost,
            ..
        } = usage;
        let (provider, model) = model.split_once('/').filter(|_| input + output > 0)?;
        let usage = serde_json::json!({
            "input": input, "output": output, "cacheRead": 0, "cacheWrite": 0, "totalTokens": input + output,
            "cost": {"input": input_cost, "output": output_cost, "cacheRead": 0, "cacheWrite": 0, "total": input_cost + output_cost},
        });
        Some(Self {
            kind: "vision-handoff",
            provider: provider.into(),
            model: model.into(),
            usage,
        })
    }
}
