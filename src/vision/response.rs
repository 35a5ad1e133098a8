//! A model's answer, or why its completion holds none.

use std::fmt;

use super::{
    protocol::{Completion, Ending},
    summary::{self, Summary},
};
use crate::error::{Code, Failure, Result};

#[derive(Debug)]
pub struct Response {
    pub text: String,
    pub summary: Summary,
    pub cut_off: Option<CutOff>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CutOff {
    AtTokens(u32),
    ByFilter,
    Interrupted,
}

impl fmt::Display for CutOff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AtTokens(tokens) => write!(
                f,
                "The answer was cut off at {tokens} tokens. Raise maxTokens, or ask for a crop."
            ),
            Self::ByFilter => write!(
                f,
                "The answer was cut off by the provider's content filter."
            ),
            Self::Interrupted => write!(f, "The answer was cut off: the reply ended early."),
        }
    }
}

impl Response {
    pub(super) fn of(completion: Completion, token_limit: u32) -> Result<Self> {
        if completion.text.is_empty() {
            return Err(why_empty(&completion, token_limit));
        }
        let cut_off = match completion.ending {
            Ending::Complete => None,
            Ending::Length => Some(CutOff::AtTokens(token_limit)),
            Ending::Refused => Some(CutOff::ByFilter),
            Ending::Interrupted => Some(CutOff::Interrupted),
        };
        Ok(Self {
            text: completion.text,
            summary: Summary::default(),
            cut_off,
        })
    }

    pub(super) fn with_summary_apart(self) -> Self {
        let (text, summary) = summary::split_off(&self.text);
        Self {
            text: text.to_owned(),
            summary,
            cut_off: self.cut_off,
        }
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
        Ending::Complete | Ending::Interrupted => code.because("The model's answer was empty"),
    }
}
