//! Why a file cannot be decoded, in the same words for every format.

use std::fmt::Display;

use image::ImageError;

use super::format::Format;
use crate::error::{Code, Failure};

impl Format {
    pub fn damaged(self, cause: impl Display) -> Failure {
        Code::InvalidImage.because(format!("The {self} is damaged: {cause}"))
    }

    /// For a file that is sound, and uses a feature that we lack.
    pub fn exotic(self, feature: impl Display) -> Failure {
        Code::UnsupportedFormat.with_fix(
            format!("This kind of {self} cannot be read: {feature}"),
            "Convert it: `magick FILE out.png`.",
        )
    }

    pub fn crashed(self) -> Failure {
        Code::InvalidImage.because(format!(
            "The {self} could not be decoded: it is damaged, or needs too much memory"
        ))
    }

    pub fn too_slow(self) -> Failure {
        Code::InvalidImage.with_fix(
            format!("The {self} took too long to decode"),
            "Ask for fewer pages, or export it again.",
        )
    }

    pub fn refused(self, error: ImageError) -> Failure {
        match error {
            ImageError::Limits(_) => {
                Code::ImageTooLarge.because(format!("The {self} needs too much memory to decode"))
            }
            ImageError::Unsupported(error) => self.exotic(error),
            error => self.damaged(error),
        }
    }
}
