//! The failures that users and models are shown: a stable code, the cause, and what to do next.

use std::fmt;

use serde::{Deserialize, Serialize};

pub type Result<T, E = Failure> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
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
}

impl Code {
    /// A failure with this code's usual next step.
    pub fn because(self, cause: impl fmt::Display) -> Failure {
        self.with_fix(cause, self.usual_fix())
    }

    pub fn with_fix(self, cause: impl fmt::Display, fix: impl fmt::Display) -> Failure {
        let cause = cause.to_string();
        Failure {
            code: self,
            message: format!("{}. {fix}", cause.trim_end().trim_end_matches(['.', '。'])),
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
            Self::UnsupportedFormat => "Use PNG, JPEG, WebP, GIF, BMP or TIFF.",
            Self::InvalidImage => "Save or export the image again.",
            Self::ImageTooLarge => "Crop or shrink the image.",
            Self::Skipped => "Read it with vision_analyze, or raise maxImagesPerTurn.",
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
        }
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{code}: {message}")]
pub struct Failure {
    pub code: Code,
    /// The cause, then the next step. Never holds a secret.
    pub message: String,
}

impl Failure {
    pub fn cancelled() -> Self {
        Code::Aborted.because("Cancelled before the image was read")
    }

    pub fn storage(path: &std::path::Path, error: impl fmt::Display) -> Self {
        Code::Storage.because(format!("Cannot write {}: {error}", path.display()))
    }
}

/// An error with all its sources: HTTP clients put the useful part at the bottom.
pub fn with_sources(error: &dyn std::error::Error) -> String {
    let mut parts: Vec<String> = std::iter::successors(Some(error), |e| e.source())
        .map(|e| e.to_string())
        .collect();
    parts.dedup();
    parts.join(": ")
}
