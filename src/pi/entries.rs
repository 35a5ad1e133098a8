//! What we store in Pi's session files. Every later release must still read these shapes.

use serde::{Deserialize, Serialize};

use crate::reading::report::Shorter;

/// The data of a custom entry of type `vision-handoff`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "camelCase")]
pub enum Entry {
    Answer(StoredAnswer),
    /// Voids the answers before it, since a session file can only grow.
    Cleared,
    /// What the TUI draws.
    Shown {
        title: String,
        text: String,
        failed: bool,
    },
    /// The report for a message that was stored without one. `key` is the shim's name for it.
    Cover {
        key: String,
        block: Block,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StoredAnswer {
    /// A digest: neither the image nor the question is stored.
    pub key: String,
    pub text: String,
    pub model: String,
    pub notes: Vec<String>,
    pub time: String,
}

/// The text block that is appended to a message. Its extra field, which no user can type,
/// says that the images before it are dealt with. The shim adds `visionResume` after an Esc.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename = "text", rename_all = "camelCase")]
pub struct Block {
    pub text: String,
    pub vision_handoff: Vec<Reference>,
    /// What the shim shows the model instead, if earlier reports are still in the context.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub vision_shorter: Option<Shorter>,
}

/// Where a reported picture can be found again.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reference {
    pub sha256: String,
    /// Unknown for an older image that was never opened.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub size: Option<(u32, u32)>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// Its index among the message's images, and how many there were.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub held: Option<(usize, usize)>,
}
