//! The state file: all that survives a restart. It holds no prompt and no answer.

use std::{io, path::Path};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::{
    config::ConfigFile,
    files::{self, Durability},
    text,
};

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Saved {
    pub sessions: Vec<Binding>,
    /// For the chats that could not be reached when the controller stopped.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notices: Vec<Notice>,
}

/// What an alias is bound to.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Binding {
    pub alias: String,
    pub session_id: String,
    pub project: String,
    pub profile: String,
    pub started_at: String,
}

#[derive(Deserialize, Serialize)]
pub struct Notice {
    pub chat: String,
    pub text: String,
}

impl Saved {
    pub fn read(file: &Path) -> Result<Self> {
        let values = ConfigFile::read_at(file.into())?.values;
        serde_json::from_value(values.into())
            .with_context(|| format!("{} is not valid; delete it to start afresh", file.display()))
    }

    pub fn write(&self, file: &Path) -> io::Result<()> {
        files::write_atomically(file, text::to_json(self).as_bytes(), Durability::Synced)
    }
}
