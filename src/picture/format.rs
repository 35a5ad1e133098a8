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
    Err(match foreign_format(&bytes[..bytes.len().min(2048)]) {
        Some((name, command)) => Code::UnsupportedFormat.with_fix(
            format!("The file is {name}, which cannot be read"),
            format!("Convert it first: `{command}`."),
        ),
        None => Code::UnsupportedFormat.because("The file is not an image of a known format"),
    })
}

/// A format's name, and a command that makes a PNG of it.
fn foreign_format(head: &[u8]) -> Option<(&'static str, &'static str)> {
    let holds =
        |haystack: &[u8], needle: &str| memchr::memmem::find(haystack, needle.as_bytes()).is_some();
    let brands = if head.get(4..8) == Some(b"ftyp") {
        &head[8..head.len().min(64)]
    } else {
        &[]
    };
    let has_brand = |names: &[&str]| names.iter().any(|name| holds(brands, name));
    let formats = [
        (has_brand(&["avif", "avis"]), "AVIF", "magick FILE out.png"),
        (
            has_brand(&["heic", "heix", "hevc", "mif1", "msf1"]),
            "HEIC",
            "magick FILE out.png",
        ),
        (head.starts_with(b"%PDF-"), "PDF", "pdftoppm -png FILE page"),
        (holds(head, "<svg"), "SVG", "rsvg-convert FILE -o out.png"),
        (
            head.starts_with(b"\xff\x0a") || head.get(4..8) == Some(b"JXL "),
            "JPEG XL",
            "djxl FILE out.png",
        ),
        (
            head.starts_with(b"\0\0\x01\0"),
            "ICO",
            "magick FILE out.png",
        ),
        (
            head.starts_with(b"version https://git-lfs"),
            "a Git LFS pointer",
            "git lfs pull",
        ),
    ];
    formats
        .into_iter()
        .find(|(matches, ..)| *matches)
        .map(|(_, name, command)| (name, command))
}
