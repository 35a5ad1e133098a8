//! The embedded default: PP-OCRv6 small, run on this machine.

mod detect;
mod grid;
mod ink;
mod layout;
mod lines;
mod network;
mod proofread;
mod recognize;
mod weights;

use std::{path::PathBuf, sync::Arc, time::Duration};

use image::RgbImage;
use rayon::prelude::*;
use tokio::sync::{Mutex, Semaphore};
use tokio_util::sync::CancellationToken;
pub use weights::{Source, are_present as has_weights};

use self::{detect::Detector, layout::Word, network::Job, recognize::Recognizer};
use crate::{
    error::{Result, run_blocking},
    picture::{Rect, View},
};

const BACKGROUND_TILE_PX: u32 = 64;
/// Each takes up to about 300 MB.
const MAX_JOBS: usize = 4;

pub struct Transcript {
    /// Empty if there is none.
    pub text: String,
    /// How far down the picture the reading had got, if time ran out.
    pub stopped_at_y: Option<u32>,
}

pub struct Ocr {
    loaded: Mutex<Option<Arc<Models>>>,
    jobs: Arc<Semaphore>,
}

struct Models {
    folder: PathBuf,
    detector: Detector,
    recognizer: Recognizer,
}

impl Default for Ocr {
    fn default() -> Self {
        Self {
            loaded: Mutex::default(),
            jobs: Semaphore::new(MAX_JOBS).into(),
        }
    }
}

impl Ocr {
    /// Frees the models, which are large and quick to load again.
    pub fn unload(&self) {
        if let Ok(mut loaded) = self.loaded.try_lock() {
            *loaded = None;
        }
    }

    /// Dropping the future stops the work.
    pub async fn read(
        &self,
        view: &View,
        weights: Source<'_>,
        timeout: Duration,
    ) -> Result<Transcript> {
        let permit = self
            .jobs
            .clone()
            .acquire_owned()
            .await
            .expect("it is never closed");
        let pixels = view.pixels().await?;
        let models = self.models(weights).await?;
        let cancel = CancellationToken::new();
        let _cancel_when_dropped = cancel.clone().drop_guard();
        run_blocking(move || {
            let _permit = permit;
            let job = Job::start(timeout, cancel);
            job.run(|| models.read(&pixels, &job))
        })
        .await
    }

    async fn models(&self, source: Source<'_>) -> Result<Arc<Models>> {
        let mut loaded = self.loaded.lock().await;
        if let Some(models) = loaded
            .as_ref()
            .filter(|models| models.folder == source.settings.folder)
        {
            return Ok(models.clone());
        }
        weights::ensure(&source).await?;
        let folder = source.settings.folder.clone();
        let models = run_blocking(move || Models::load(folder)).await?;
        Ok(loaded.insert(models.into()).clone())
    }
}

impl Models {
    fn load(folder: PathBuf) -> Result<Self> {
        let (detector, recognizer) = rayon::join(
            || weights::DETECTOR.load(&folder),
            || weights::RECOGNIZER.load(&folder),
        );
        Ok(Self {
            folder,
            detector: Detector(detector?),
            recognizer: Recognizer::new(recognizer?)?,
        })
    }

    fn read(&self, pixels: &RgbImage, job: &Job) -> Result<Transcript> {
        let whole = Rect::whole(pixels.dimensions());
        let marks = ink::marks(pixels, whole, (BACKGROUND_TILE_PX, BACKGROUND_TILE_PX));
        let boxes = self.detector.find_text(pixels, &marks, job)?;
        let pieces = lines::pieces(pixels, marks, boxes);
        // `par_bridge` hands pieces out from the top, so a read that is stopped has the beginning.
        let started = pieces
            .iter()
            .take_while(|_| !job.should_stop())
            .par_bridge();
        let read: Vec<Option<Word>> = started
            .map(|piece| self.recognizer.read(pixels, piece, job))
            .collect::<Result<_>>()?;
        Ok(Transcript {
            stopped_at_y: pieces.get(read.len()).map(|piece| piece.area.y),
            text: layout::arrange(read.into_iter().flatten().collect(), pixels),
        })
    }
}
