//! The part of Pi's RPC protocol that the controller speaks.

use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Command {
    Prompt {
        id: String,
        message: String,
        images: Vec<ImageBlock>,
    },
    GetState {
        id: String,
    },
    Abort,
    ExtensionUiResponse {
        id: String,
        cancelled: bool,
    },
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "image", rename_all = "camelCase")]
pub struct ImageBlock {
    pub mime_type: String,
    pub data: String,
}

#[derive(Default, Deserialize)]
#[serde(
    tag = "type",
    rename_all = "snake_case",
    rename_all_fields = "camelCase"
)]
pub enum Event {
    Response(Response),
    AgentStart,
    AgentSettled,
    MessageEnd {
        message: Message,
    },
    MessageUpdate {
        assistant_message_event: Update,
    },
    ToolExecutionStart {
        tool_name: String,
        args: Value,
    },
    ExtensionUiRequest {
        id: String,
        method: String,
        message: Option<String>,
    },
    #[default]
    #[serde(other)]
    Other,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Response {
    pub id: Option<String>,
    pub command: String,
    pub success: bool,
    pub error: Option<String>,
    pub data: Option<PiState>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PiState {
    pub is_streaming: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Message {
    pub role: String,
    pub content: Vec<Block>,
    pub stop_reason: String,
    pub error_message: Option<String>,
}

#[derive(Deserialize)]
pub struct Block {
    /// Pictures, thinking and tool calls have none.
    pub text: Option<String>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Update {
    TextDelta {
        delta: String,
    },
    #[serde(other)]
    Other,
}

impl Event {
    /// JavaScript may write half a surrogate pair, which JSON parsers refuse. The event must not be
    /// lost over that.
    pub fn parse(line: &[u8]) -> Self {
        serde_json::from_slice(line).unwrap_or_else(|_| {
            let repaired = String::from_utf8_lossy(line).replace("\\ud", "\\ufffd");
            serde_json::from_str(&repaired).unwrap_or_default()
        })
    }
}
