//! The embedded default: PP-OCRv6 small, run on this machine.
//!
//! `upright` turns the picture, `find` groups its edges into rows, `line` cleans each row's ink,
//! `read` has the recogniser read it and checks that against the ink, and `layout` orders the
//! words.

mod cells;
mod download;
mod find;
mod layout;
mod line;
mod network;
mod orientation;
mod page;
mod placed;
mod print;
mod read;
mod recognize;
mod transcript;
mod upright;
mod weights;

use std::{path::PathBuf, sync::Arc, time::Duration};

pub use download::Source;
use image::RgbImage;
use tokio::sync::{Mutex, Semaphore};
use tokio_util::sync::CancellationToken;
pub use transcript::{Line, Transcript};
pub use weights::are_present as has_weights;

use self::{
    download::Downloads,
    find::Detector,
    network::Job,
    page::Networks,
    recognize::{Memory, Recognizer},
};
use crate::{
    error::{Result, run_blocking},
    picture::Rect,
};

/// Part of the key of its answers. Raise it when a change makes them worth reading again.
pub const VERSION: u32 = 3;
/// Each takes up to about 300 MB.
const MAX_JOBS: usize = 4;

pub struct Ocr {
    loaded: Mutex<Option<Loaded>>,
    downloads: Downloads,
    /// Outlives the networks, since it is small and the next screen may come minutes later.
    memory: Arc<Memory>,
    jobs: Arc<Semaphore>,
}

struct Loaded {
    folder: PathBuf,
    networks: Arc<Networks>,
}

impl Default for Ocr {
    fn default() -> Self {
        Self {
            loaded: Mutex::default(),
            downloads: Downloads::default(),
            memory: Arc::default(),
            jobs: Semaphore::new(MAX_JOBS).into(),
        }
    }
}

impl Ocr {
    /// Frees the networks, which are large and quick to load again.
    pub fn unload(&self) {
        if let Ok(mut loaded) = self.loaded.try_lock() {
            *loaded = None;
        }
    }

    /// `area` is where the pixels are in the original. Dropping the future stops the work.
    pub async fn read(
        &self,
        pixels: Arc<RgbImage>,
        area: Rect,
        weights: Source<'_>,
        timeout: Duration,
    ) -> Result<Transcript> {
        let permit = self
            .jobs
            .clone()
            .acquire_owned()
            .await
            .expect("it is never closed");
        let networks = self.networks(weights).await?;
        let cancel = CancellationToken::new();
        let _cancel_when_dropped = cancel.clone().drop_guard();
        let reading = run_blocking(move || {
            let _permit = permit;
            let job = Job::start(timeout, cancel);
            job.run(|| upright::read(&pixels, &networks, &job))
        });
        let mut transcript = reading.await?;
        transcript.map_areas(|found| found.in_whole_of(Some(area)));
        Ok(transcript)
    }

    async fn networks(&self, source: Source<'_>) -> Result<Arc<Networks>> {
        let mut loaded = self.loaded.lock().await;
        let folder = &source.settings.folder;
        if let Some(loaded) = &*loaded
            && loaded.folder == *folder
        {
            return Ok(loaded.networks.clone());
        }
        let files = self.downloads.verified_files(&source).await?;
        let memory = self.memory.clone();
        let networks = run_blocking(move || {
            let recognizer = Recognizer::new(network::load(files.recognizer)?, memory)?;
            Ok(Arc::new(Networks {
                detector: Detector::new(files.detector),
                recognizer,
            }))
        })
        .await?;
        *loaded = Some(Loaded {
            folder: folder.clone(),
            networks: networks.clone(),
        });
        Ok(networks)
    }
}
