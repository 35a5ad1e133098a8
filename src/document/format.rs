//! What a file really is. The bytes decide, never the name or the label.

use std::{fmt, path::Path};

use image::ImageFormat;
use serde::{Deserialize, Serialize};

use crate::error::{Code, Result};

/// Names that suggest a picture.
pub const PICTURE_EXTENSIONS: &[&str] = &[
    "png", "apng", "jpg", "jpeg", "jfif", "webp", "gif", "bmp", "tiff", "tif", "heic", "heif",
    "hif", "avif",
];
/// People name these to edit them, so they are read only on request.
pub const DOCUMENT_EXTENSIONS: &[&str] = &["pdf", "svg", "mp4", "m4v", "mov", "webm", "mkv", "avi"];

/// As much of a file as [`Format::of`] looks at. An SVG may start with a long licence.
pub(super) const HEAD_BYTES: usize = 8192;

pub fn has_image_extension(path: &Path) -> bool {
    has_extension(path, PICTURE_EXTENSIONS)
}

pub fn has_document_extension(path: &Path) -> bool {
    has_extension(path, DOCUMENT_EXTENSIONS)
}

/// Whether the name suggests pages or frames.
pub fn has_paged_extension(path: &Path) -> bool {
    has_document_extension(path) || has_extension(path, &["gif", "apng", "tif", "tiff"])
}

