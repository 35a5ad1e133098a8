//! The config file as the user wrote it: unknown keys kept, `$VARIABLES` unexpanded.

use std::{
    io::ErrorKind,
    path::{Path, PathBuf},
};

use parking_lot::Mutex;
use serde_json::Value;

use super::{Home, JsonObject};
use crate::{
    error::{Code, Failure, Result},
    files::{self, Durability},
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
        match read_object(&path) {
            Ok(values) => Ok(Self { path, values }),
            Err(Problem { cause, fix }) => {
                Err(Code::Config.with_fix(format!("{} {cause}", path.display()), fix))
            }
        }
    }

    /// Sets keys and leaves the rest alone.
    pub fn update(home: &Home, changes: Vec<(&str, Value)>) -> Result<()> {
        // Only the daemon writes, but for several sessions.
        static WRITER: Mutex<()> = Mutex::new(());
        let _writing = WRITER.lock();
        let mut file = Self::read(home)?;
        for (key, value) in changes {
            file.values.insert(key.to_owned(), value);
        }
        file.write()
    }

    pub fn write(self) -> Result<()> {
        let source = format!("{:#}\n", Value::Object(self.values));
        files::write_atomically(&self.path, source.as_bytes(), Durability::Synced)
            .map_err(|error| Failure::storage(&self.path, error))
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

struct Problem {
    cause: String,
    fix: &'static str,
}

fn read_object(path: &Path) -> Result<JsonObject, Problem> {
    let source = match files::read_text(path) {
        Ok(source) => source,
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            String::new()
        }
        Err(error) => {
            return Err(Problem {
                cause: format!("cannot be read: {error}"),
                fix: "Check its permissions.",
            });
        }
    };
    if source.trim().is_empty() {
        return Ok(JsonObject::new());
    }
    match serde_json::from_str(&source) {
        Ok(Value::Object(values)) => Ok(values),
        Ok(_) => Err(Problem {
            cause: "is not a JSON object".into(),
            fix: "Put the settings between { and }.",
        }),
        Err(error) => Err(Problem {
            cause: format!("is not valid JSON: {error}"),
            fix: "JSON takes straight double quotes, \\\\ for a backslash, no comments and no \
                  last comma.",
        }),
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
