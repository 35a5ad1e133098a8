//! What one call came to, whoever made it and in whichever protocol.

use super::thinking;

#[derive(Debug, Default, PartialEq)]
pub struct Completion {
    /// The answer alone, without any thinking.
    pub text: String,
    pub ending: Ending,
    pub input_tokens: u64,
    pub output_tokens: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Ending {
    #[default]
    Complete,
    Length,
    Refused,
    /// The provider says that it broke off, or gives a reason that we do not know.
    Broken,
    /// A stream that just stopped. Some gateways end every stream so, so a retry would not help.
    Interrupted,
}

#[derive(Debug)]
pub struct ProviderError {
    /// 0 if a host made the call, and does not say.
    pub status: u16,
    /// The part meant for people.
    pub message: String,
    pub body: String,
}

impl Ending {
    /// From any provider's finish reason.
    pub fn named(reason: &str) -> Self {
        const FILTERED: [&str; 6] = [
            "content_filter",
            "refusal",
            "recitation",
            "safety",
            "sensitive",
            "prohibited",
        ];
        const COMPLETE: [&str; 13] = [
            "",
            "null",
            "stop",
            "end",
            "end_turn",
            "stop_sequence",
            "eos",
            "eos_token",
            "complete",
            "normal",
            "tool_calls",
            "tool_use",
            "tooluse",
        ];
        match reason.to_lowercase().as_str() {
            "length" | "max_tokens" | "model_length" | "model_context_window_exceeded" => {
                Self::Length
            }
            reason if FILTERED.iter().any(|word| reason.contains(word)) => Self::Refused,
            reason if COMPLETE.contains(&reason) => Self::Complete,
            _ => Self::Broken,
        }
    }
}

impl Completion {
    /// Takes the answer out of all that the model wrote.
    pub fn new(written: &str, ending: Ending) -> Self {
        Self {
            text: thinking::answer_in(written),
            ending,
            ..Self::default()
        }
    }

    pub(in crate::vision) fn only_thought(&self) -> bool {
        self.text.is_empty() && self.ending == Ending::Length && self.output_tokens != Some(0)
    }
}
