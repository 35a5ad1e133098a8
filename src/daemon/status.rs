//! What a daemon says of itself.

use serde::{Deserialize, Serialize};

use crate::vision::Usage;

#[derive(Deserialize, Serialize)]
pub(super) struct Health {
    pub ok: bool,
    pub version: String,
    pub proof: Option<String>,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    pub version: String,
    pub pid: u32,
    pub url: String,
    pub sessions: usize,
    pub requests: usize,
    pub calls_in_flight: usize,
    /// Pictures that are named in an editor, and not sent yet.
    #[serde(default)]
    pub drafts: usize,
    pub tasks: usize,
    pub usage: Usage,
    pub cache_hits: u64,
}
