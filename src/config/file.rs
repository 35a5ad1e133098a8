//! The config file as the user wrote it: unknown keys kept, `$VARIABLES` unexpanded.

use std::{io::ErrorKind, path::PathBuf};

use serde_json::Value;

use super::{Home, JsonObject};
use crate::{
    error::{Code, Failure, Result},
    platform::{self, Durability},
    text,
};

pub struct ConfigFile {
    pub path: PathBuf,
    pub values: JsonObject,
}

impl ConfigFile {
    pub fn read(home: &Home) -> Result<Self> {
        Self::read_at(home.config_file())
    }

    /// Reads a JSON object. A missing or blank file is an empty one.
    pub fn read_at(path: PathBuf) -> Result<Self> {
        let broken =
            |cause: String, fix| Code::Config.with_fix(format!("{} {cause}", path.display()), fix);
        let source = match text::read_file(&path) {
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                String::new()
            }
            other => other.map_err(|error| {
                broken(format!("cannot be read: {error}"), "Check its permissions.")
            })?,
        };
        let values = match serde_json::from_str(&source) {
            Ok(Value::Object(values)) => values,
            _ if source.trim().is_empty() => JsonObject::new(),
            Ok(_) => {
                return Err(broken(
                    "is not a JSON object".into(),
                    "Put the settings between { and }.",
                ));
            }
            Err(error) => {
                let fix = "JSON takes straight double quotes, \\\\ for a backslash, no comments and no last comma.";
                return Err(broken(format!("is not valid JSON: {error}"), fix));
            }
        };
        Ok(Self { path, values })
    }

    /// Sets keys and leaves the rest alone.
    pub fn update(
        home: &Home,
        changes: impl IntoIterator<Item = (&'static str, Value)>,
    ) -> Result<()> {
        // Only the daemon writes, but for several sessions.
        static WRITER: std::sync::Mutex<()> = std::sync::Mutex::new(());
        let _writing = WRITER.lock();
        let Self { path, mut values } = Self::read(home)?;
        values.extend(
            changes
                .into_iter()
                .map(|(key, value)| (key.to_owned(), value)),
        );
        let source = format!("{:#}\n", Value::Object(values));
        platform::write_atomically(&path, source.as_bytes(), Durability::Synced)
            .map_err(|e| Failure::storage(&path, e))
    }

    /// The variables that values refer to, so that a client can send just those.
    pub fn variables(&self) -> Vec<&str> {
        let mut names = Vec::new();
        let mut unvisited: Vec<&Value> = self.values.values().collect();
        while let Some(value) = unvisited.pop() {
            match value {
                Value::String(text) => names.extend(variable_in(text)),
                Value::Array(items) => unvisited.extend(items),
                Value::Object(entries) => unvisited.extend(entries.values()),
                _ => {}
            }
        }
        names
    }
}

/// The name in a value that is exactly `$NAME` or `${NAME}`.
pub(super) fn variable_in(value: &str) -> Option<&str> {
    let name = value.trim().strip_prefix('$')?;
    let name = name
        .strip_prefix('{')
        .and_then(|name| name.strip_suffix('}'))
        .unwrap_or(name);
    let starts_well = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
    (starts_well && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')).then_some(name)
}
