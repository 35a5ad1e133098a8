//! What one call came to, whoever made it and in whichever protocol.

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
    /// A stream that just stopped.
    Interrupted,
}

#[derive(Debug)]
pub struct ProviderError {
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
        match reason.to_lowercase().as_str() {
            "length" | "max_tokens" | "model_context_window_exceeded" => Self::Length,
            reason if FILTERED.iter().any(|word| reason.contains(word)) => Self::Refused,
            _ => Self::Complete,
        }
    }
}

impl Completion {
    /// Takes the answer out of all that the model wrote.
    pub fn new(written: &str, ending: Ending) -> Self {
        let answer = without_thinking(written)
            .replace("<|begin_of_box|>", "")
            .replace("<|end_of_box|>", "");
        let text = answer
            .trim_start_matches(['\n', '\r'])
            .trim_end()
            .to_owned();
        Self {
            text,
            ending,
            ..Self::default()
        }
    }

    pub(in crate::vision) fn only_thought(&self) -> bool {
        self.text.is_empty() && self.ending == Ending::Length && self.output_tokens != Some(0)
    }
}

/// Cuts leading thinking, even with one tag missing. Tags that the answer itself quotes stay.
fn without_thinking(text: &str) -> &str {
    for (open, close) in [
        ("<think>", "</think>"),
        ("<thinking>", "</thinking>"),
        ("<thought>", "</thought>"),
    ] {
        let opens = text.trim_start().starts_with(open);
        match text.split_once(close) {
            Some((before, answer))
                if opens || !(before.contains(open) || is_quoted(before, answer)) =>
            {
                return answer.trim_start();
            }
            None if opens => return "",
            _ => {}
        }
    }
    text
}

/// Whether a tag between these two stands in code or in a sentence.
fn is_quoted(before: &str, after: &str) -> bool {
    before.matches("```").count() % 2 == 1
        || (before.ends_with([' ', '"', '\'', '`', '(']) && !after.starts_with('\n'))
}
