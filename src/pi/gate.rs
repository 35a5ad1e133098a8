//! Whether images are handed off at all.

use std::path::PathBuf;

use serde::Deserialize;
use serde_json::Value;

use crate::{
    config::{Caller, Config, ConfigFile},
    error::Result,
    text::matches_any,
};

/// What Pi says of itself with each request.
#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PiFacts {
    /// The main model, as `provider/id`.
    pub model: String,
    pub takes_images: bool,
    pub project_trusted: bool,
    /// The running session's own value, which may differ from the files'.
    pub block_images: bool,
    /// Whether Pi will shrink a large attachment after the `input` hook.
    pub shrinks_attachments: bool,
}

#[derive(Clone, Debug)]
pub enum Gate {
    Open,
    ModelSees,
    Off,
    Blocked,
    /// Pi would carry on as if nothing were blocked; we do not.
    SettingsUnreadable(String),
}

impl Gate {
    pub fn of(pi: &PiFacts, config: &Config, caller: &Caller) -> Self {
        if !is_blind(pi, config) {
            return Self::ModelSees;
        }
        match blocked_in_settings(pi, caller) {
            _ if !config.enabled => Self::Off,
            Err(failure) => Self::SettingsUnreadable(failure.message),
            Ok(blocked) if blocked || pi.block_images => Self::Blocked,
            Ok(_) => Self::Open,
        }
    }

    pub fn is_open(&self) -> bool {
        matches!(self, Self::Open)
    }

    pub fn explain(&self) -> String {
        match self {
            Self::Open => "active: the main model cannot see, so images are read for it".into(),
            Self::ModelSees => "bypassed: the main model takes images itself".into(),
            Self::Off => "off; /vision on turns it on".into(),
            Self::Blocked => "blocked by images.blockImages in Pi's settings".into(),
            Self::SettingsUnreadable(cause) => {
                format!("blocked, as images.blockImages cannot be checked: {cause}")
            }
        }
    }
}

fn is_blind(pi: &PiFacts, config: &Config) -> bool {
    let id = pi.model.split_once('/').map_or("", |(_, id)| id);
    let forced = &config.force_for_models;
    !pi.takes_images || matches_any(forced, &pi.model) || matches_any(forced, id)
}

fn blocked_in_settings(pi: &PiFacts, caller: &Caller) -> Result<bool> {
    let global = block_images_in(caller.home.0.join("settings.json"))?;
    let project = if pi.project_trusted {
        block_images_in(caller.cwd.join(".pi/settings.json"))?
    } else {
        None
    };
    Ok(project.or(global).unwrap_or(false))
}

fn block_images_in(file: PathBuf) -> Result<Option<bool>> {
    let settings = Value::Object(ConfigFile::read_at(file)?.values);
    Ok(settings.pointer("/images/blockImages").map(is_truthy))
}

/// Pi does not validate the value, and goes by JavaScript's rule.
fn is_truthy(value: &Value) -> bool {
    !(value.is_null() || *value == false || *value == 0 || *value == "")
}
