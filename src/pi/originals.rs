//! The latest pictures that Pi does not hold itself, kept for a closer look.

use std::{
    collections::VecDeque,
    path::{Path, PathBuf},
    sync::Arc,
};

use parking_lot::Mutex;

use crate::picture::Picture;

const MAX_BYTES: usize = 32 << 20;

/// The newest first.
#[derive(Default)]
pub struct Originals(Mutex<VecDeque<Kept>>);

struct Kept {
    picture: Arc<Picture>,
    path: Option<PathBuf>,
}

impl Originals {
    pub fn keep(&self, picture: &Arc<Picture>, path: Option<PathBuf>) {
        if picture.document().bytes().len() > MAX_BYTES {
            return;
        }
        let mut all = self.0.lock();
        all.retain(|kept| kept.picture.sha256() != picture.sha256());
        all.push_front(Kept {
            picture: picture.clone(),
            path,
        });
        let mut total = 0;
        all.retain(|kept| {
            total += kept.picture.document().bytes().len();
            total <= MAX_BYTES
        });
    }

    pub fn by_hash(&self, start: &str) -> Option<Arc<Picture>> {
        self.find(|kept| kept.picture.sha256().starts_with(start))
    }

    pub fn by_path(&self, path: &Path) -> Option<Arc<Picture>> {
        self.find(|kept| kept.path.as_deref() == Some(path))
    }

    fn find(&self, matches: impl Fn(&Kept) -> bool) -> Option<Arc<Picture>> {
        self.0
            .lock()
            .iter()
            .find(|kept| matches(kept))
            .map(|kept| kept.picture.clone())
    }
}
