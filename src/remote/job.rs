//! One prompt for Pi, from its submission to its result.

use serde::{Deserialize, Serialize};

use super::{config::Limits, refusal::Refusal};
use crate::{secret::digest_of, text};

const MAX_RESULT_UTF16_UNITS: usize = 100_000;
const MEDIA_TYPES: [&str; 4] = ["image/jpeg", "image/png", "image/webp", "image/gif"];

#[derive(Serialize)]
pub struct Prompt {
    pub text: String,
    pub images: Vec<Image>,
}

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Image {
    pub media_type: String,
    pub data: String,
}

impl Prompt {
    pub fn check(&self, limits: &Limits) -> Result<(), Refusal> {
        if self.text.trim().is_empty() && self.images.is_empty() {
            return Err(Refusal::EmptyPrompt);
        }
        if self.text.encode_utf16().count() > limits.max_text_chars {
            return Err(Refusal::TextTooLong);
        }
        if self.images.len() > limits.max_image_count {
            return Err(Refusal::ImageLimit);
        }
        let mut total = 0;
        for image in &self.images {
            if !image.is_well_formed() {
                return Err(Refusal::InvalidImage);
            }
            if image.decoded_bytes() > limits.max_image_bytes_per_image {
                return Err(Refusal::ImageTooLarge);
            }
            total += image.decoded_bytes();
        }
        if total > limits.max_image_bytes_total {
            return Err(Refusal::ImageTotalTooLarge);
        }
        Ok(())
    }
}

impl Image {
    fn is_well_formed(&self) -> bool {
        MEDIA_TYPES.contains(&self.media_type.as_str())
            && !self.data.is_empty()
            && base64_simd::STANDARD.check(self.data.as_bytes()).is_ok()
    }

    fn decoded_bytes(&self) -> usize {
        self.data.trim_end_matches('=').len() * 3 / 4
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Queued,
    Running,
    Completed,
    Failed,
    Cancelled,
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Job {
    pub id: String,
    pub request_id: String,
    pub alias: String,
    pub status: Status,
    pub created_at: i64,
    pub updated_at: i64,
    pub result_text: Option<String>,
    pub interrupted: bool,
    pub error_code: Option<&'static str>,
    pub error_message: Option<String>,
    /// Tells a repeated submission from a different one, once the prompt has been dropped.
    #[serde(skip)]
    pub fingerprint: String,
    /// The chat that is owed the result, if it came from one.
    #[serde(skip)]
    pub chat: Option<String>,
    #[serde(skip)]
    pub preview: String,
}

#[derive(Clone)]
pub enum Outcome {
    Completed {
        text: Option<String>,
        interrupted: bool,
    },
    Failed {
        code: &'static str,
        reason: String,
    },
    Cancelled {
        code: Option<&'static str>,
    },
}

impl Job {
    /// It has no id until it is accepted.
    pub fn queued(request_id: &str, alias: &str, prompt: &Prompt, chat: Option<&str>) -> Self {
        Self {
            id: String::new(),
            request_id: request_id.into(),
            alias: alias.into(),
            status: Status::Queued,
            created_at: now_ms(),
            updated_at: now_ms(),
            result_text: None,
            interrupted: false,
            error_code: None,
            error_message: None,
            fingerprint: digest_of(&(alias, prompt)),
            chat: chat.map(String::from),
            preview: text::one_line(text::prefix(&prompt.text, 200), 40),
        }
    }

    pub fn idle_ms(&self) -> u64 {
        now_ms().abs_diff(self.updated_at)
    }

    pub fn is_over(&self) -> bool {
        !matches!(self.status, Status::Queued | Status::Running)
    }

    pub fn advance(&mut self, status: Status) {
        self.status = status;
        self.updated_at = now_ms();
    }

    pub fn conclude(&mut self, outcome: Outcome) {
        match outcome {
            Outcome::Completed { text, interrupted } => {
                self.result_text = text.map(within_result_limit);
                self.interrupted = interrupted;
                self.advance(Status::Completed);
            }
            Outcome::Failed { code, reason } => {
                self.error_code = Some(code);
                self.error_message = Some(text::one_line(&reason, 500));
                self.advance(Status::Failed);
            }
            Outcome::Cancelled { code } => {
                self.error_code = code;
                self.advance(Status::Cancelled);
            }
        }
    }
}

fn within_result_limit(text: String) -> String {
    const NOTE: &str = "\n[cut off]";
    if text.encode_utf16().count() <= MAX_RESULT_UTF16_UNITS {
        return text;
    }
    let mut units = NOTE.len();
    let kept = text.chars().take_while(|c| {
        units += c.len_utf16();
        units <= MAX_RESULT_UTF16_UNITS
    });
    kept.chain(NOTE.chars()).collect()
}

fn now_ms() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}
