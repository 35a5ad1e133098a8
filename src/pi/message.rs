//! One of Pi's messages, as the shim sends it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{
    config::Config,
    document::Opener,
    error::Result,
    picture::{Picture, decode_base64},
    text::matches_any,
};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Message {
    /// What the user typed: this message or, for a tool's result, the latest request.
    pub text: String,
    pub images: Vec<Attachment>,
    pub origin: Origin,
}

/// An image block of Pi's. Its label is not trusted.
#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Attachment {
    pub data: Arc<str>,
    #[serde(default)]
    pub mime_type: String,
}

#[derive(Clone, Default, Deserialize)]
#[serde(tag = "kind", rename_all = "camelCase")]
pub enum Origin {
    /// The only origin whose text is searched for paths.
    #[default]
    User,
    /// From an extension, or from before the handoff was active.
    Other,
    Tool {
        name: String,
        path: Option<String>,
    },
}

impl Attachment {
    /// Blocks.
    pub fn to_picture(&self, opener: &Opener) -> Result<Arc<Picture>> {
        Picture::first_of(&opener.check(decode_base64(self.data.as_bytes())?.into())?)
    }
}

impl Origin {
    /// Applies `toolImageAllowlist`.
    pub fn is_allowed(&self, config: &Config) -> bool {
        match self {
            Self::Tool { name, .. } => matches_any(&config.tool_image_allowlist, name),
            Self::User | Self::Other => true,
        }
    }
}
