//! What a file really is. The bytes decide, never the name or the label.

use std::path::Path;

use image::ImageFormat;

use crate::error::{Code, Result};

/// Names that suggest a picture. Some we can only refuse, but by name rather than in silence.
pub const EXTENSIONS: &[&str] = &[
    "png", "apng", "jpg", "jpeg", "jfif", "webp", "gif", "bmp", "tiff", "tif", "heic", "heif",
    "avif",
];

pub fn has_image_extension(path: &Path) -> bool {
    path.extension().is_some_and(|given| {
        EXTENSIONS
            .iter()
            .any(|known| given.eq_ignore_ascii_case(known))
    })
}

pub(super) fn identify(bytes: &[u8]) -> Result<ImageFormat> {
    use ImageFormat::{Bmp, Gif, Jpeg, Png, Tiff, WebP};
    if bytes.is_empty() {
        return Err(Code::InvalidImage.because("The file is empty"));
    }
    if let Ok(format @ (Png | Jpeg | WebP | Gif | Bmp | Tiff)) = image::guess_format(bytes) {
        return Ok(format);
    }
    let head = &bytes[..bytes.len().min(2048)];
    let Some(foreign) = FOREIGN_FORMATS.iter().find(|format| (format.matches)(head)) else {
        return Err(Code::UnsupportedFormat.because("The file is not an image of a known format"));
    };
    Err(Code::UnsupportedFormat.with_fix(
        format!("The file is {}, which cannot be read", foreign.name),
        format!("Convert it first: `{}`.", foreign.conversion),
    ))
}

struct ForeignFormat {
    name: &'static str,
    matches: fn(head: &[u8]) -> bool,
    /// A command that makes a readable picture of it.
    conversion: &'static str,
}

const FOREIGN_FORMATS: [ForeignFormat; 7] = [
    ForeignFormat {
        name: "AVIF",
        matches: |head| has_brand(head, &["avif", "avis"]),
        conversion: "magick FILE out.png",
    },
    ForeignFormat {
        name: "HEIC",
        matches: |head| has_brand(head, &["heic", "heix", "hevc", "mif1", "msf1"]),
        conversion: "magick FILE out.png",
    },
    ForeignFormat {
        name: "PDF",
        matches: |head| head.starts_with(b"%PDF-"),
        conversion: "pdftoppm -png FILE page",
    },
    ForeignFormat {
        name: "SVG",
        matches: |head| contains(head, "<svg"),
        conversion: "rsvg-convert FILE -o out.png",
    },
    ForeignFormat {
        name: "JPEG XL",
        matches: |head| head.starts_with(b"\xff\x0a") || head.get(4..8) == Some(b"JXL "),
        conversion: "djxl FILE out.png",
    },
    ForeignFormat {
        name: "ICO",
        matches: |head| head.starts_with(b"\0\0\x01\0"),
        conversion: "magick FILE out.png",
    },
    ForeignFormat {
        name: "a Git LFS pointer",
        matches: |head| head.starts_with(b"version https://git-lfs"),
        conversion: "git lfs pull",
    },
];

/// For the ISO media formats, which list their brands after `ftyp`.
fn has_brand(head: &[u8], brands: &[&str]) -> bool {
    let listed = &head[..head.len().min(64)];
    head.get(4..8) == Some(b"ftyp") && brands.iter().any(|brand| contains(listed, brand))
}

fn contains(bytes: &[u8], text: &str) -> bool {
    memchr::memmem::find(bytes, text.as_bytes()).is_some()
}
