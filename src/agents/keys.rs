//! What a report is stored under. A change here would alter the history of every conversation.

use std::{collections::HashMap, num::NonZeroUsize};

use lru::LruCache;
use parking_lot::Mutex;
use xxhash_rust::xxh3::xxh3_128_with_seed;

use super::image::{Image, Payload};
use crate::{
    error::{Result, run_blocking},
    reading::Source,
    secret::{digest_of, sha256_hex},
};

const REMEMBERED_HASHES: NonZeroUsize = NonZeroUsize::new(4096).unwrap();

/// None depends on the model: a new one must not rewrite the past.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Key {
    pub sha256: String,
    /// The image and the user's words. Places that share this share an answer.
    pub asked: String,
    /// With all else that a report tells: where the image is from, and which one is before it.
    pub place: String,
    /// This very occurrence of that in its conversation. What is not final is kept here, so that
    /// it stays as it was when a try elsewhere succeeds.
    pub occurrence: String,
    /// The image in its conversation, whatever was asked.
    pub seen: String,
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
            hashes: Mutex::new(LruCache::sparse(REMEMBERED_HASHES)),
            seed: getrandom::u64().expect("the system has a source of randomness"),
        }
    }
}

impl Keys {
    pub async fn of(
        &self,
        images: &[Image],
        namespace: &str,
        conversation: &str,
    ) -> Result<Vec<Key>> {
        let mut occurrences: HashMap<String, u32> = HashMap::new();
        let mut keys: Vec<Key> = Vec::new();
        for image in images {
            let sha256 = self.sha256(&image.payload).await?;
            let asked = digest_of(&(&sha256, &image.words, namespace));
            let tool = match &image.source {
                Source::Tool { name, path } => Some((name, path)),
                _ => None,
            };
            let previous = keys.last().filter(|_| image.may_be_next_version());
            let place = digest_of(&(&asked, tool, image.index, previous.map(|it| &it.sha256)));
            let count = occurrences.entry(place.clone()).or_default();
            *count += 1;
            keys.push(Key {
                occurrence: digest_of(&(&place, conversation, count)),
                seen: digest_of(&(&sha256, tool, namespace, conversation)),
                place,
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
        self.hashes.lock().put(quick, sha256.clone());
        Ok(sha256)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
        let keys = Keys::default().of(&images, "default", "c").await.unwrap();
        assert!(keys[0].occurrence.starts_with("25e26014"));
        assert_ne!(keys[0].occurrence, keys[1].occurrence);
        for key in keys {
            assert_eq!(key.sha256, sha256_hex("ab?"));
            let starts = [&key.asked, &key.place, &key.seen].map(|it| &it[..8]);
            assert_eq!(starts, ["d73707a0", "731f89ec", "acf93c67"]);
        }
    }
}
