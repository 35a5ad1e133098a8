//! What is remembered for one branch of one Pi session.

use std::{
    collections::VecDeque,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard},
};

use lru::LruCache;
use serde::Serialize;
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

use super::entries::Entry;
use crate::{
    error::{Code, Failure, Result},
    host::Ask,
    picture::Picture,
    text,
    vision::{Answer, Context, Job, Usage},
};

/// For originals that Pi does not hold: files that may vanish, and attachments that it shrinks.
const KEPT_BYTES: usize = 32 << 20;

pub struct Session {
    state: Mutex<State>,
    restored: OnceCell<()>,
}

struct State {
    cache: LruCache<String, Answer>,
    /// Replaced on each cancellation, so that later work is unaffected.
    cancel: CancellationToken,
    unsaved: Vec<Entry>,
    unbilled: Usage,
    kept: VecDeque<(Arc<Picture>, Option<PathBuf>)>,
    tally: Tally,
}

#[derive(Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Tally {
    pub usage: Usage,
    pub cache_hits: u64,
    pub cache_entries: usize,
    pub last_error: Option<Failure>,
}

impl Default for Session {
    fn default() -> Self {
        let state = State {
            cache: LruCache::unbounded(),
            cancel: CancellationToken::new(),
            unsaved: Vec::new(),
            unbilled: Usage::default(),
            kept: VecDeque::new(),
            tally: Tally::default(),
        };
        Self {
            state: Mutex::new(state),
            restored: OnceCell::new(),
        }
    }
}

impl Session {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// Once, fills the cache from the entries on Pi's current branch.
    pub async fn restore(&self, context: &Context) {
        let fold = async {
            let wanted = context.config.cache.enabled && context.config.cache.persist;
            let stored: Option<Vec<serde_json::Value>> = if wanted {
                context.host.ask(Ask::Entries).await
            } else {
                None
            };
            let mut state = self.state();
            for entry in stored
                .into_iter()
                .flatten()
                .filter_map(|data| serde_json::from_value(data).ok())
            {
                match entry {
                    Entry::Answer {
                        key,
                        text,
                        model,
                        notes,
                        ..
                    } => {
                        state.remember(
                            key,
                            Answer {
                                text,
                                model,
                                notes,
                                ..Answer::default()
                            },
                            context,
                        );
                    }
                    Entry::Cleared => state.cache.clear(),
                    Entry::Shown { .. } | Entry::Cover { .. } => {}
                }
            }
        };
        self.restored.get_or_init(|| fold).await;
    }

    /// Is cancelled by the next call of [`Self::cancel`].
    pub fn cancellation(&self) -> CancellationToken {
        self.state().cancel.clone()
    }

    pub fn cancel(&self) {
        std::mem::take(&mut self.state().cancel).cancel();
    }

    /// Returns how many answers were forgotten.
    pub fn clear_cache(&self) -> usize {
        let mut state = self.state();
        std::mem::take(&mut state.cancel).cancel();
        state
            .unsaved
            .retain(|entry| !matches!(entry, Entry::Answer { .. }));
        state.unsaved.push(Entry::Cleared);
        std::mem::replace(&mut state.cache, LruCache::unbounded()).len()
    }

    /// The answer, and whether it came from the cache.
    pub async fn look(
        &self,
        context: &Context,
        job: Job,
        cancel: &CancellationToken,
    ) -> (Result<Answer>, bool) {
        let settings = &context.config.cache;
        let chain = context.chain().await;
        let key = job.key(chain);
        if settings.enabled {
            let mut state = self.state();
            if let Some(answer) = state.cache.get(&key).cloned() {
                state.tally.cache_hits += 1;
                return (Ok(answer), true);
            }
        }
        let outcome = cancel
            .run_until_cancelled(context.engine.look(chain, job))
            .await;
        let (outcome, usage) =
            outcome.unwrap_or_else(|| (Err(Failure::cancelled()), Usage::default()));
        self.count(usage);

        let mut state = self.state();
        let failure = outcome.as_ref().map_or_else(Some, |answer| {
            answer.passed_over.first().map(|(_, failure)| failure)
        });
        if let Some(failure) = failure.filter(|failure| failure.code != Code::Aborted) {
            state.tally.last_error = Some(failure.clone());
        }
        // Checked under the lock, or an answer could slip in just after clear-cache.
        if let Some(answer) = outcome
            .as_ref()
            .ok()
            .filter(|it| settings.enabled && it.is_final() && !cancel.is_cancelled())
        {
            if settings.persist {
                let (text, model, notes) = (
                    answer.text.clone(),
                    answer.model.clone(),
                    answer.remarks().collect(),
                );
                state.unsaved.push(Entry::Answer {
                    key: key.clone(),
                    text,
                    model,
                    notes,
                    time: text::now(),
                });
            }
            state.remember(key, answer.clone(), context);
        }
        (outcome, false)
    }

    pub fn count(&self, usage: Usage) {
        let mut state = self.state();
        state.tally.usage += usage;
        state.unbilled += usage;
    }

    pub fn save(&self, entry: Entry) {
        self.state().unsaved.push(entry);
    }

    /// The entries that Pi has yet to store, and the usage that it has yet to count.
    pub fn take_news(&self) -> (Vec<Entry>, Usage) {
        let mut state = self.state();
        (
            std::mem::take(&mut state.unsaved),
            std::mem::take(&mut state.unbilled),
        )
    }

    pub fn tally(&self) -> Tally {
        let state = self.state();
        Tally {
            cache_entries: state.cache.len(),
            ..state.tally.clone()
        }
    }

    pub fn keep(&self, picture: &Arc<Picture>, path: Option<PathBuf>) {
        let kept = &mut self.state().kept;
        kept.retain(|(other, _)| other.sha256() != picture.sha256());
        kept.push_front((picture.clone(), path));
        let mut total = 0;
        kept.retain(|(picture, _)| {
            total += picture.byte_len();
            total <= KEPT_BYTES
        });
    }

    pub fn kept_by_hash(&self, hash: &str) -> Option<Arc<Picture>> {
        self.state()
            .kept
            .iter()
            .find(|(picture, _)| picture.sha256().starts_with(hash))
            .map(|kept| kept.0.clone())
    }

    pub fn kept_by_path(&self, wanted: &Path) -> Option<Arc<Picture>> {
        self.state()
            .kept
            .iter()
            .find(|(_, path)| path.as_deref() == Some(wanted))
            .map(|kept| kept.0.clone())
    }
}

impl State {
    fn remember(&mut self, key: String, answer: Answer, context: &Context) {
        self.cache.put(key, answer);
        while self.cache.len() > context.config.cache.max_entries {
            self.cache.pop_lru();
        }
    }
}
