//! The pictures that were measured last, since an agent measures one several times in a row.

use std::{num::NonZeroUsize, sync::Arc};

use lru::LruCache;
use parking_lot::Mutex;

use crate::{measure::Layout, ocr::Transcript, picture::View};

const REMEMBERED: NonZeroUsize = NonZeroUsize::new(16).unwrap();

pub struct Survey {
    pub transcript: Transcript,
    pub layout: Layout,
}

pub(super) struct Surveys(Mutex<LruCache<String, Arc<Survey>>>);

impl Default for Surveys {
    fn default() -> Self {
        Self(Mutex::new(LruCache::new(REMEMBERED)))
    }
}

impl Surveys {
    pub fn get(&self, view: &View) -> Option<Arc<Survey>> {
        self.0.lock().get(&key_of(view)).cloned()
    }

    pub fn put(&self, view: &View, survey: Arc<Survey>) {
        self.0.lock().put(key_of(view), survey);
    }
}

fn key_of(view: &View) -> String {
    let picture = view.picture();
    format!("{} {:?} {}", picture.sha256(), picture.page(), view.area())
}
