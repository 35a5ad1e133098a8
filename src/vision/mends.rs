//! Corrections to the token limit that an endpoint asked for, kept on disk so that it asks only once.

use std::{
    collections::BTreeMap,
    path::PathBuf,
    sync::{Mutex, MutexGuard, OnceLock},
};

use serde::{Deserialize, Serialize};

use crate::platform::{self, Durability};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Mend {
    pub other_token_field: bool,
    pub token_cap: Option<u32>,
}

/// Keyed by the model's identity, so a change to its settings starts afresh.
pub(super) struct Mends {
    file: PathBuf,
    known: OnceLock<Mutex<BTreeMap<String, Mend>>>,
}

impl Mends {
    pub fn at(file: PathBuf) -> Self {
        Self {
            file,
            known: OnceLock::new(),
        }
    }

    pub fn get(&self, model: &str) -> Mend {
        self.known().get(model).copied().unwrap_or_default()
    }

    pub fn remember(&self, model: &str, mend: Mend) {
        let mut known = self.known();
        if known.get(model).copied().unwrap_or_default() != mend {
            known.insert(model.to_owned(), mend);
            // Losing the file costs one refused request, so a failure to write it is not worth reporting.
            let json = serde_json::json!(*known).to_string();
            let _ = platform::write_atomically(&self.file, json.as_bytes(), Durability::Disposable);
        }
    }

    fn known(&self) -> MutexGuard<'_, BTreeMap<String, Mend>> {
        let load = || serde_json::from_slice(&std::fs::read(&self.file).ok()?).ok();
        self.known
            .get_or_init(|| Mutex::new(load().unwrap_or_default()))
            .lock()
            .unwrap()
    }
}
