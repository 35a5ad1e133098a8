//! Whether one picture is a copy of another.
//!
//! A [`Signature`] only nominates. [`is_copy`] wants proof, since one changed comma can change the
//! answer, and no tolerance on decoded pixels tells that from the noise of compression.

mod quantised;
mod signature;

use std::sync::Arc;

use fast_image_resize::FilterType;
use image::{ImageFormat, RgbImage};
pub use signature::Signature;

use super::{Picture, Rect, decode::upright, jpeg::Coefficients, resize, workers::with_memory};
use crate::{document::upright_size, error::Result};

/// Two larger ones would take more memory than a call is worth.
const MAX_PIXELS: u64 = 64_000_000;

/// Whether `copy` has the pixels of `original`, or is what a JPEG encoder makes of them.
pub async fn is_copy(original: &Arc<Picture>, copy: &Arc<Picture>) -> bool {
    let is_small = Rect::whole(copy.size).size() <= MAX_PIXELS;
    is_small && original.size == copy.size && compare(original, copy, prove_copy).await
}

fn prove_copy(original: &Picture, copy: &Picture) -> Result<bool> {
    if let (Some(before), Some(after)) = (&original.encoded, &copy.encoded)
        && after.format == ImageFormat::Jpeg
        && after.orientation == before.orientation
        && after.icc_profile == before.icc_profile
        && let Some(stored) = Coefficients::read(&after.bytes)
        && quantised::is_made_from(&stored, &original.decode_as_stored()?.pixels)
    {
        return Ok(true);
    }
    Ok(original.pixels()? == copy.pixels()?)
}

/// Whether `smaller` looks like `original` from afar. That is no proof of a copy, but it shows
/// that a file has not been replaced in the moment since an agent shrank it.
pub async fn is_rendition(original: &Arc<Picture>, smaller: &Arc<Picture>) -> bool {
    is_scaled_down(original.size, smaller.size) && compare(original, smaller, look_alike).await
}

fn is_scaled_down(original: (u32, u32), smaller: (u32, u32)) -> bool {
    let across = f64::from(smaller.0) / f64::from(original.0);
    let down = f64::from(smaller.1) / f64::from(original.1);
    let rounding = 1.0 / f64::from(original.0) + 1.0 / f64::from(original.1);
    across <= 1.0 && down <= 1.0 && (across - down).abs() <= rounding
}

fn look_alike(original: &Picture, smaller: &Picture) -> Result<bool> {
    let mut first = from_afar(original, smaller.size)?;
    let second = from_afar(smaller, smaller.size)?;
    if are_close(&first, &second) {
        return Ok(true);
    }
    // Some agents drop a colour profile as they shrink, and some apply it.
    let Some(conversion) = original.to_srgb() else {
        return Ok(false);
    };
    conversion.apply(&mut first);
    Ok(are_close(&first, &second))
}

/// Upright, at an eighth of this size, and in the file's own colours.
fn from_afar(picture: &Picture, (width, height): (u32, u32)) -> Result<RgbImage> {
    let stored = match picture.smaller_jpeg(width.max(height)) {
        Some(pixels) => pixels,
        None => picture.decode_as_stored()?.pixels,
    };
    let orientation = picture.orientation();
    let stored_size = upright_size((width.div_ceil(8), height.div_ceil(8)), orientation);
    let shrunk = resize(&stored, stored_size, FilterType::Bilinear);
    Ok(upright(shrunk, orientation))
}

fn are_close(first: &RgbImage, second: &RgbImage) -> bool {
    const MAX_LEVEL_GAP: u8 = 24;
    let mut pairs = first.iter().zip(second.iter());
    pairs.all(|(a, b)| a.abs_diff(*b) <= MAX_LEVEL_GAP)
}

/// A picture that cannot be decoded is like no other.
async fn compare(
    first: &Arc<Picture>,
    second: &Arc<Picture>,
    test: fn(&Picture, &Picture) -> Result<bool>,
) -> bool {
    let pair = (first.clone(), second.clone());
    with_memory(&[first, second], move || test(&pair.0, &pair.1))
        .await
        .unwrap_or(false)
}

#[cfg(test)]
mod tests {
    use image::Rgb;

    use super::*;
    use crate::{
        picture::jpeg::{self, Chroma},
        testing::{encoded, picture},
    };

    /// Strokes of grey print, and a full stop that `comma` gives a tail of two faint pixels.
    fn page(seed: u64, comma: bool) -> RgbImage {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut page = RgbImage::from_pixel(203, 61, Rgb([255; 3]));
        for _ in 0..120 {
            let x = random.u32(..203);
            let top = random.u32(..52);
            (top..top + 8).for_each(|y| page[(x, y)] = Rgb([120, 120, random.u8(110..130)]));
        }
        page[(100, 30)] = Rgb([120; 3]);
        for y in 31..33 {
            page[(99, y)] = Rgb([if comma { 150 } else { 255 }; 3]);
        }
        page
    }

    #[tokio::test]
    async fn a_jpeg_is_a_copy_of_its_own_source_and_of_no_near_twin() {
        for seed in 0..12 {
            let original = picture(encoded(&page(seed, false), ImageFormat::Png));
            let quality = 70 + seed as u8 * 2;
            let chroma = if seed % 2 == 0 {
                Chroma::Full
            } else {
                Chroma::Halved
            };
            let copy = picture(jpeg::encode(&page(seed, false), quality, chroma));
            let twin = picture(jpeg::encode(&page(seed, true), quality, chroma));
            assert!(is_copy(&original, &copy).await, "{seed}");
            assert!(!is_copy(&original, &twin).await, "{seed}");
        }
    }

    #[tokio::test]
    async fn a_change_of_colour_at_the_same_brightness_is_seen() {
        let dot = |colour| {
            RgbImage::from_fn(64, 64, |x, y| {
                Rgb(if x < 6 && y < 6 { colour } else { [255; 3] })
            })
        };
        let red = picture(encoded(&dot([200, 60, 60]), ImageFormat::Png));
        let green = picture(jpeg::encode(&dot([40, 143, 50]), 80, Chroma::Halved));
        assert!(!is_copy(&red, &green).await);
    }

    #[tokio::test]
    async fn other_formats_need_equal_pixels_and_a_smaller_picture_is_never_a_copy() {
        let original = picture(encoded(&page(1, false), ImageFormat::Png));
        let same = picture(encoded(&page(1, false), ImageFormat::Bmp));
        let twin = picture(encoded(&page(1, true), ImageFormat::WebP));
        let half = resize(&page(1, false), (102, 31), FilterType::Box);
        let half = picture(encoded(&half, ImageFormat::Png));
        assert!(is_copy(&original, &same).await);
        assert!(!is_copy(&original, &twin).await);
        assert!(!is_copy(&original, &half).await && is_rendition(&original, &half).await);
    }
}
