//! Finds the boxes that hold lines of text.

use fast_image_resize::FilterType;
use image::RgbImage;
use rten_tensor::{NdTensor, prelude::*};

use super::{
    ink::{self, Mark},
    network::{Job, to_tensor},
};
use crate::{
    error::{Code, Result},
    picture::{Rect, regions::for_each_group, resize},
};

const MAX_SIDE_PX: u32 = 1600;
/// The network halves its input five times.
const STRIDE_PX: u32 = 32;
const SMALLEST_LETTER_PX: f64 = 5.0;
const TEXT_THRESHOLD: f32 = 0.3;
/// The network marks only the core of a line.
const GROWTH: f32 = 1.6;

pub(super) struct Detector(pub rten::Model);

impl Detector {
    /// `marks` are those of the whole picture, and tell how small its text is.
    pub fn find_text(&self, pixels: &RgbImage, marks: &[Mark], job: &Job) -> Result<Vec<Rect>> {
        let content = ink::content(pixels);
        if content.is_empty() {
            return Ok(Vec::new());
        }
        let area = content
            .padded(STRIDE_PX / 2, STRIDE_PX / 2)
            .within(pixels.dimensions());
        let (pixels, full) = (&area.cut_from(pixels), (area.width, area.height));
        let scale = scale_for(full, marks);
        let size = (
            (f64::from(full.0) * scale).ceil() as u32,
            (f64::from(full.1) * scale).ceil() as u32,
        );
        let scaled = if size == full {
            pixels
        } else {
            &resize(pixels, size, FilterType::CatmullRom)
        };

        let mut mask = vec![false; size.0 as usize * size.1 as usize];
        for y in (0..size.1).step_by(MAX_SIDE_PX as usize) {
            for x in (0..size.0).step_by(MAX_SIDE_PX as usize) {
                if job.should_stop() {
                    return Err(Code::Timeout.because("OCR ran out of time"));
                }
                self.mark_tile(
                    scaled,
                    Rect {
                        x,
                        y,
                        width: MAX_SIDE_PX,
                        height: MAX_SIDE_PX,
                    }
                    .within(size),
                    &mut mask,
                    job,
                )?;
            }
        }
        let mut boxes = Vec::new();
        for_each_group(mask, size.0 as usize, |core, _| {
            if core.width.min(core.height) >= 2 {
                let found = grown(core.rescaled(size, full)).within(full);
                boxes.push(Rect {
                    x: found.x + area.x,
                    y: found.y + area.y,
                    ..found
                });
            }
        });
        Ok(boxes)
    }

    /// Looks a little beyond `tile`, so that a line on its edge is seen whole.
    fn mark_tile(&self, pixels: &RgbImage, tile: Rect, mask: &mut [bool], job: &Job) -> Result<()> {
        let seen = tile
            .padded(STRIDE_PX, STRIDE_PX)
            .within(pixels.dimensions());
        let padded = |side: u32| side.next_multiple_of(STRIDE_PX) as usize;
        let fill = pixels[(seen.right() - 1, seen.bottom() - 1)].0;
        let input = to_tensor(
            &seen.cut_from(pixels),
            (padded(seen.width), padded(seen.height)),
            fill,
        );
        let chances: NdTensor<f32, 4> = job.infer(&self.0, input)?;
        let chances = chances.slice((0, 0));
        for y in tile.y..tile.bottom() {
            for x in tile.x..tile.right() {
                let chance = chances[[(y - seen.y) as usize, (x - seen.x) as usize]];
                mask[y as usize * pixels.width() as usize + x as usize] = chance > TEXT_THRESHOLD;
            }
        }
        Ok(())
    }
}

/// The network's time goes with the pixels, and it finds text at a smaller size than can be read.
fn scale_for((width, height): (u32, u32), marks: &[Mark]) -> f64 {
    // A long page keeps its scale and is read tile by tile.
    let governing_side = width.max(height).min(width.min(height) * 9 / 5);
    let mut letters: Vec<u32> = marks
        .iter()
        .map(|mark| mark.area.height)
        .filter(|height| (5..200).contains(height))
        .collect();
    letters.sort_unstable();
    let small_letter = letters
        .get(letters.len() / 10)
        .filter(|_| letters.len() >= 40);
    let for_letters = small_letter.map_or(1.0, |&height| SMALLEST_LETTER_PX / f64::from(height));
    (f64::from(MAX_SIDE_PX) / f64::from(governing_side))
        .min(for_letters)
        .min(1.0)
}

fn grown(core: Rect) -> Rect {
    let (width, height) = (core.width as f32, core.height as f32);
    let margin = (GROWTH * width * height / (2.0 * (width + height))).round() as u32;
    core.padded(margin, margin)
}
