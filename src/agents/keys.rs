//! What a report is stored under. A change here would alter the history of every conversation.

use std::collections::HashMap;

use lru::LruCache;
use parking_lot::Mutex;
use xxhash_rust::xxh3::xxh3_128_with_seed;

use super::image::{Image, Payload};
use crate::{
    error::{Result, run_blocking},
    secret::{digest_of, sha256_hex},
};

const REMEMBERED_HASHES: usize = 4096;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Key {
    pub sha256: String,
    /// The image and the user's words. Not the model: a new one must not rewrite the past.
    pub asked: String,
    /// This very occurrence of them in its conversation. What is not final is kept here, so that
    /// it stays as it was when a later try succeeds.
    pub occurrence: String,
}

/// Knows an image that it has met by a hash that is twenty times quicker than decoding it.
pub(super) struct Keys {
    hashes: Mutex<LruCache<u128, String>>,
    /// Nobody can prepare two images that collide under a seed that they do not know.
    seed: u64,
}

impl Default for Keys {
    fn default() -> Self {
        Self {
            hashes: Mutex::new(LruCache::unbounded()),
            seed: getrandom::u64().expect("the system has a source of randomness"),
        }
    }
}

impl Keys {
    pub async fn of(&self, images: &[Image], namespace: &str) -> Result<Vec<Key>> {
        let mut occurrences: HashMap<String, u32> = HashMap::new();
        let mut keys = Vec::new();
        for image in images {
            let sha256 = self.sha256(&image.payload).await?;
            let asked = digest_of(&(&sha256, &image.words, namespace));
            let count = occurrences.entry(asked.clone()).or_default();
            *count += 1;
            keys.push(Key {
                occurrence: format!("{asked} {count}"),
                asked,
                sha256,
            });
        }
        Ok(keys)
    }

    async fn sha256(&self, payload: &Payload) -> Result<String> {
        let quick = xxh3_128_with_seed(payload.as_sent(), self.seed);
        if let Some(known) = self.hashes.lock().get(&quick) {
            return Ok(known.clone());
        }
        let payload = payload.clone();
        let sha256 = run_blocking(move || {
            Ok(match payload.decode() {
                Ok(bytes) => sha256_hex(bytes),
                Err(_) => sha256_hex(payload.as_sent()),
            })
        })
        .await?;
        let mut hashes = self.hashes.lock();
        hashes.put(quick, sha256.clone());
        if hashes.len() > REMEMBERED_HASHES {
            hashes.pop_lru();
        }
        Ok(sha256)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::reading::Source;

    #[tokio::test]
    async fn stored_keys_never_change_however_the_image_is_spelt() {
        let spellings = ["YWI/", r"YW\nI\/", "data:image/png;base64,YWI/"];
        let images = spellings.map(|data| Image {
            payload: Payload::Inline(data.into()),
            source: Source::Clipboard,
            index: 0,
            words: "Why?".into(),
            original: None,
            is_newest: true,
        });
        let keys = Keys::default().of(&images, "default").await.unwrap();
        let asked = "d73707a09df3c70332eca4c0d3d0f5609104298fe429b58f7a61186cf377510f";
        for (count, key) in (1..).zip(keys) {
            assert_eq!(key.sha256, sha256_hex("ab?"));
            assert_eq!(
                (key.asked.as_str(), key.occurrence),
                (asked, format!("{asked} {count}"))
            );
        }
    }
}
