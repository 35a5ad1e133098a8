//! The detection network: finds lines of text in any script, on any background.

use std::sync::LazyLock;

use fast_image_resize::FilterType;
use image::RgbImage;
use rten::Model;
use rten_tensor::{NdTensor, prelude::*};

use crate::{
    error::Result,
    ocr::network::{self, Job, to_tensor},
    picture::{Rect, regions::for_each_group, resize},
};

/// Its time goes with the pixels, and it finds text at a smaller size than can be read.
const MAX_PIXELS: f64 = 1_000_000.0;
/// The network halves its input five times.
const STRIDE_PX: u32 = 32;
const TEXT_THRESHOLD: f32 = 0.3;
const LEAST_MEAN_CHANCE: f32 = 0.6;
/// The network marks only the core of a line.
const GROWTH: f32 = 1.6;

/// Loaded when it is first needed, which for most screenshots is never.
pub struct Detector(LazyLock<Result<Model>, Box<dyn FnOnce() -> Result<Model> + Send>>);

impl Detector {
    pub fn new(file: Vec<u8>) -> Self {
        Self(LazyLock::new(Box::new(|| network::load(file))))
    }

    /// The boxes of the lines in `area`, which is first shrunk to `scale` or less.
    pub fn find_text(
        &self,
        pixels: &RgbImage,
        area: Rect,
        scale: f64,
        job: &Job,
    ) -> Result<Vec<Rect>> {
        let full = (area.width, area.height);
        let scale = (MAX_PIXELS / f64::from(area.width) / f64::from(area.height))
            .sqrt()
            .min(scale);
        let size: (u32, u32) = [area.width, area.height]
            .map(|side| (f64::from(side) * scale).ceil() as u32)
            .into();
        let scaled = resize(&area.cut_from(pixels), size, FilterType::CatmullRom);
        let padded = [size.0, size.1].map(|side| side.next_multiple_of(STRIDE_PX) as usize);
        let fill = scaled[(size.0 - 1, size.1 - 1)].0;
        let model = self.0.as_ref().map_err(Clone::clone)?;
        let input = to_tensor(&scaled, padded.into(), fill);
        let output: NdTensor<f32, 4> = job.infer(model, input)?;
        let chances = output
            .slice((0, 0, ..size.1 as usize, ..size.0 as usize))
            .to_vec();

        let mask = chances
            .iter()
            .map(|chance| *chance > TEXT_THRESHOLD)
            .collect();
        let mut boxes = Vec::new();
        for_each_group(mask, size.0 as usize, |core, cells| {
            let mean = cells.iter().map(|&cell| chances[cell]).sum::<f32>() / cells.len() as f32;
            if core.width.min(core.height) >= 2 && mean >= LEAST_MEAN_CHANCE {
                boxes.push(
                    grown(core.rescaled(size, full))
                        .within(full)
                        .in_whole_of(Some(area)),
                );
            }
        });
        Ok(boxes)
    }
}

fn grown(core: Rect) -> Rect {
    let pixels = core.width as f32 * core.height as f32;
    let perimeter = 2.0 * (core.width + core.height) as f32;
    let margin = (GROWTH * pixels / perimeter).round() as u32;
    core.padded(margin, margin)
}
