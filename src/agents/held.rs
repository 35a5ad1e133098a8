//! The images of recent requests, in memory, so that a hash from a report leads back to one.

use std::{path::PathBuf, sync::Arc};

use bytes::Bytes;
use lru::LruCache;
use parking_lot::Mutex;

use super::image::Payload;
use crate::{
    error::{Result, run_blocking},
    library::StoredReport,
    reading::{Context, Input, Source, Subject, names::no_longer_at_hand},
};

const MAX_BYTES: usize = 64 << 20;

/// By the hash that the report gives.
pub(super) struct Held(Mutex<LruCache<String, Kept>>);

#[derive(Clone)]
struct Kept {
    sent: Payload,
    /// Of the original, and its size.
    path: Option<PathBuf>,
    size: Option<(u32, u32)>,
}

impl Default for Held {
    fn default() -> Self {
        Self(Mutex::new(LruCache::unbounded()))
    }
}

impl Held {
    pub fn keep(&self, stored: &StoredReport, payload: &Payload) {
        let mut all = self.0.lock();
        let Payload::Inline(data) = payload else {
            return;
        };
        if all.promote(&stored.sha256) {
            return;
        }
        let kept = Kept {
            // A slice would keep the whole request alive.
            sent: Payload::Inline(Bytes::copy_from_slice(data)),
            path: stored.path.clone(),
            size: stored.size,
        };
        all.put(stored.sha256.clone(), kept);
        while total_bytes(&all) > MAX_BYTES {
            all.pop_lru();
        }
    }

    /// The original if it is still on disk, and else what the client sent.
    pub async fn recall(&self, hash: &str, context: &Arc<Context>) -> Result<Input> {
        let (sha256, kept) = self.find(hash).ok_or_else(|| no_longer_at_hand(hash))?;
        if let Some(path) = kept.path {
            let opener = context.clone();
            match run_blocking(move || opener.open(&path)).await {
                Ok(picture) if picture.sha256() == sha256 => {
                    return Ok(Input::new(Source::Recalled, Ok(context.view(picture))));
                }
                _ => {}
            }
        }
        let sent = kept.sent.open(context).await?;
        let size = kept.size.filter(|_| sent.sha256() != sha256);
        Ok(Input {
            known_as: size.map(|size| Subject::whole(sha256, size)),
            ..Input::new(Source::Recalled, Ok(context.view(sent)))
        })
    }

    fn find(&self, hash: &str) -> Option<(String, Kept)> {
        let all = self.0.lock();
        let (sha256, kept) = all.iter().find(|(sha256, _)| sha256.starts_with(hash))?;
        Some((sha256.clone(), kept.clone()))
    }
}

fn total_bytes(all: &LruCache<String, Kept>) -> usize {
    all.iter().map(|(_, kept)| kept.sent.as_sent().len()).sum()
}
