//! A checked picture as upright, opaque RGB pixels.

use std::io::Cursor;

use image::{
    AnimationDecoder, DynamicImage, ImageDecoder, ImageError, ImageFormat, ImageReader, RgbImage,
    RgbaImage,
    codecs::{gif::GifDecoder, png::PngDecoder, webp::WebPDecoder},
    metadata::Orientation,
};
use rayon::prelude::*;
use zune_jpeg::{
    JpegDecoder,
    zune_core::{
        bytestream::ZCursor,
        options::{DecoderOptions, JpegScale},
    },
};

use super::{Picture, container};
use crate::error::{Code, Failure, Result};

pub(super) struct Decoded {
    /// As stored: turning is cheaper after shrinking.
    pub pixels: RgbImage,
    pub had_transparency: bool,
}

pub(super) fn decoder(bytes: &[u8], format: ImageFormat) -> Result<impl ImageDecoder> {
    ImageReader::with_format(Cursor::new(bytes), format)
        .into_decoder()
        .map_err(|error| damaged(format, error))
}

fn damaged(format: ImageFormat, error: ImageError) -> Failure {
    let name = format!("{format:?}").to_uppercase();
    match error {
        ImageError::Limits(_) => {
            Code::ImageTooLarge.because(format!("The {name} needs too much memory to decode"))
        }
        ImageError::Unsupported(error) => Code::UnsupportedFormat.with_fix(
            format!("This kind of {name} cannot be read: {error}"),
            "Convert it: `magick FILE out.png`.",
        ),
        error => Code::InvalidImage.because(format!("The {name} is damaged: {error}")),
    }
}

pub(super) fn turns_sideways(orientation: Orientation) -> bool {
    use Orientation::{Rotate90, Rotate90FlipH, Rotate270, Rotate270FlipH};
    matches!(
        orientation,
        Rotate90 | Rotate270 | Rotate90FlipH | Rotate270FlipH
    )
}

pub(super) fn upright(pixels: RgbImage, orientation: Orientation) -> RgbImage {
    if orientation == Orientation::Rotate90 {
        return turned_clockwise(&pixels);
    }
    let mut image = DynamicImage::from(pixels);
    image.apply_orientation(orientation);
    image.into_rgb8()
}

/// How phones store every portrait photo. In bands that stay in the cache, it is several times `image`'s speed.
fn turned_clockwise(pixels: &RgbImage) -> RgbImage {
    const BAND: usize = 32;
    let (width, height) = (pixels.width() as usize, pixels.height() as usize);
    let mut turned = RgbImage::new(pixels.height(), pixels.width());
    turned
        .as_chunks_mut::<3>()
        .0
        .par_chunks_mut(height * BAND)
        .enumerate()
        .for_each(|(band, rows)| {
            let columns = band * BAND..width.min((band + 1) * BAND);
            for (x, source) in pixels
                .as_chunks::<3>()
                .0
                .chunks_exact(width)
                .rev()
                .enumerate()
            {
                source[columns.clone()]
                    .iter()
                    .enumerate()
                    .for_each(|(y, pixel)| rows[y * height + x] = *pixel);
            }
        });
    turned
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
            Decoded {
                pixels: image.into_rgb8(),
                had_transparency: false,
            }
        })
    }

    /// May come out at half size, if that still has `edge_px` on its long side: a JPEG is quicker to decode so.
    pub(super) fn decode_for(&self, edge_px: u32) -> Result<Decoded> {
        let is_large =
            self.format == ImageFormat::Jpeg && self.size.0.max(self.size.1) / 2 >= edge_px;
        let halved = || {
            let options = DecoderOptions::default()
                .set_strict_mode(false)
                .jpeg_set_scale(Some(JpegScale::Half));
            let mut decoder = JpegDecoder::new_with_options(ZCursor::new(&self.bytes[..]), options);
            let bytes = decoder
                .decode()
                .ok()
                .filter(|_| container::is_complete_jpeg(&self.bytes))?;
            let (width, height) = decoder
                .output_dimensions()
                .filter(|(width, height)| bytes.len() == width * height * 3)?;
            Some(Decoded {
                pixels: RgbImage::from_raw(width as u32, height as u32, bytes)?,
                had_transparency: false,
            })
        };
        is_large
            .then(halved)
            .flatten()
            .map_or_else(|| self.decode(), Ok)
    }

    pub(super) fn pixels(&self) -> Result<RgbImage> {
        Ok(upright(self.decode()?.pixels, self.orientation))
    }

    /// Says so if the file has more frames or pages than the one we read.
    pub(super) fn frames_note(&self) -> Option<&'static str> {
        let source = Cursor::new(&self.bytes[..]);
        let is_animated = match self.format {
            ImageFormat::Png => PngDecoder::new(source)
                .and_then(|png| png.is_apng())
                .unwrap_or(false),
            ImageFormat::WebP => WebPDecoder::new(source).is_ok_and(|webp| webp.has_animation()),
            ImageFormat::Gif => {
                GifDecoder::new(source).is_ok_and(|gif| gif.into_frames().nth(1).is_some())
            }
            ImageFormat::Tiff if container::has_second_tiff_page(&self.bytes) => {
                return Some("The file has several pages; only page 1 was read.");
            }
            _ => false,
        };
        is_animated.then_some("This is an animation; only frame 1 (the first frame) was read.")
    }
}

