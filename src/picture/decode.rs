//! A checked picture as upright, opaque RGB pixels.

use std::{
    io::Cursor,
    panic::{self, AssertUnwindSafe},
};

use bytes::Bytes;
use image::{
    DynamicImage, ImageDecoder, ImageFormat, ImageReader, ImageResult, RgbImage, RgbaImage,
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

use super::{Picture, Rect, jpeg, profile::ToSrgb, transparency};
use crate::{document::Format, error::Result};

pub(super) struct Decoded {
    /// As stored: turning is cheaper after shrinking.
    pub pixels: RgbImage,
    /// The grey that shows where it was transparent.
    pub background: Option<u8>,
    /// From another colour space to sRGB.
    pub is_converted: bool,
}

impl Decoded {
    fn of(image: DynamicImage) -> Self {
        if !image.color().has_alpha() {
            return Self::opaque(image.into_rgb8());
        }
        let image = image.into_rgba8();
        let background = transparency::background_for(&image);
        Self {
            background,
            ..Self::opaque(transparency::flatten(&image, background.unwrap_or(0)))
        }
    }

    fn converted(mut self, conversion: Option<ToSrgb>) -> Self {
        if let Some(conversion) = conversion {
            conversion.apply(&mut self.pixels);
            self.is_converted = true;
        }
        self
    }

    fn opaque(pixels: RgbImage) -> Self {
        Self {
            pixels,
            background: None,
            is_converted: false,
        }
    }
}

/// A file of a common format, of which only the header has been read.
pub(super) struct Encoded {
    pub bytes: Bytes,
    pub format: ImageFormat,
    /// As stored.
    pub size: (u32, u32),
    pub orientation: Orientation,
    pub decoded_bytes: u64,
    pub icc_profile: Option<Vec<u8>>,
}

impl Encoded {
    /// `blamed` is the format that a failure names.
    pub fn check(bytes: Bytes, format: ImageFormat, blamed: Format) -> Result<Self> {
        run_decoder(blamed, || {
            let mut decoder = decoder(&bytes, format)?;
            Ok(Self {
                size: decoder.dimensions(),
                orientation: orientation_in(&mut decoder).unwrap_or(Orientation::NoTransforms),
                decoded_bytes: decoder.total_bytes(),
                icc_profile: decoder.icc_profile().unwrap_or(None),
                bytes: bytes.clone(),
                format,
            })
        })
    }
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
fn run_decoder<T>(format: Format, decode: impl FnOnce() -> ImageResult<T>) -> Result<T> {
    let outcome = panic::catch_unwind(AssertUnwindSafe(decode)).map_err(|_| format.crashed())?;
    outcome.map_err(|error| format.refused(error))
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
        Ok(self.decode_as_stored()?.converted(self.to_srgb()))
    }

    pub(super) fn to_srgb(&self) -> Option<ToSrgb> {
        ToSrgb::of(self.encoded.as_ref()?.icc_profile.as_ref()?)
    }

    pub(super) fn decode_as_stored(&self) -> Result<Decoded> {
        let Some(Encoded { bytes, format, .. }) = &self.encoded else {
            return self.draw();
        };
        if *format == ImageFormat::Jpeg && !jpeg::is_complete(bytes) {
            return Err(Format::Jpeg.damaged("its end is missing"));
        }
        let image = run_decoder(self.document.format(), || {
            DynamicImage::from_decoder(decoder(bytes, *format)?)
        })?;
        // Many programs leave a BMP's fourth byte at zero, and mean nothing by it.
        let is_unused = |it: &RgbaImage| it.pixels().all(|pixel| pixel[3] == 0);
        if *format == ImageFormat::Bmp && image.as_rgba8().is_some_and(is_unused) {
            return Ok(Decoded::opaque(image.into_rgb8()));
        }
        Ok(Decoded::of(image))
    }

    fn draw(&self) -> Result<Decoded> {
        let raster = self
            .document
            .render(self.page.map_or(1, |page| page.number))?;
        if raster.size != self.size {
            return Err(self
                .document
                .format()
                .damaged("it is not of the size that it states"));
        }
        let mut gaps = self.gaps.lock();
        gaps.retain(|gap| !raster.gaps.contains(gap));
        gaps.extend(raster.gaps);
        drop(gaps);

        let (width, height) = raster.size;
        let image = if raster.has_alpha {
            RgbaImage::from_raw(width, height, raster.samples).map(DynamicImage::from)
        } else {
            RgbImage::from_raw(width, height, raster.samples).map(DynamicImage::from)
        };
        let conversion = raster.icc_profile.as_deref().and_then(ToSrgb::of);
        Ok(Decoded::of(image.expect("a raster has all its samples")).converted(conversion))
    }

    /// A JPEG may come out smaller, which is quicker, if its long side still has `edge_px`.
    pub(super) fn decode_for(&self, edge_px: u32) -> Result<Decoded> {
        match self.smaller_jpeg(edge_px) {
            Some(pixels) => Ok(Decoded::opaque(pixels).converted(self.to_srgb())),
            None => self.decode(),
        }
    }

    /// In the file's own colours.
    pub(super) fn smaller_jpeg(&self, edge_px: u32) -> Option<RgbImage> {
        let file = &self
            .encoded
            .as_ref()
            .filter(|it| it.format == ImageFormat::Jpeg)?
            .bytes;
        let scale = match self.size.0.max(self.size.1) / edge_px {
            8.. => JpegScale::Eighth,
            4.. => JpegScale::Quarter,
            2.. => JpegScale::Half,
            _ => return None,
        };
        run_decoder(Format::Jpeg, || Ok(scaled_jpeg(file, scale))).ok()?
    }

    pub(super) fn pixels(&self) -> Result<RgbImage> {
        Ok(upright(self.decode()?.pixels, self.orientation()))
    }

    /// `area` is in the upright picture. The pixels stay as they are stored.
    pub(super) fn cut(&self, stored: RgbImage, area: Option<Rect>) -> RgbImage {
        match area {
            Some(area) => area
                .before(self.orientation(), self.size)
                .cut_out_of(stored),
            None => stored,
        }
    }
}

fn scaled_jpeg(file: &[u8], scale: JpegScale) -> Option<RgbImage> {
    let options = DecoderOptions::default()
        .set_strict_mode(false)
        .set_max_width(u16::MAX.into())
        .set_max_height(u16::MAX.into())
        .jpeg_set_scale(Some(scale));
    let mut decoder = JpegDecoder::new_with_options(ZCursor::new(file), options);
    let bytes = decoder.decode().ok()?;
    let (width, height) = decoder.output_dimensions()?;
    if bytes.len() != width * height * 3 || !jpeg::is_complete(file) {
        return None;
    }
    RgbImage::from_raw(width as u32, height as u32, bytes)
}
