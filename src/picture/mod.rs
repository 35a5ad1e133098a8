//! From bytes to a checked [`Picture`], and from there to uploads and copies.

mod colour;
mod container;
pub mod copy;
mod decode;
pub mod digits;
mod encode;
mod fit;
mod format;
mod jpeg;
mod prepare;
mod profile;
pub mod regions;
mod slices;
mod transparency;
mod view;
mod workers;

use std::{fs, io::Read, path::Path, sync::Arc};

use bytes::Bytes;
pub use colour::luma;
pub use container::Sequence;
pub use encode::{Upload, resize};
pub use fit::Fit;
pub use format::{EXTENSIONS, has_image_extension};
use image::{ImageFormat, metadata::Orientation};
pub use prepare::{MAX_SLICES, Note, Piece, Prepared};
pub use regions::{Point, Rect};
pub use view::{Pixels, View};

use crate::{
    config::Limits,
    error::{Code, Failure, Result},
    secret::sha256_hex,
};

/// Bytes of a supported format, within the limits. Only the header has been read.
pub struct Picture {
    bytes: Bytes,
    sha256: String,
    format: ImageFormat,
    orientation: Orientation,
    /// Width and height once upright.
    size: (u32, u32),
    decoded_bytes: u64,
    icc_profile: Option<Vec<u8>>,
    sequence: Option<Sequence>,
}

impl Picture {
    pub fn check(bytes: Bytes, limits: &Limits) -> Result<Arc<Self>> {
        check_length(bytes.len() as u64, limits)?;
        let format = format::identify(&bytes)?;
        let header = decode::read_header(&bytes, format)?;
        let (width, height) = header.size;
        if width == 0 || height == 0 {
            return Err(Code::InvalidImage.because("The image has no pixels"));
        }
        if u64::from(width) * u64::from(height) > limits.max_pixels {
            let cause = format!(
                "The image is {width}x{height}, over the limit of {} pixels",
                limits.max_pixels
            );
            return Err(Code::ImageTooLarge.with_fix(cause, "Shrink it, or raise maxImagePixels."));
        }
        let is_sideways = decode::turns_sideways(header.orientation);
        Ok(Arc::new(Self {
            sha256: sha256_hex(&bytes),
            sequence: container::sequence(&bytes, format),
            bytes,
            format,
            orientation: header.orientation,
            size: if is_sideways {
                (height, width)
            } else {
                (width, height)
            },
            decoded_bytes: header.decoded_bytes,
            icc_profile: header.icc_profile,
        }))
    }

    pub fn open(path: &Path, limits: &Limits) -> Result<Arc<Self>> {
        let unreadable =
            |error| Code::FileNotFound.because(format!("Cannot read {}: {error}", path.display()));
        // Before opening: opening a FIFO would wait for ever.
        let metadata = fs::metadata(path).map_err(unreadable)?;
        if !metadata.is_file() {
            return Err(
                Code::FileNotFound.because(format!("{} is not a regular file", path.display()))
            );
        }
        check_length(metadata.len(), limits)?;
        Self::read(
            fs::File::open(path).map_err(unreadable)?,
            metadata.len() as usize,
            limits,
        )
    }

    /// Reads no further than the byte limit, whatever `expected_len` says.
    pub fn read(source: impl Read, expected_len: usize, limits: &Limits) -> Result<Arc<Self>> {
        let mut bytes = Vec::with_capacity(expected_len);
        let unreadable =
            |error| Code::FileNotFound.because(format!("Cannot read the image: {error}"));
        source
            .take(limits.max_bytes + 1)
            .read_to_end(&mut bytes)
            .map_err(unreadable)?;
        Self::check(bytes.into(), limits)
    }

    pub fn sha256(&self) -> &str {
        &self.sha256
    }

    pub fn size(&self) -> (u32, u32) {
        self.size
    }

    pub fn byte_len(&self) -> usize {
        self.bytes.len()
    }

    pub fn mime(&self) -> &'static str {
        self.format.to_mime_type()
    }

    /// Whether its compression has changed pixels.
    pub fn is_lossy(&self) -> bool {
        match self.format {
            ImageFormat::Jpeg => true,
            ImageFormat::WebP => memchr::memmem::find(&self.bytes, b"VP8L").is_none(),
            _ => false,
        }
    }

    /// Set if the file has more frames or pages than the first, which is the one that is read.
    pub fn sequence(&self) -> Option<Sequence> {
        self.sequence
    }

    /// The decoder's output, and as much again for a converted or turned copy.
    fn memory_needed(&self) -> u64 {
        let (width, height) = self.size;
        self.decoded_bytes + u64::from(width) * u64::from(height) * 4
    }
}

/// Bare, or as a data URL.
pub fn decode_base64(text: &[u8]) -> Result<Vec<u8>> {
    let in_url = text
        .strip_prefix(b"data:")
        .and_then(|url| url.splitn(2, |&byte| byte == b',').nth(1));
    base64_simd::forgiving_decode_to_vec(in_url.unwrap_or(text))
        .map_err(|_| Code::InvalidImage.because("The image data is not base64"))
}

fn check_length(length: u64, limits: &Limits) -> Result<(), Failure> {
    if length > limits.max_bytes {
        let cause = format!("The image is over the limit of {} bytes", limits.max_bytes);
        return Err(Code::ImageTooLarge.with_fix(cause, "Shrink it, or raise maxImageBytes."));
    }
    Ok(())
}
