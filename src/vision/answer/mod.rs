//! A model's answer, or why its completion holds none.

mod blind;
mod loops;
mod summary;

use std::fmt;

pub use summary::Summary;

use super::protocol::{Completion, Ending};
use crate::{
    error::{Code, Failure, Result},
    picture,
    text::{one_line, prefix},
};

/// For servers that ignore the token limit. No honest token is longer on average.
const MAX_CHARS_PER_TOKEN: usize = 8;
const ALWAYS_ALLOWED_CHARS: usize = 8000;

#[derive(Debug, Default)]
pub struct Response {
    pub text: String,
    pub summary: Summary,
    pub remarks: Vec<Remark>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Remark {
    Picture(picture::Note),
    CutOff(CutOff),
    /// Pictures that were to be compared went in separate requests.
    SeenApart,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CutOff {
    AtMaxTokens(u32),
    /// At a limit that the endpoint demanded.
    AtProvidersLimit(u32),
    /// For length, yet well before the limit.
    Early(u64),
    AtChars(usize),
    ByFilter,
    Interrupted,
    Looped,
}

/// The token limit of a request.
#[derive(Clone, Copy)]
pub(super) struct Budget {
    pub sent: u32,
    pub configured: u32,
}

impl CutOff {
    /// Whether the same request could well go better next time.
    pub fn is_by_chance(self) -> bool {
        matches!(self, Self::Interrupted | Self::Looped)
    }

    fn for_length(output_tokens: Option<u64>, budget: Budget) -> Self {
        match output_tokens {
            Some(written @ 1..) if written < u64::from(budget.sent) * 9 / 10 => {
                Self::Early(written)
            }
            _ if budget.sent < budget.configured => Self::AtProvidersLimit(budget.sent),
            _ => Self::AtMaxTokens(budget.sent),
        }
    }
}

impl fmt::Display for Remark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Picture(note) => note.fmt(f),
            Self::CutOff(cut_off) => cut_off.fmt(f),
            Self::SeenApart => write!(
                f,
                "This model cannot take all the pictures at once, so it did not compare them."
            ),
        }
    }
}

impl fmt::Display for CutOff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AtMaxTokens(tokens) => write!(
                f,
                "The answer was cut off at {tokens} tokens. Raise maxTokens, or ask for a crop."
            ),
            Self::AtProvidersLimit(tokens) => write!(
                f,
                "The answer was cut off at the provider's limit of {tokens} tokens. Ask for a crop."
            ),
            Self::Early(tokens) => write!(
                f,
                "The answer was cut off after {tokens} tokens, short of maxTokens. Give the \
                 server a longer context, or ask for a crop."
            ),
            Self::AtChars(chars) => write!(
                f,
                "The answer was cut off at {chars} characters, far past maxTokens. Ask for a crop."
            ),
            Self::ByFilter => write!(
                f,
                "The answer was cut off by the provider's content filter."
            ),
            Self::Interrupted => write!(f, "The answer was cut off: the reply ended early."),
            Self::Looped => write!(
                f,
                "The model got stuck in a loop, so its answer may be incomplete. Ask again, or \
                 ask for a crop."
            ),
        }
    }
}

impl Response {
    pub(super) fn of(completion: Completion, budget: Budget) -> Result<Self> {
        if completion.text.is_empty() {
            return Err(why_empty(&completion, budget.sent));
        }
        if blind::says_it_has_no_image(&completion.text) {
            let said = one_line(&completion.text, 200);
            return Err(Code::ModelNoImage.with_fix(
                format!("The model got no image. It said: {said}"),
                "The endpoint may drop images: choose another route or model.",
            ));
        }
        let mut cut_off = match completion.ending {
            Ending::Complete => None,
            Ending::Length => Some(CutOff::for_length(completion.output_tokens, budget)),
            Ending::Refused => Some(CutOff::ByFilter),
            Ending::Broken | Ending::Interrupted => Some(CutOff::Interrupted),
        };
        let mut text = completion.text;
        if let Some(collapsed) = loops::collapse(&text, cut_off.is_some()) {
            text = collapsed;
            cut_off = Some(CutOff::Looped);
        }
        let max_chars = (budget.sent as usize * MAX_CHARS_PER_TOKEN).max(ALWAYS_ALLOWED_CHARS);
        let kept = prefix(&text, max_chars).len();
        let too_long = (kept < text.len()).then_some(CutOff::AtChars(max_chars));
        text.truncate(kept);
        Ok(Self {
            text,
            summary: Summary::default(),
            remarks: cut_off
                .into_iter()
                .chain(too_long)
                .map(Remark::CutOff)
                .collect(),
        })
    }

    pub(super) fn with_summary_apart(self) -> Self {
        let (text, summary) = summary::split_off(&self.text);
        Self {
            text: text.to_owned(),
            summary,
            remarks: self.remarks,
        }
    }

    /// The answers to several requests as one, each under its heading.
    pub(super) fn joined(mut parts: Vec<(String, Self)>) -> Self {
        if parts.len() == 1 {
            return parts.remove(0).1;
        }
        let mut whole = Self::default();
        let mut sections = Vec::new();
        for (heading, part) in parts {
            sections.push(format!("{heading}\n{}", part.text));
            whole.summary.absorb(part.summary);
            for remark in part.remarks {
                if !whole.remarks.contains(&remark) {
                    whole.remarks.push(remark);
                }
            }
        }
        whole.text = sections.join("\n\n");
        whole
    }

    pub fn cut_offs(&self) -> impl Iterator<Item = CutOff> {
        self.remarks.iter().filter_map(|remark| match remark {
            Remark::CutOff(cut_off) => Some(*cut_off),
            _ => None,
        })
    }
}

fn why_empty(completion: &Completion, token_limit: u32) -> Failure {
    let code = Code::EmptyResponse;
    match completion.ending {
        Ending::Length if completion.only_thought() => code.with_fix(
            format!("The model spent all {token_limit} tokens on thinking"),
            "Raise maxTokens, or turn thinking off with extraBody.",
        ),
        Ending::Length => code.because("The model wrote nothing; it may not have loaded the image"),
        Ending::Refused => {
            let cause = "The model or its content filter refused to answer";
            code.with_fix(cause, "Choose another model, or add fallbacks.")
                .blaming_the_picture()
        }
        Ending::Broken => code.because("The provider broke off before the model had answered"),
        Ending::Complete | Ending::Interrupted => code.because("The model's answer was empty"),
    }
}
