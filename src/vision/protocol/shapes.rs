//! The replies of each protocol, whole or as the events of a stream.

use serde::{Deserialize, Deserializer, de::DeserializeOwned};
use serde_json::Value;

/// What one reply or event contributes, in either protocol.
#[derive(Default)]
pub(super) struct Fragment {
    /// `None` if it has no content at all, not even an empty one.
    pub text: Option<String>,
    pub reasoning: String,
    pub finish: Option<String>,
    pub is_refusal: bool,
    pub input_tokens: u64,
    pub output_tokens: Option<u64>,
}

/// OpenAI's Chat Completions.
#[derive(Deserialize)]
pub(super) struct ChatReply {
    choices: Vec<Choice>,
    #[serde(default, deserialize_with = "or_default")]
    usage: Usage,
}

#[derive(Deserialize)]
struct Choice {
    message: Option<ChatMessage>,
    delta: Option<ChatMessage>,
    finish_reason: Option<Reason>,
    finish_details: Option<Reason>,
}

#[derive(Default, Deserialize)]
struct ChatMessage {
    content: Option<Content>,
    #[serde(default, deserialize_with = "or_default")]
    reasoning_content: String,
    #[serde(default, deserialize_with = "or_default")]
    refusal: String,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Reason {
    Name(String),
    /// Azure's, in old versions.
    Object {
        r#type: String,
    },
}

/// Anthropic's Messages.
#[derive(Deserialize)]
#[serde(untagged)]
pub(super) enum MessagesReply {
    Whole(WholeMessage),
    Start {
        message: WholeMessage,
    },
    Delta {
        delta: Delta,
        #[serde(default, deserialize_with = "or_default")]
        usage: Usage,
    },
}

#[derive(Deserialize)]
pub(super) struct WholeMessage {
    content: Content,
    stop_reason: Option<String>,
    #[serde(default, deserialize_with = "or_default")]
    usage: Usage,
}

#[derive(Deserialize)]
pub(super) struct Delta {
    text: Option<String>,
    stop_reason: Option<String>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Content {
    Text(String),
    Blocks(Vec<Block>),
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Block {
    #[serde(alias = "output_text")]
    Text { text: String },
    #[serde(other)]
    Other,
}

/// Gateways mix the names of both protocols.
#[derive(Default, Deserialize)]
pub(super) struct Usage {
    prompt_tokens: Option<u32>,
    completion_tokens: Option<u32>,
    total_tokens: Option<u32>,
    input_tokens: Option<u32>,
    cache_creation_input_tokens: Option<u32>,
    cache_read_input_tokens: Option<u32>,
    output_tokens: Option<u32>,
}

/// A side field in a shape of the vendor's own must not cost the answer.
fn or_default<'de, D, T>(source: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: DeserializeOwned + Default,
{
    Ok(T::deserialize(Value::deserialize(source)?).unwrap_or_default())
}

impl From<ChatReply> for Fragment {
    fn from(reply: ChatReply) -> Self {
        let usage = Self::from(reply.usage);
        let Some(choice) = reply.choices.into_iter().next() else {
            return usage;
        };
        let message = choice.message.or(choice.delta).unwrap_or_default();
        let reason = choice.finish_reason.or(choice.finish_details);
        Self {
            text: message.content.and_then(Content::into_text),
            reasoning: message.reasoning_content,
            finish: reason.map(|(Reason::Name(name) | Reason::Object { r#type: name })| name),
            is_refusal: !message.refusal.is_empty(),
            ..usage
        }
    }
}

impl From<MessagesReply> for Fragment {
    fn from(reply: MessagesReply) -> Self {
        match reply {
            MessagesReply::Whole(message) | MessagesReply::Start { message } => Self {
                text: message.content.into_text(),
                finish: message.stop_reason,
                ..message.usage.into()
            },
            MessagesReply::Delta { delta, usage } => Self {
                text: delta.text,
                finish: delta.stop_reason,
                ..usage.into()
            },
        }
    }
}

impl From<Usage> for Fragment {
    fn from(usage: Usage) -> Self {
        let inputs = [
            usage.input_tokens,
            usage.cache_creation_input_tokens,
            usage.cache_read_input_tokens,
        ];
        let summed = inputs.into_iter().flatten().map(u64::from).sum();
        // Gemini and xAI count thinking in the total alone.
        let with_thinking = usage
            .total_tokens
            .zip(usage.prompt_tokens)
            .map(|(total, prompt)| total.saturating_sub(prompt));
        let written = usage.completion_tokens.or(usage.output_tokens);
        Self {
            input_tokens: usage.prompt_tokens.map_or(summed, u64::from),
            output_tokens: written.max(with_thinking).map(u64::from),
            ..Self::default()
        }
    }
}

impl Content {
    fn into_text(self) -> Option<String> {
        let blocks = match self {
            Self::Text(text) => return Some(text),
            Self::Blocks(blocks) => blocks,
        };
        let texts = blocks.into_iter().filter_map(|block| match block {
            Block::Text { text } => Some(text),
            Block::Other => None,
        });
        texts.reduce(|all, text| all + &text)
    }
}
