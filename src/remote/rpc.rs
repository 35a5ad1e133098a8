//! The part of Pi's RPC protocol that the controller speaks.

use regex::{Captures, Regex};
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
            let repaired = without_lone_surrogates(&String::from_utf8_lossy(line));
            serde_json::from_str(&repaired).unwrap_or_default()
        })
    }
}

/// JavaScript writes half of a pair as an escape, which is no character.
fn without_lone_surrogates(json: &str) -> String {
    const HEX: &str = "[0-9a-fA-F]{2}";
    let pair = format!(r"\\u[dD][89abAB]{HEX}\\u[dD][c-fC-F]{HEX}");
    let half = format!(r"\\u[dD][89a-fA-F]{HEX}");
    let escapes = Regex::new(&format!(r"(\\\\|{pair})|{half}")).expect("it is tested");
    let kept_or_replaced =
        |found: &Captures| found.get(1).map_or("\u{fffd}", |it| it.as_str()).to_owned();
    escapes.replace_all(json, kept_or_replaced).into_owned()
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_half_a_pair_is_replaced() {
        let repaired = super::without_lone_surrogates(r"\ud83d \ud83d\ude00 \\ud83d \ud55c");
        assert_eq!(repaired, r"� \ud83d\ude00 \\ud83d \ud55c");
    }
}
