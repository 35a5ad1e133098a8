//! Puts a picture with an alpha channel on a background that leaves its content legible.

use image::{RgbImage, RgbaImage};
use rayon::prelude::*;

use super::colour::luma;

const PIXELS_PER_TASK: usize = 1 << 16;
const BACKGROUNDS: [u8; 5] = [255, 0, 128, 192, 64];
const LEGIBLE_CONTRAST: u8 = 90;

pub(super) fn has_any(image: &RgbaImage) -> bool {
    !image
        .as_chunks::<4>()
        .0
        .par_chunks(PIXELS_PER_TASK)
        .all(is_opaque)
}

pub(super) fn flatten(image: &RgbaImage, has_transparency: bool) -> RgbImage {
    let source = image.as_chunks::<4>().0;
    let background = if has_transparency {
        contrasting_grey(source)
    } else {
        0
    };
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
fn contrasting_grey(pixels: &[[u8; 4]]) -> u8 {
    let mut coverage = [0; 256];
    for &[red, green, blue, alpha] in pixels {
        coverage[usize::from(luma([red, green, blue]))] += u64::from(alpha);
    }
    let least_hiding = BACKGROUNDS
        .into_iter()
        .min_by_key(|&grey| hidden_by(grey, &coverage));
    least_hiding.unwrap_or(u8::MAX)
}

/// How much of what is drawn would be too close to this background in brightness.
fn hidden_by(grey: u8, coverage: &[u64; 256]) -> u64 {
    let mut hidden = 0;
    for (level, covered) in (0..=u8::MAX).zip(coverage) {
        hidden += covered * u64::from(LEGIBLE_CONTRAST.saturating_sub(level.abs_diff(grey)));
    }
    hidden
}
