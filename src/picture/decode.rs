//! A checked picture as upright, opaque RGB pixels.

use std::{
    io::Cursor,
    panic::{self, UnwindSafe},
};

use image::{
    DynamicImage, ImageDecoder, ImageError, ImageFormat, ImageReader, ImageResult, RgbImage,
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

use super::{Picture, jpeg, profile::ToSrgb, transparency};
use crate::error::{Code, Failure, Result};

pub(super) struct Decoded {
    /// As stored: turning is cheaper after shrinking.
    pub pixels: RgbImage,
    pub had_transparency: bool,
    /// From another colour space to sRGB.
    pub is_converted: bool,
}

impl Decoded {
    fn opaque(pixels: RgbImage) -> Self {
        Self {
            pixels,
            had_transparency: false,
            is_converted: false,
        }
    }
}

pub(super) struct Header {
    /// As stored.
    pub size: (u32, u32),
    pub orientation: Orientation,
    pub decoded_bytes: u64,
    pub icc_profile: Option<Vec<u8>>,
}

pub(super) fn read_header(bytes: &[u8], format: ImageFormat) -> Result<Header> {
    run_decoder(format, || {
        let mut decoder = decoder(bytes, format)?;
        Ok(Header {
            size: decoder.dimensions(),
            orientation: orientation_in(&mut decoder).unwrap_or(Orientation::NoTransforms),
            decoded_bytes: decoder.total_bytes(),
            icc_profile: decoder.icc_profile().unwrap_or(None),
        })
    })
}

fn orientation_in(decoder: &mut impl ImageDecoder) -> Option<Orientation> {
    let exif = decoder.exif_metadata().ok().flatten().unwrap_or_default();
    // Some programs keep JPEG's prefix when they write a WebP.
    match exif.strip_prefix(b"Exif\0\0") {
        Some(chunk) => Orientation::from_exif_chunk(chunk),
        None => decoder.orientation().ok(),
    }
}

fn decoder(bytes: &[u8], format: ImageFormat) -> ImageResult<impl ImageDecoder> {
    ImageReader::with_format(Cursor::new(bytes), format).into_decoder()
}

/// A panic in a decoder is the one kind that a file is to blame for.
fn run_decoder<T>(
    format: ImageFormat,
    decode: impl FnOnce() -> ImageResult<T> + UnwindSafe,
) -> Result<T> {
    match panic::catch_unwind(decode) {
        Ok(outcome) => outcome.map_err(|error| damaged(format, error)),
        Err(_) => Err(Code::InvalidImage.because("The image could not be decoded")),
    }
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

/// How phones store every portrait photo. In bands that stay in the cache, it is several times
/// `image`'s speed.
fn turned_clockwise(pixels: &RgbImage) -> RgbImage {
    const BAND: usize = 32;
    let width = pixels.width() as usize;
    let height = pixels.height() as usize;
    let source = pixels.as_chunks::<3>().0;
    let mut turned = RgbImage::new(pixels.height(), pixels.width());
    let bands = turned.as_chunks_mut::<3>().0.par_chunks_mut(height * BAND);
    bands.enumerate().for_each(|(index, band)| {
        let columns = index * BAND..width.min((index + 1) * BAND);
        for (x, source_row) in source.chunks_exact(width).rev().enumerate() {
            for (y, pixel) in source_row[columns.clone()].iter().enumerate() {
                band[y * height + x] = *pixel;
            }
        }
    });
    turned
}

impl Picture {
    pub(super) fn decode(&self) -> Result<Decoded> {
        Ok(self.in_srgb(self.decode_as_stored()?))
    }

    pub(super) fn to_srgb(&self) -> Option<ToSrgb> {
        ToSrgb::of(self.icc_profile.as_ref()?)
    }

    fn in_srgb(&self, mut decoded: Decoded) -> Decoded {
        if let Some(conversion) = self.to_srgb() {
            conversion.apply(&mut decoded.pixels);
            decoded.is_converted = true;
        }
        decoded
    }

    pub(super) fn decode_as_stored(&self) -> Result<Decoded> {
        if self.format == ImageFormat::Jpeg && !jpeg::is_complete(&self.bytes) {
            return Err(Code::InvalidImage.because("The JPEG is damaged: its end is missing"));
        }
        let image = run_decoder(self.format, || {
            DynamicImage::from_decoder(decoder(&self.bytes, self.format)?)
        })?;
        if image.color().has_alpha() {
            let image = image.into_rgba8();
            let had_transparency = transparency::has_any(&image);
            return Ok(Decoded {
                pixels: transparency::flatten(&image, had_transparency),
                had_transparency,
                is_converted: false,
            });
        }
        Ok(Decoded::opaque(image.into_rgb8()))
    }

    /// A JPEG may come out at half size, which is quicker, if its long side still has `edge_px`.
    pub(super) fn decode_for(&self, edge_px: u32) -> Result<Decoded> {
        let is_large = self.size.0.max(self.size.1) / 2 >= edge_px;
        if self.format == ImageFormat::Jpeg
            && is_large
            && let Ok(Some(pixels)) = run_decoder(self.format, || Ok(half_size_jpeg(&self.bytes)))
        {
            return Ok(self.in_srgb(Decoded::opaque(pixels)));
        }
        self.decode()
    }

    pub(super) fn pixels(&self) -> Result<RgbImage> {
        Ok(upright(self.decode()?.pixels, self.orientation))
    }
}

fn half_size_jpeg(file: &[u8]) -> Option<RgbImage> {
    let options = DecoderOptions::default()
        .set_strict_mode(false)
        .jpeg_set_scale(Some(JpegScale::Half));
    let mut decoder = JpegDecoder::new_with_options(ZCursor::new(file), options);
    let bytes = decoder.decode().ok()?;
    let (width, height) = decoder.output_dimensions()?;
    if bytes.len() != width * height * 3 || !jpeg::is_complete(file) {
        return None;
    }
    RgbImage::from_raw(width as u32, height as u32, bytes)
}

#[cfg(test)]
mod tests {
    use image::{ImageEncoder, codecs::webp::WebPEncoder};

    use super::*;
    use crate::testing::picture;

    #[test]
    fn a_webp_is_turned_with_or_without_the_exif_prefix() {
        let turned: &[u8] = b"II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0\x06\0\0\0\0\0\0\0";
        for prefix in [&b""[..], b"Exif\0\0"] {
            let mut file = Vec::new();
            let mut encoder = WebPEncoder::new_lossless(&mut file);
            encoder
                .set_exif_metadata([prefix, turned].concat())
                .unwrap();
            RgbImage::new(40, 20).write_with_encoder(encoder).unwrap();
            assert_eq!(picture(file).size(), (20, 40));
        }
    }
}
