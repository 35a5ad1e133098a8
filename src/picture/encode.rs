//! Pixels as a PNG or JPEG that every provider accepts.

use fast_image_resize::{
    FilterType, ResizeAlg, ResizeOptions, Resizer,
    images::{TypedImage, TypedImageRef},
    pixels::U8x3,
};
use image::{
    ImageEncoder, RgbImage,
    codecs::png::{self, CompressionType, PngEncoder},
    imageops,
};

use super::{
    Fit,
    jpeg::{self, Chroma},
    palette,
};

/// Above this, upload time outweighs what lossless pixels add.
pub(super) const SMALL_BYTES: usize = 450_000;
/// Below this, uploading takes less time than encoding would.
const TINY_BYTES: usize = 16_000;
const MAX_DETAIL_OF_DRAWINGS: f64 = 0.3;
const MIN_SIDE_PX: u32 = 32;
const MAX_ASPECT_RATIO: u32 = 150;

/// An opaque, upright PNG or JPEG with no metadata. Only this module's parent can make one.
#[derive(Debug)]
pub struct Upload {
    pub(super) mime: &'static str,
    pub(super) bytes: Vec<u8>,
    /// Without any padding.
    pub(super) size: (u32, u32),
}

impl Upload {
    pub fn mime(&self) -> &'static str {
        self.mime
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn size(&self) -> (u32, u32) {
        self.size
    }

    pub fn base64(&self) -> String {
        base64_simd::STANDARD.encode_to_string(&self.bytes)
    }

    /// For a file's own compressed pixels, which give way only to much less.
    pub(super) fn or_smaller(self, pixels: &RgbImage) -> Self {
        let is_worth_trying = self.bytes.len() > TINY_BYTES && !is_photograph(pixels);
        match is_worth_trying.then(|| palette::encode(pixels)).flatten() {
            Some(bytes) if bytes.len() * 5 < self.bytes.len() * 4 => Self {
                mime: "image/png",
                bytes,
                ..self
            },
            _ => self,
        }
    }

    /// Shrinks the pixels further if no encoding of them is within `max_bytes`.
    pub(super) fn of(pixels: RgbImage, max_bytes: u64) -> Self {
        let size = pixels.dimensions();
        let padded = padded(&pixels);
        match Encoded::within(padded.as_ref().unwrap_or(&pixels), max_bytes as usize) {
            Some(Encoded { mime, bytes }) => Self { mime, bytes, size },
            None => {
                let smaller = Fit::edge(size.0.max(size.1) * 3 / 4);
                Self::of(shrink_to(pixels, smaller), max_bytes)
            }
        }
    }
}

struct Encoded {
    mime: &'static str,
    bytes: Vec<u8>,
}

impl Encoded {
    fn within(pixels: &RgbImage, max_bytes: usize) -> Option<Self> {
        let (width, height) = pixels.dimensions();
        let detail = share_of_changing_pixels(pixels);
        let is_drawn = detail <= MAX_DETAIL_OF_DRAWINGS;
        let paletted = is_drawn.then(|| palette::encode(pixels)).flatten();
        if let Some(bytes) = paletted.filter(|it| it.len() <= SMALL_BYTES.min(max_bytes)) {
            return Some(Self {
                mime: "image/png",
                bytes,
            });
        }
        // A PNG takes one to three bytes for each pixel that differs from its neighbour.
        let likely_png_bytes = detail * f64::from(width) * f64::from(height) * 2.0;
        let mut lossless = None;
        if is_drawn && likely_png_bytes <= SMALL_BYTES as f64 {
            let png = Self::png(pixels);
            if png.bytes.len() <= SMALL_BYTES.min(max_bytes) {
                return Some(png);
            }
            lossless = Some(png);
        }
        // Coloured text needs its chroma at full resolution; a photograph does not.
        let chroma = if is_drawn {
            Chroma::Full
        } else {
            Chroma::Halved
        };
        let lossy = Self::jpeg(pixels, chroma, max_bytes)?;
        lossless
            .filter(|png| png.bytes.len() <= lossy.bytes.len())
            .or(Some(lossy))
    }

    fn png(pixels: &RgbImage) -> Self {
        let mut bytes = Vec::new();
        PngEncoder::new_with_quality(
            &mut bytes,
            CompressionType::Level(2),
            png::FilterType::NoFilter,
        )
        .write_image(
            pixels,
            pixels.width(),
            pixels.height(),
            image::ExtendedColorType::Rgb8,
        )
        .expect("encoding to memory cannot fail");
        Self {
            mime: "image/png",
            bytes,
        }
    }

    fn jpeg(pixels: &RgbImage, chroma: Chroma, max_bytes: usize) -> Option<Self> {
        let mut attempts = [75, 55, 35]
            .into_iter()
            .map(|quality| jpeg::encode(pixels, quality, chroma));
        let bytes = attempts.find(|bytes| bytes.len() <= max_bytes)?;
        Some(Self {
            mime: "image/jpeg",
            bytes,
        })
    }
}

/// The smallest size, at least this one, that no provider refuses as too small or too thin.
pub(super) fn acceptable_size((width, height): (u32, u32)) -> (u32, u32) {
    let least = MIN_SIDE_PX.max(width.max(height).div_ceil(MAX_ASPECT_RATIO));
    (width.max(least), height.max(least))
}

fn padded(pixels: &RgbImage) -> Option<RgbImage> {
    let (width, height) = acceptable_size(pixels.dimensions());
    if (width, height) == pixels.dimensions() {
        return None;
    }
    let mut padded = RgbImage::from_pixel(
        width,
        height,
        pixels[(pixels.width() - 1, pixels.height() - 1)],
    );
    imageops::replace(&mut padded, pixels, 0, 0);
    Some(padded)
}

pub(super) fn is_photograph(pixels: &RgbImage) -> bool {
    share_of_changing_pixels(pixels) > MAX_DETAIL_OF_DRAWINGS
}

/// Screenshots and drawings repeat the pixel to the left; photographs almost never do.
fn share_of_changing_pixels(pixels: &RgbImage) -> f64 {
    let rows = pixels
        .as_raw()
        .chunks_exact(pixels.width() as usize * 3)
        .step_by(13);
    let mut pairs = 0_u64;
    let mut changes = 0_u64;
    for pair in rows.flat_map(|row| row.as_chunks::<3>().0.windows(2)) {
        pairs += 1;
        changes += u64::from(pair[0] != pair[1]);
    }
    changes as f64 / pairs as f64
}

pub(super) fn shrink_to(pixels: RgbImage, fit: Fit) -> RgbImage {
    let size = fit.size_for(pixels.dimensions());
    if size == pixels.dimensions() {
        return pixels;
    }
    resize(&pixels, size, FilterType::CatmullRom)
}

pub fn resize(pixels: &RgbImage, (width, height): (u32, u32), filter: FilterType) -> RgbImage {
    let mut resized = RgbImage::new(width, height);
    // The untyped API would compile the resizer for all thirteen pixel formats.
    let source = TypedImageRef::<U8x3>::from_buffer(pixels.width(), pixels.height(), pixels)
        .expect("an RGB buffer");
    let mut target =
        TypedImage::<U8x3>::from_buffer(width, height, &mut resized).expect("an RGB buffer");
    let options = ResizeOptions::new().resize_alg(ResizeAlg::Convolution(filter));
    Resizer::new()
        .resize_typed(&source, &mut target, &options)
        .expect("both are RGB");
    resized
}
