//! Limits that worked, on disk, so that an endpoint has to refuse only once.

use std::{collections::BTreeMap, fs, path::PathBuf};

use jiff::Timestamp;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::Limits;
use crate::{
    files::{self, Durability},
    text,
};

/// A server's owner may have raised them since, which no reply would ever tell us.
const KEPT_FOR_SECONDS: i64 = 7 * 24 * 60 * 60;

#[derive(Serialize, Deserialize)]
struct Learnt {
    at: i64,
    limits: Limits,
}

/// The file is read for each call, so that all processes share what one has learnt.
pub struct LimitStore {
    file: PathBuf,
    writing: Mutex<()>,
}

impl LimitStore {
    pub fn at(file: PathBuf) -> Self {
        Self {
            file,
            writing: Mutex::default(),
        }
    }

    pub fn get(&self, model: &str) -> Limits {
        let learnt = self.load().remove(model);
        learnt.map(|learnt| learnt.limits).unwrap_or_default()
    }

    pub fn set(&self, model: &str, limits: Limits) {
        let _writing = self.writing.lock();
        if self.get(model) == limits {
            return;
        }
        let mut all = self.load();
        let at = Timestamp::now().as_second();
        all.insert(model.to_owned(), Learnt { at, limits });
        let json = text::to_json(&all);
        // Losing the file costs one refused request, which is not worth reporting.
        let _ = files::write_atomically(&self.file, json.as_bytes(), Durability::Disposable);
    }

    fn load(&self) -> BTreeMap<String, Learnt> {
        let json = fs::read(&self.file).unwrap_or_default();
        let mut all: BTreeMap<_, Learnt> = serde_json::from_slice(&json).unwrap_or_default();
        let oldest = Timestamp::now().as_second() - KEPT_FOR_SECONDS;
        all.retain(|_, learnt| learnt.at > oldest);
        all
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn limits_are_shared_between_processes_for_a_week() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("limits.json");
        fs::write(&file, r#"{"old": {"at": 1, "limits": {"tokens": 200}}}"#).unwrap();
        let limits = Limits {
            request_images: Some(3),
            ..Limits::default()
        };
        let reader = LimitStore::at(file.clone());
        assert_eq!(reader.get("old"), Limits::default());
        LimitStore::at(file).set("new", limits);
        assert_eq!(reader.get("new"), limits);
    }
}
