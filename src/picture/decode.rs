//! A checked picture as upright, opaque RGB pixels.

use std::io::Cursor;

use image::{
    AnimationDecoder, DynamicImage, ImageDecoder, ImageError, ImageFormat, ImageReader, RgbImage, RgbaImage,
    codecs::{gif::GifDecoder, png::PngDecoder, webp::WebPDecoder},
    metadata::Orientation,
};

use super::{Picture, container};
use crate::error::{Code, Failure, Result};

pub(super) struct Decoded {
    /// As stored: turning is cheaper after shrinking.
    pub pixels: RgbImage,
    pub had_transparency: bool,
}

pub(super) fn decoder(bytes: &[u8], format: ImageFormat) -> Result<impl ImageDecoder> {
    ImageReader::with_format(Cursor::new(bytes), format).into_decoder().map_err(|error| damaged(format, error))
}

fn damaged(format: ImageFormat, error: ImageError) -> Failure {
    let name = format!("{format:?}").to_uppercase();
    match error {
        ImageError::Limits(_) => Code::ImageTooLarge.because(format!("The {name} needs too much memory to decode")),
        ImageError::Unsupported(error) => Code::UnsupportedFormat
            .with_fix(format!("This kind of {name} cannot be read: {error}"), "Convert it: `magick FILE out.png`."),
        error => Code::InvalidImage.because(format!("The {name} is damaged: {error}")),
    }
}

pub(super) fn turns_sideways(orientation: Orientation) -> bool {
    use Orientation::{Rotate90, Rotate90FlipH, Rotate270, Rotate270FlipH};
    matches!(orientation, Rotate90 | Rotate270 | Rotate90FlipH | Rotate270FlipH)
}

pub(super) fn upright(pixels: RgbImage, orientation: Orientation) -> RgbImage {
    let mut image = DynamicImage::from(pixels);
    image.apply_orientation(orientation);
    image.into_rgb8()
}

impl Picture {
    pub(super) fn decode(&self) -> Result<Decoded> {
        if self.format == ImageFormat::Jpeg && !container::is_complete_jpeg(&self.bytes) {
            return Err(Code::InvalidImage.because("The JPEG is damaged: its end is missing"));
        }
        let image = DynamicImage::from_decoder(decoder(&self.bytes, self.format)?);
        let image = image.map_err(|error| damaged(self.format, error))?;
        Ok(if image.color().has_alpha() {
            flatten(image.into_rgba8())
        } else {
            Decoded { pixels: image.into_rgb8(), had_transparency: false }
        })
    }

    pub(super) fn pixels(&self) -> Result<RgbImage> {
        Ok(upright(self.decode()?.pixels, self.orientation))
    }

    /// Says so if the file has more frames or pages than the one we read.
    pub(super) fn frames_note(&self) -> Option<&'static str> {
        let source = Cursor::new(&self.bytes[..]);
        let is_animated = match self.format {
            ImageFormat::Png => PngDecoder::new(source).and_then(|png| png.is_apng()).unwrap_or(false),
            ImageFormat::WebP => WebPDecoder::new(source).is_ok_and(|webp| webp.has_animation()),
            ImageFormat::Gif => GifDecoder::new(source).is_ok_and(|gif| gif.into_frames().nth(1).is_some()),
            ImageFormat::Tiff if container::has_second_tiff_page(&self.bytes) => {
                return Some("The file has several pages; only page 1 was read.");
            }
            _ => false,
        };
        is_animated.then_some("This is an animation; only frame 1 (the first frame) was read.")
    }
}

/// Blends onto a background, reusing the buffer so that a large picture is not held twice.
fn flatten(image: RgbaImage) -> Decoded {
    let (width, height) = image.dimensions();
    let mut bytes = image.into_raw();
    let had_transparency = bytes.as_chunks::<4>().0.iter().fold(u8::MAX, |least, pixel| least & pixel[3]) != u8::MAX;
    let background = if had_transparency { u32::from(contrasting_grey(bytes.as_chunks().0)) } else { 0 };
    let count = bytes.len() / 4;
    for index in 0..count {
        let [red, green, blue, alpha] = bytes.as_chunks::<4>().0[index];
        let blend = |value: u8| {
            ((u32::from(value) * u32::from(alpha) + background * u32::from(u8::MAX - alpha) + 127) / 255) as u8
        };
        let colour = if alpha == u8::MAX { [red, green, blue] } else { [red, green, blue].map(blend) };
        bytes.as_chunks_mut::<3>().0[index] = colour;
    }
    bytes.truncate(count * 3);
    bytes.shrink_to_fit();
    Decoded { pixels: RgbImage::from_raw(width, height, bytes).expect("three bytes a pixel"), had_transparency }
}

/// The grey that hides the least of what is drawn: white under dark text, black under light, mid-grey under both.
fn contrasting_grey(pixels: &[[u8; 4]]) -> u8 {
    const LEGIBLE_CONTRAST: u8 = 90;
    let mut coverage = [0u64; 256];
    for &[red, green, blue, alpha] in pixels {
        coverage[usize::from(luma([red, green, blue]))] += u64::from(alpha);
    }
    let hidden_by = |grey: &u8| -> u64 {
        let shortfall = |level: u8| u64::from(LEGIBLE_CONTRAST.saturating_sub(level.abs_diff(*grey)));
        (0..=u8::MAX).map(|level| coverage[usize::from(level)] * shortfall(level)).sum()
    };
    [255, 0, 128, 192, 64].into_iter().min_by_key(hidden_by).unwrap_or(u8::MAX)
}

pub fn luma([red, green, blue]: [u8; 3]) -> u8 {
    ((77 * u32::from(red) + 150 * u32::from(green) + 29 * u32::from(blue) + 128) >> 8) as u8
}
