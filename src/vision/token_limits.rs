//! Corrections to the token limit that an endpoint asked for. They are kept on disk, so that it
//! has to ask only once.

use std::{collections::BTreeMap, fs, path::PathBuf, sync::OnceLock};

use parking_lot::{Mutex, MutexGuard};
use serde::{Deserialize, Serialize};

use crate::{
    files::{self, Durability},
    text,
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Correction {
    pub other_token_field: bool,
    pub token_cap: Option<u32>,
}

/// By the model's fingerprint, so a change to its settings starts afresh.
type Corrections = BTreeMap<String, Correction>;

pub(super) struct TokenLimits {
    file: PathBuf,
    known: OnceLock<Mutex<Corrections>>,
}

impl TokenLimits {
    pub fn at(file: PathBuf) -> Self {
        Self {
            file,
            known: OnceLock::new(),
        }
    }

    pub fn get(&self, model: &str) -> Correction {
        self.known().get(model).copied().unwrap_or_default()
    }

    pub fn remember(&self, model: &str, correction: Correction) {
        if self.get(model) == correction {
            return;
        }
        let mut known = self.known();
        known.insert(model.to_owned(), correction);
        let json = text::to_json(&*known);
        // Losing the file costs one refused request, which is not worth reporting.
        let _ = files::write_atomically(&self.file, json.as_bytes(), Durability::Disposable);
    }

    fn known(&self) -> MutexGuard<'_, Corrections> {
        self.known
            .get_or_init(|| Mutex::new(self.load().unwrap_or_default()))
            .lock()
    }

    fn load(&self) -> Option<Corrections> {
        serde_json::from_slice(&fs::read(&self.file).ok()?).ok()
    }
}
