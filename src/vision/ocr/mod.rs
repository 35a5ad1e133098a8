//! The embedded default: PP-OCRv6 small, run on this machine.

mod detect;
mod grid;
mod ink;
mod layout;
mod lines;
mod proofread;
mod recognize;
mod weights;

use std::{
    path::PathBuf,
    sync::{Arc, Mutex},
    time::Instant,
};

use image::RgbImage;
use rayon::prelude::*;
use tokio_util::sync::CancellationToken;

use self::{detect::Detector, layout::Word, recognize::Recognizer};
use super::Chain;
use crate::{
    config::OcrSettings,
    error::{Code, Failure, Result},
    picture::{Rect, View, run_blocking},
};

pub(super) const NOTICE: &str = "This is local OCR: text only, no description. For shapes, colours and photos, \
    choose a vision model with /vision model in Pi, or set VISION_MODEL and VISION_BASE_URL.";
const BACKGROUND_TILE_PX: u32 = 64;
const NO_TEXT: &str = "(OCR found no text in this image.)";

pub(super) struct Reading {
    pub text: String,
    pub notes: Vec<String>,
    pub is_cut_off: bool,
}

#[derive(Default)]
pub(super) struct Ocr {
    loaded: Mutex<Option<(PathBuf, Arc<Models>)>>,
    /// One picture at a time: each already uses every core.
    turn: tokio::sync::Mutex<()>,
}

struct Models {
    detector: Detector,
    recognizer: Recognizer,
}

impl Ocr {
    pub fn has_weights(&self, settings: &OcrSettings) -> bool {
        weights::are_present(settings)
    }

    pub fn unload(&self) {
        self.loaded.lock().unwrap().take();
    }

    pub async fn read(&self, view: &View, chain: &Chain) -> Result<Reading> {
        let _turn = self.turn.lock().await;
        let models = self.models(chain).await?;
        let deadline = Instant::now() + chain.timeout;
        let cancel = CancellationToken::new();
        let _cancel_when_dropped = cancel.clone().drop_guard();
        view.with_pixels(move |pixels, frames_note| {
            let mut reading = models.read(&pixels, &|| {
                cancel.is_cancelled() || Instant::now() > deadline
            })?;
            reading.notes.extend(frames_note.map(String::from));
            Ok(reading)
        })
        .await
    }

    async fn models(&self, chain: &Chain) -> Result<Arc<Models>> {
        let folder = &chain.ocr.folder;
        if let Some((_, models)) = self
            .loaded
            .lock()
            .unwrap()
            .as_ref()
            .filter(|(loaded, _)| loaded == folder)
        {
            return Ok(models.clone());
        }
        weights::ensure(&chain.ocr, &chain.network, &chain.host).await?;
        let settings = chain.ocr.clone();
        let models = run_blocking(move || {
            let (detector, recognizer) = rayon::join(
                || weights::load(&weights::DETECTOR, &settings).map(Detector),
                || Recognizer::new(weights::load(&weights::RECOGNIZER, &settings)?),
            );
            Ok(Arc::new(Models {
                detector: detector?,
                recognizer: recognizer?,
            }))
        })
        .await?;
        *self.loaded.lock().unwrap() = Some((folder.clone(), models.clone()));
        Ok(models)
    }
}

impl Models {
    fn read(&self, pixels: &RgbImage, should_stop: &(dyn Fn() -> bool + Sync)) -> Result<Reading> {
        let marks = ink::marks(
            pixels,
            Rect::whole(pixels.dimensions()),
            (BACKGROUND_TILE_PX, BACKGROUND_TILE_PX),
        );
        let boxes = self.detector.find_text(pixels, &marks, should_stop)?;
        let pieces = lines::pieces(pixels, marks, boxes);
        // `par_bridge` hands pieces out from the top, so a read that runs out of time has the beginning.
        let started = pieces.iter().take_while(|_| !should_stop()).par_bridge();
        let read: Vec<Option<Word>> = started
            .map(|piece| self.recognizer.read(pixels, piece))
            .collect::<Result<_>>()?;
        let unread = pieces.get(read.len());
        let note = |piece: &lines::Piece| {
            format!(
                "OCR ran out of time, so the text is cut off at y={}.",
                piece.area.y
            )
        };
        let text = layout::arrange(read.into_iter().flatten().collect(), pixels);
        Ok(Reading {
            text: if text.is_empty() {
                NO_TEXT.into()
            } else {
                text
            },
            notes: unread.map(note).into_iter().collect(),
            is_cut_off: unread.is_some(),
        })
    }
}

/// Planes of blue, green and red, from -1 to 1, padded with `fill` to `width` and `height`.
fn to_tensor(
    pixels: &RgbImage,
    (width, height): (usize, usize),
    fill: [u8; 3],
) -> rten_tensor::NdTensor<f32, 4> {
    let scaled = |value: u8| f32::from(value) / 127.5 - 1.0;
    let mut values = Vec::with_capacity(3 * width * height);
    for channel in [2, 1, 0] {
        let plane_end = values.len() + width * height;
        for row in pixels.rows() {
            let row_end = values.len() + width;
            values.extend(row.map(|pixel| scaled(pixel.0[channel])));
            values.resize(row_end, scaled(fill[channel]));
        }
        values.resize(plane_end, scaled(fill[channel]));
    }
    rten_tensor::NdTensor::from_data([1, 3, height, width], values)
}

fn engine_failure(error: impl std::fmt::Display) -> Failure {
    Code::Config.with_fix(
        format!("The OCR engine failed: {error}"),
        "Choose a vision model with /vision model.",
    )
}
