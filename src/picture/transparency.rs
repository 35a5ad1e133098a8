//! Puts a picture with an alpha channel on a background that leaves its content legible.

use image::{RgbImage, RgbaImage};
use rayon::prelude::*;

use super::colour::luma;

const PIXELS_PER_TASK: usize = 1 << 16;
const BACKGROUNDS: [u8; 5] = [255, 0, 128, 192, 64];
const LEGIBLE_CONTRAST: u8 = 90;
/// Letters and lines are thinner than this.
const MAX_STROKE_PX: usize = 6;
/// A lost stroke is lost content. A box that loses its edge still shows what is in it.
const WEIGHT_OF_STROKES: u64 = 32;

/// The grey to put it on. `None` if it is opaque.
pub(super) fn background_for(image: &RgbaImage) -> Option<u8> {
    has_any(image).then(|| contrasting_grey(image))
}

fn has_any(image: &RgbaImage) -> bool {
    !image
        .as_chunks::<4>()
        .0
        .par_chunks(PIXELS_PER_TASK)
        .all(is_opaque)
}

pub(super) fn flatten(image: &RgbaImage, background: u8) -> RgbImage {
    let source = image.as_chunks::<4>().0;
    let mut pixels = RgbImage::new(image.width(), image.height());
    let targets = pixels
        .as_chunks_mut::<3>()
        .0
        .par_chunks_mut(PIXELS_PER_TASK);
    targets
        .zip(source.par_chunks(PIXELS_PER_TASK))
        .for_each(|(target, source)| {
            for (flat, &pixel) in target.iter_mut().zip(source) {
                *flat = blend(pixel, background);
            }
        });
    pixels
}

/// Without an early exit, so that it runs on vectors.
fn is_opaque(pixels: &[[u8; 4]]) -> bool {
    let common_bits = pixels
        .iter()
        .fold(u32::MAX, |bits, pixel| bits & u32::from_le_bytes(*pixel));
    common_bits.to_le_bytes()[3] == u8::MAX
}

fn blend([red, green, blue, alpha]: [u8; 4], background: u8) -> [u8; 3] {
    if alpha == u8::MAX {
        return [red, green, blue];
    }
    let behind = u32::from(background) * u32::from(u8::MAX - alpha);
    [red, green, blue]
        .map(|value| ((u32::from(value) * u32::from(alpha) + behind + 127) / 255) as u8)
}

/// White under dark text, black under light, mid-grey under both.
fn contrasting_grey(image: &RgbaImage) -> u8 {
    let coverage = edges_by_brightness(image);
    // Most pictures were made for white, so another must hide much less.
    let cost_of = |&grey: &u8| hidden_by(grey, &coverage) * if grey == u8::MAX { 1 } else { 4 };
    BACKGROUNDS
        .into_iter()
        .min_by_key(cost_of)
        .unwrap_or(u8::MAX)
}

/// Only what borders on the background can vanish in it: a diagram's arrows, and not its fills.
fn edges_by_brightness(image: &RgbaImage) -> [u64; 256] {
    let pixels = image.as_chunks::<4>().0;
    let mut edges = [0; 256];
    for stride in [1, image.width() as usize] {
        let pairs = pixels.iter().zip(&pixels[stride..]).enumerate();
        for (at, (first, second)) in pairs.filter(|(_, (a, b))| a[3] != b[3]) {
            let (edge, inside) = if first[3] > second[3] {
                (first, at.checked_sub(stride * MAX_STROKE_PX))
            } else {
                (second, Some(at + stride + stride * MAX_STROKE_PX))
            };
            let inside = inside.and_then(|at| pixels.get(at));
            let is_fill = inside.is_some_and(|it| it[3] >= edge[3]);
            let weight = if is_fill { 1 } else { WEIGHT_OF_STROKES };
            let step = first[3].abs_diff(second[3]);
            let [red, green, blue, _] = *edge;
            edges[usize::from(luma([red, green, blue]))] += u64::from(step) * weight;
        }
    }
    edges
}

/// How much of what is drawn would be too close to this background in brightness.
fn hidden_by(grey: u8, coverage: &[u64; 256]) -> u64 {
    let mut hidden = 0;
    for (level, covered) in (0..=u8::MAX).zip(coverage) {
        hidden += covered * u64::from(LEGIBLE_CONTRAST.saturating_sub(level.abs_diff(grey)));
    }
    hidden
}
