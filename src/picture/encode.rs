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

use super::jpeg::{self, Chroma};

/// Anthropic's cap of 5,242,880 counts base64 characters.
const MAX_UPLOAD_BYTES: usize = 3_750_000;
/// Above this, upload time outweighs what lossless pixels add.
pub(super) const SMALL_BYTES: usize = 450_000;
const MIN_SIDE_PX: u32 = 32;
const MAX_ASPECT_RATIO: u32 = 150;

/// An opaque, upright PNG or JPEG with no metadata. Only this module's parent can make one.
#[derive(Debug)]
pub struct Upload {
    pub(super) mime: &'static str,
    pub(super) bytes: Vec<u8>,
}

impl Upload {
    pub fn mime(&self) -> &'static str {
        self.mime
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn base64(&self) -> String {
        base64_simd::STANDARD.encode_to_string(&self.bytes)
    }

    pub(super) fn of(pixels: RgbImage) -> Self {
        let pixels = pad(pixels);
        let size = pixels.dimensions();
        let detail = share_of_changing_pixels(&pixels);
        let is_drawn = detail <= 0.3;
        // A PNG takes one to three bytes for each pixel that differs from its neighbour.
        let could_be_small =
            detail * f64::from(size.0) * f64::from(size.1) * 2.0 <= SMALL_BYTES as f64;
        let lossless = (is_drawn && could_be_small).then(|| to_png(&pixels));
        let png = |bytes| Self {
            mime: "image/png",
            bytes,
        };
        let lossless = match lossless {
            Some(bytes) if bytes.len() <= SMALL_BYTES => return png(bytes),
            other => other,
        };
        // Coloured text needs its chroma at full resolution; a photograph does not.
        let chroma = if is_drawn {
            Chroma::Full
        } else {
            Chroma::Halved
        };
        let mut attempts = [75, 55, 35]
            .into_iter()
            .map(|quality| jpeg::encode(&pixels, quality, chroma));
        match (
            attempts.find(|bytes| bytes.len() <= MAX_UPLOAD_BYTES),
            lossless,
        ) {
            (Some(lossy), Some(lossless)) if lossless.len() <= lossy.len() => png(lossless),
            (Some(bytes), _) => Self {
                mime: "image/jpeg",
                bytes,
            },
            (None, _) => Self::of(shrink_to(pixels, size.0.max(size.1) * 3 / 4)),
        }
    }
}

/// The smallest size, at least this one, that no provider refuses as too small or too thin.
pub(super) fn acceptable_size((width, height): (u32, u32)) -> (u32, u32) {
    let least = MIN_SIDE_PX.max(width.max(height).div_ceil(MAX_ASPECT_RATIO));
    (width.max(least), height.max(least))
}

fn pad(pixels: RgbImage) -> RgbImage {
    let (width, height) = acceptable_size(pixels.dimensions());
    if (width, height) == pixels.dimensions() {
        return pixels;
    }
    let mut padded = RgbImage::from_pixel(
        width,
        height,
        pixels[(pixels.width() - 1, pixels.height() - 1)],
    );
    imageops::replace(&mut padded, &pixels, 0, 0);
    padded
}

/// Screenshots and drawings repeat the pixel to the left; photographs almost never do.
fn share_of_changing_pixels(pixels: &RgbImage) -> f64 {
    let rows = pixels
        .as_raw()
        .chunks_exact(pixels.width() as usize * 3)
        .step_by(13);
    let pairs = rows.flat_map(|row| row.as_chunks::<3>().0.windows(2));
    let (same, all) = pairs.fold((0u64, 0u64), |(same, all), pair| {
        (same + u64::from(pair[0] == pair[1]), all + 1)
    });
    1.0 - same as f64 / all as f64
}

fn to_png(pixels: &RgbImage) -> Vec<u8> {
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
    bytes
}

pub(super) fn shrink_to(pixels: RgbImage, max_edge: u32) -> RgbImage {
    let (width, height) = pixels.dimensions();
    let scale = f64::from(max_edge) / f64::from(width.max(height));
    let scaled = |side: u32| ((f64::from(side) * scale).round() as u32).max(1);
    if scale >= 1.0 {
        pixels
    } else {
        resize(
            &pixels,
            (scaled(width), scaled(height)),
            FilterType::CatmullRom,
        )
    }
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