fn has_extension(path: &Path, known: &[&str]) -> bool {
    path.extension()
        .is_some_and(|given| known.iter().any(|it| given.eq_ignore_ascii_case(it)))
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub enum Format {
    Png,
    Jpeg,
    WebP,
    Gif,
    Bmp,
    Tiff,
    Heic,
    Avif,
    Pdf,
    Svg,
    Video(Container),
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub enum Container {
    /// MP4 and QuickTime.
    Mov,
    /// WebM too.
    Matroska,
    Avi,
}

impl Format {
    pub(super) fn of(bytes: &[u8]) -> Result<Self> {
        if bytes.is_empty() {
            return Err(Code::InvalidImage.because("The file is empty"));
        }
        let head = &bytes[..bytes.len().min(HEAD_BYTES)];
        if let Some(format) = Self::by_signature(head) {
            return Ok(format);
        }
        let Some(foreign) = FOREIGN_FORMATS.iter().find(|format| (format.matches)(head)) else {
            return Err(
                Code::UnsupportedFormat.because("The file is not an image of a known format")
            );
        };
        Err(Code::UnsupportedFormat.with_fix(
            format!("The file is {}, which cannot be read", foreign.name),
            format!("Convert it first: `{}`.", foreign.conversion),
        ))
    }

    fn by_signature(head: &[u8]) -> Option<Self> {
        Some(match head {
            [0x89, b'P', b'N', b'G', ..] => Self::Png,
            [0xff, 0xd8, 0xff, ..] => Self::Jpeg,
            [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => Self::Gif,
            _ if is_bmp(head) => Self::Bmp,
            // 42 is TIFF, and 43 BigTIFF.
            [b'I', b'I', 42 | 43, 0, ..] | [b'M', b'M', 0, 42 | 43, ..] => Self::Tiff,
            [0x1a, 0x45, 0xdf, 0xa3, ..] => Self::Video(Container::Matroska),
            [b'R', b'I', b'F', b'F', ..] => match head.get(8..12)? {
                b"WEBP" => Self::WebP,
                b"AVI " => Self::Video(Container::Avi),
                _ => return None,
            },
            _ if has_brand(head, &["avif", "avis"]) => Self::Avif,
            _ if has_brand(head, &["heic", "heix", "mif1"]) => Self::Heic,
            _ if is_quicktime(head) => Self::Video(Container::Mov),
            _ if is_pdf(head) => Self::Pdf,
            _ if is_svg(head) => Self::Svg,
            _ => return None,
        })
    }

    /// Set for the formats that are decoded in this process, if they hold one picture.
    pub(super) fn common(self) -> Option<ImageFormat> {
        match self {
            Self::Png => Some(ImageFormat::Png),
            Self::Jpeg => Some(ImageFormat::Jpeg),
            Self::WebP => Some(ImageFormat::WebP),
            Self::Gif => Some(ImageFormat::Gif),
            Self::Bmp => Some(ImageFormat::Bmp),
            _ => None,
        }
    }

    /// What cameras write, at up to 200 megapixels.
    pub fn is_for_photos(self) -> bool {
        matches!(self, Self::Jpeg | Self::Heic | Self::Avif)
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Video(_) => f.write_str("video"),
            other => f.write_str(&format!("{other:?}").to_uppercase()),
        }
    }
}

struct ForeignFormat {
    name: &'static str,
    matches: fn(head: &[u8]) -> bool,
    /// A command that makes a readable picture of it.
    conversion: &'static str,
}

const FOREIGN_FORMATS: [ForeignFormat; 6] = [
    ForeignFormat {
        name: "JPEG XL",
        matches: |head| head.starts_with(b"\xff\x0a") || head.get(4..8) == Some(b"JXL "),
        conversion: "djxl FILE out.png",
    },
    ForeignFormat {
        name: "JPEG 2000",
        matches: |head| head.starts_with(b"\xff\x4f\xff\x51") || head.get(4..8) == Some(b"jP  "),
        conversion: "magick FILE out.png",
    },
    ForeignFormat {
        name: "ICO",
        matches: |head| head.starts_with(b"\0\0\x01\0"),
        conversion: "magick FILE out.png",
    },
    ForeignFormat {
        name: "PSD",
        matches: |head| head.starts_with(b"8BPS"),
        conversion: "magick 'FILE[0]' out.png",
    },
    ForeignFormat {
        name: "CR3",
        matches: |head| has_brand(head, &["crx "]),
        conversion: "magick FILE out.png",
    },
    ForeignFormat {
        name: "a Git LFS pointer",
        matches: |head| head.starts_with(b"version https://git-lfs"),
        conversion: "git lfs pull",
    },
];

/// For the ISO media formats, which list their brands after `ftyp`.
pub(super) fn has_brand(head: &[u8], brands: &[&str]) -> bool {
    let [0, 0, 0, length, b'f', b't', b'y', b'p', ..] = *head else {
        return false;
    };
    let listed = head[..head.len().min(length.into())].chunks(4);
    let mut listed = listed.skip(2);
    listed.any(|brand| brands.iter().any(|it| it.as_bytes() == brand))
}

/// A text may start with `BM` too, but has no small header size at byte 14.
fn is_bmp(head: &[u8]) -> bool {
    head.starts_with(b"BM") && head.get(15..18) == Some(&[0; 3])
}

fn is_quicktime(head: &[u8]) -> bool {
    match head.get(4..8) {
        Some(b"ftyp") => !has_brand(head, &["crx ", "M4A ", "M4B "]),
        // Older files name no brand.
        Some(b"moov" | b"mdat" | b"wide") => !head[0].is_ascii_graphic(),
        _ => false,
    }
}

/// Viewers allow a little before the header, such as a byte order mark or a web server's warning.
/// The line of high bytes after it tells such a file from a text that quotes the header.
fn is_pdf(head: &[u8]) -> bool {
    const MAX_PRELUDE: usize = 1024;
    let Some(start) = memchr::memmem::find(head, b"%PDF-") else {
        return false;
    };
    let is_blank_before = head[..start].iter().all(|it| !it.is_ascii_graphic());
    let is_binary_after = !head[start..head.len().min(start + 16)].is_ascii();
    start < MAX_PRELUDE && (is_blank_before || is_binary_after)
}

/// The first element must be `svg`: a web page or a component may hold one further in.
fn is_svg(head: &[u8]) -> bool {
    let (text, ..) = encoding_rs::UTF_8.decode(head);
    let mut rest = text.trim_start();
    loop {
        let end = match rest.as_bytes() {
            [b'<', b'!', b'-', b'-', ..] => "-->",
            [b'<', b'!' | b'?', ..]
                if rest.find('[').is_some_and(|at| Some(at) < rest.find('>')) =>
            {
                "]>"
            }
            [b'<', b'!' | b'?', ..] => ">",
            _ => return rest.starts_with("<svg"),
        };
        let Some((_, after)) = rest.split_once(end) else {
            return false;
        };
        rest = after.trim_start();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bytes_name_the_format() {
        let mov = Format::Video(Container::Mov);
        let utf16: Vec<u8> = "\u{feff}<svg/>"
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect();
        let cases: [(&[u8], Option<Format>); 15] = [
            (b"\0\0\0\x18ftypmif1\0\0\0\0mif1avif", Some(Format::Avif)),
            (b"\0\0\0\x18ftypheic\0\0\0\0mif1heic", Some(Format::Heic)),
            (b"\0\0\0\x10ftypqt  \0\0\0\0avif", Some(mov)),
            (b"\0\0\0\x10ftypM4A \0\0\0\0", None),
            (b"II+\0\x08\0", Some(Format::Tiff)),
            (b"\xef\xbb\xbf\n%PDF-1.4\n1 0 obj", Some(Format::Pdf)),
            (
                b"Warning: x\n%PDF-1.4\n%\xe2\xe3\xcf\xd3",
                Some(Format::Pdf),
            ),
            (b"A PDF starts with %PDF-1.4 and so on.", None),
            (
                b"<?xml version='1.0'?>\n<!-- a > b --><svg>",
                Some(Format::Svg),
            ),
            (b"<!DOCTYPE svg [<!ENTITY a 'b'>]><svg>", Some(Format::Svg)),
            (&utf16, Some(Format::Svg)),
            (b"<!DOCTYPE html><html><svg>", None),
            (b"export const Logo = () => <svg/>", None),
            (b"BMW makes cars, and this is a text.", None),
            (b"The wide world", None),
        ];
        for (bytes, expected) in cases {
            assert_eq!(Format::of(bytes).ok(), expected, "{}", bytes.escape_ascii());
        }
    }

    #[test]
    fn no_head_makes_it_panic() {
        let pieces: [&[u8]; 12] = [
            b"\0\0\0",
            b"\x0c",
            b"ftyp",
            b"RIFF",
            b"<!",
            b"--",
            b">",
            b"[",
            b"%PDF-",
            b"\xff\xfe",
            b"<svg",
            b" ",
        ];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let head: Vec<&[u8]> = (0..random.usize(..8))
                .map(|_| random.choice(pieces).unwrap())
                .collect();
            let head = head.concat();
            if Format::of(&head) == Ok(Format::Pdf) {
                assert!(head.windows(5).any(|it| it == b"%PDF-"));
            }
        }
    }
}