fn flatten(image: RgbaImage) -> Decoded {
    const CHUNK: usize = 1 << 16;
    let source = image.as_chunks::<4>().0;
    let is_opaque = |chunk: &[[u8; 4]]| {
        chunk
            .iter()
            .fold(u32::MAX, |all, pixel| all & u32::from_le_bytes(*pixel))
            >> 24
            == 255
    };
    let had_transparency = !source.par_chunks(CHUNK).all(is_opaque);
    let background = if had_transparency {
        u32::from(contrasting_grey(source))
    } else {
        0
    };
    let mut pixels = RgbImage::new(image.width(), image.height());
    pixels
        .as_chunks_mut::<3>()
        .0
        .par_chunks_mut(CHUNK)
        .zip(source.par_chunks(CHUNK))
        .for_each(|(flat, source)| {
            for (flat, &[red, green, blue, alpha]) in flat.iter_mut().zip(source) {
                let blend = |value: u8| {
                    ((u32::from(value) * u32::from(alpha)
                        + background * u32::from(255 - alpha)
                        + 127)
                        / 255) as u8
                };
                *flat = if alpha == 255 {
                    [red, green, blue]
                } else {
                    [red, green, blue].map(blend)
                };
            }
        });
    Decoded {
        pixels,
        had_transparency,
    }
}

/// The grey that hides the least of what is drawn: white under dark text, black under light, mid-grey under both.
fn contrasting_grey(pixels: &[[u8; 4]]) -> u8 {
    const LEGIBLE_CONTRAST: u8 = 90;
    let mut coverage = [0u64; 256];
    for &[red, green, blue, alpha] in pixels {
        coverage[usize::from(luma([red, green, blue]))] += u64::from(alpha);
    }
    let hidden_by = |grey: &u8| -> u64 {
        let shortfall =
            |level: u8| u64::from(LEGIBLE_CONTRAST.saturating_sub(level.abs_diff(*grey)));
        (0..=u8::MAX)
            .map(|level| coverage[usize::from(level)] * shortfall(level))
            .sum()
    };
    [255, 0, 128, 192, 64]
        .into_iter()
        .min_by_key(hidden_by)
        .unwrap_or(u8::MAX)
}

pub fn luma([red, green, blue]: [u8; 3]) -> u8 {
    ((77 * u32::from(red) + 150 * u32::from(green) + 29 * u32::from(blue) + 128) >> 8) as u8
}
