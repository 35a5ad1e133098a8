//! The failures that users and models are shown: a stable code, the cause, and what to do next.

use std::fmt;

use serde::{Deserialize, Serialize};
use tokio::task::JoinError;

pub type Result<T, E = Failure> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Code {
    Config,
    Auth,
    FileNotFound,
    PathNotAllowed,
    UnsupportedFormat,
    InvalidImage,
    ImageTooLarge,
    Skipped,
    ModelNoImage,
    Timeout,
    Aborted,
    Network,
    RateLimit,
    HttpError,
    EmptyResponse,
    RedirectBlocked,
    BadArgument,
    Storage,
    Internal,
}

impl Code {
    /// A failure with this code's usual next step.
    pub fn because(self, cause: impl fmt::Display) -> Failure {
        self.with_fix(cause, self.usual_fix())
    }

    pub fn with_fix(self, cause: impl fmt::Display, fix: impl fmt::Display) -> Failure {
        let cause = cause.to_string();
        let cause = cause.trim_end().trim_end_matches(['.', '。']);
        let blame = match self {
            Self::FileNotFound
            | Self::PathNotAllowed
            | Self::UnsupportedFormat
            | Self::InvalidImage
            | Self::ImageTooLarge
            | Self::Skipped => Blame::Picture,
            _ => Blame::Circumstances,
        };
        Failure {
            code: self,
            message: format!("{cause}. {fix}"),
            blame,
        }
    }

    fn usual_fix(self) -> &'static str {
        match self {
            Self::Config => "Correct the setting, then run `pi-vision doctor`.",
            Self::Auth => "Check apiKey or VISION_API_KEY, or log in to the provider again in Pi.",
            Self::FileNotFound => "Check the path, or attach the image again.",
            Self::PathNotAllowed => {
                "Move the file into the project, or set allowPathsOutsideCwd to true."
            }
            Self::UnsupportedFormat => {
                "Use PNG, JPEG, WebP, GIF, BMP, TIFF, HEIC, AVIF, PDF, SVG, MP4, MOV, WebM, MKV \
                 or AVI."
            }
            Self::InvalidImage => "Save or export the image again.",
            Self::ImageTooLarge => "Crop or shrink the image.",
            Self::Skipped => "Read or send it by itself, or raise maxImagesPerTurn.",
            Self::ModelNoImage => {
                "Choose a model that takes images (/vision model); llama.cpp needs --mmproj."
            }
            Self::Timeout => "Try again, or raise timeout.",
            Self::Aborted => "Ask again to have it read.",
            Self::Network => "Check baseUrl, that the server is up, and any proxy.",
            Self::RateLimit => "Wait a little, lower maxConcurrentRequests, or add fallbacks.",
            Self::HttpError => "Check model and baseUrl with `pi-vision doctor`.",
            Self::EmptyResponse => "Try again, or choose another model.",
            Self::RedirectBlocked => "Set baseUrl to the final address.",
            Self::BadArgument => "Correct it and try again.",
            Self::Storage => "Check that the disk has room and the folder is writable.",
            Self::Internal => {
                "This is a bug in pi-vision, not a fault of the image. Please report it."
            }
        }
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Debug, Deserialize, PartialEq, Eq, Serialize, thiserror::Error)]
#[error("{code}: {message}")]
pub struct Failure {
    pub code: Code,
    /// The cause, then the next step. Never holds a secret.
    pub message: String,
    #[serde(skip)]
    pub blame: Blame,
}

/// Whether a failure says anything about how the next picture will fare.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Blame {
    /// This picture alone: it is damaged, say, or a content filter refuses it.
    #[default]
    Picture,
    /// A refusal that names no cause, so it may be either.
    Unclear,
    /// The endpoint, the settings or the machine.
    Circumstances,
}

impl Failure {
    pub fn cancelled() -> Self {
        Code::Aborted.because("Cancelled before the image was read")
    }

    pub fn storage(path: &std::path::Path, error: impl fmt::Display) -> Self {
        Code::Storage.because(format!("Cannot write {}: {error}", path.display()))
    }

    pub fn blaming_the_picture(self) -> Self {
        Self {
            blame: Blame::Picture,
            ..self
        }
    }
}

impl From<JoinError> for Failure {
    fn from(error: JoinError) -> Self {
        if error.is_cancelled() {
            return Self::cancelled();
        }
        // The panic's own words may quote a user's text, so they stay out of reports.
        Code::Internal.because("pi-vision had an internal error")
    }
}

/// Runs work that blocks, off the async threads. Once started, it finishes even if its caller is
/// cancelled. A panic in it becomes a failure.
pub async fn run_blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await?
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_panic_is_an_internal_error_and_no_fault_of_the_picture() {
        let failure = run_blocking::<()>(|| panic!("a bug")).await.unwrap_err();
        assert_eq!(
            (failure.code, failure.blame),
            (Code::Internal, Blame::Circumstances)
        );
    }
}
