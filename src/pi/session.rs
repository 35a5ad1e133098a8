//! What the daemon remembers of one branch of one Pi session.

use std::sync::Arc;

use lru::LruCache;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

use super::{
    drafts::Drafts,
    entries::{Entry, StoredAnswer},
    link::{Ask, Link},
    originals::Originals,
};
use crate::{config::CacheSettings, reading::Meter, tools::ScratchLibrary};

#[derive(Default)]
pub struct Session {
    pub meter: Arc<Meter>,
    pub originals: Originals,
    pub drafts: Drafts,
    pub scratch_library: ScratchLibrary,
    state: Mutex<State>,
    restored: OnceCell<()>,
}

struct State {
    answers: LruCache<String, StoredAnswer>,
    /// Replaced on each cancellation, so that later work is unaffected.
    cancel: CancellationToken,
    unsaved: Vec<Entry>,
}

impl Default for State {
    fn default() -> Self {
        Self {
            answers: LruCache::unbounded(),
            cancel: CancellationToken::new(),
            unsaved: Vec::new(),
        }
    }
}

impl State {
    fn remember(&mut self, answer: StoredAnswer, settings: &CacheSettings) {
        self.answers.put(answer.key.clone(), answer);
        while self.answers.len() > settings.max_entries {
            self.answers.pop_lru();
        }
    }
}

impl Session {
    /// The first time, fills the cache from the entries on Pi's current branch.
    pub async fn restore(&self, link: &Link, settings: &CacheSettings) {
        self.restored
            .get_or_init(|| self.replay_entries(link, settings))
            .await;
    }

    async fn replay_entries(&self, link: &Link, settings: &CacheSettings) {
        if !(settings.enabled && settings.persist) {
            return;
        }
        let stored: Vec<Value> = link.ask(Ask::Entries).await.unwrap_or_default();
        let mut state = self.state.lock();
        // One by one, since a later release may have written kinds that this one does not know.
        for data in stored {
            match serde_json::from_value(data) {
                Ok(Entry::Answer(answer)) => state.remember(answer, settings),
                Ok(Entry::Cleared) => state.answers.clear(),
                Ok(Entry::Shown { .. } | Entry::Cover { .. }) | Err(_) => {}
            }
        }
    }

    /// Is cancelled by the next call of [`Self::cancel`].
    pub fn cancellation(&self) -> CancellationToken {
        self.state.lock().cancel.child_token()
    }

    pub fn cancel(&self) {
        std::mem::take(&mut self.state.lock().cancel).cancel();
    }

    pub fn answer(&self, key: &str) -> Option<StoredAnswer> {
        self.state.lock().answers.get(key).cloned()
    }

    pub fn keep_answer(
        &self,
        answer: StoredAnswer,
        settings: &CacheSettings,
        work: &CancellationToken,
    ) {
        let mut state = self.state.lock();
        // Checked under the lock, or an answer could slip in just after clear-cache.
        if work.is_cancelled() {
            return;
        }
        if settings.persist {
            state.unsaved.push(Entry::Answer(answer.clone()));
        }
        state.remember(answer, settings);
    }

    pub fn cached_answers(&self) -> usize {
        self.state.lock().answers.len()
    }

    /// Returns how many answers were forgotten.
    pub fn clear_cache(&self) -> usize {
        let mut state = self.state.lock();
        std::mem::take(&mut state.cancel).cancel();
        state
            .unsaved
            .retain(|entry| !matches!(entry, Entry::Answer(_)));
        state.unsaved.push(Entry::Cleared);
        let forgotten = state.answers.len();
        state.answers.clear();
        forgotten
    }

    /// Has Pi store an entry, with the next reply.
    pub fn save(&self, entry: Entry) {
        self.state.lock().unsaved.push(entry);
    }

    pub fn take_unsaved(&self) -> Vec<Entry> {
        std::mem::take(&mut self.state.lock().unsaved)
    }
}
