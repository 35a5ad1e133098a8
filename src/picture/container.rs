//! Facts from a file's framing, which decoders do not report.

use image::ImageFormat;

/// The same PNG or JPEG without its metadata, if every server can decode it as it is.
pub(super) fn without_metadata(bytes: &[u8], format: ImageFormat) -> Option<Vec<u8>> {
    match format {
        ImageFormat::Png => bare_png(bytes),
        ImageFormat::Jpeg => bare_jpeg(bytes),
        _ => None,
    }
}

fn bare_png(bytes: &[u8]) -> Option<Vec<u8>> {
    const PIXEL_CHUNKS: [&[u8]; 8] = [
        b"IHDR", b"PLTE", b"IDAT", b"IEND", b"sRGB", b"gAMA", b"cHRM", b"pHYs",
    ];
    const BIT_DEPTH_AT: usize = 24;
    if *bytes.get(BIT_DEPTH_AT)? > 8 {
        return None;
    }
    let (signature, mut rest) = bytes.split_at(8);
    let mut bare = signature.to_vec();
    loop {
        let length = u32::from_be_bytes(*rest.first_chunk()?) as usize;
        let (chunk, after) = rest.split_at_checked(length.checked_add(12)?)?;
        if PIXEL_CHUNKS.contains(&&chunk[4..8]) {
            bare.extend_from_slice(chunk);
        }
        if &chunk[4..8] == b"IEND" {
            return Some(bare);
        }
        rest = after;
    }
}

pub(super) const START_OF_SCAN: u8 = 0xda;
const END_OF_IMAGE: u8 = 0xd9;

/// A JPEG's segments as (marker, bytes); a scan includes its data. Stops early where the file does.
pub(super) fn jpeg_segments(bytes: &[u8]) -> impl Iterator<Item = (u8, &[u8])> {
    let next_marker = |data: &[u8]| {
        let is_marker = |&at: &usize| {
            data.get(at + 1)
                .is_some_and(|next| !matches!(next, 0 | 0xd0..=0xd7 | 0xff))
        };
        memchr::memchr_iter(0xff, data).find(is_marker)
    };
    let mut rest = bytes.get(2..).unwrap_or_default();
    std::iter::from_fn(move || {
        rest = &rest[next_marker(rest)?..];
        let marker = rest[1];
        if marker == END_OF_IMAGE {
            return Some((marker, &std::mem::take(&mut rest)[..2]));
        }
        let mut length = 2 + usize::from(u16::from_be_bytes(*rest[2..].first_chunk()?));
        if marker == START_OF_SCAN {
            length += next_marker(rest.get(length..)?)?;
        }
        let (segment, after) = rest.split_at_checked(length)?;
        rest = after;
        Some((marker, segment))
    })
}

/// JPEG decoders paint a missing end grey instead of failing.
pub(super) fn is_complete_jpeg(bytes: &[u8]) -> bool {
    jpeg_segments(bytes).any(|(marker, _)| marker == END_OF_IMAGE)
}

fn bare_jpeg(bytes: &[u8]) -> Option<Vec<u8>> {
    const PLAIN_JFIF_LEN: usize = 18;
    let mut bare = bytes.get(..2)?.to_vec();
    for (marker, segment) in jpeg_segments(bytes) {
        match marker {
            // Frame headers: four components are CMYK.
            0xc0..=0xc2 if !matches!(segment.get(9), Some(1 | 3)) => return None,
            // Adobe's segment says how to read the colours.
            0xee => bare.extend_from_slice(segment),
            0xe0 if segment.len() == PLAIN_JFIF_LEN => bare.extend_from_slice(segment),
            0xe0..=0xef | 0xfe => {}
            _ => bare.extend_from_slice(segment),
        }
    }
    Some(bare)
}

pub(super) fn is_lossy_webp(bytes: &[u8]) -> bool {
    memchr::memmem::find(&bytes[..bytes.len().min(8192)], b"VP8L").is_none()
}

/// Whether a TIFF's first directory links to another.
pub(super) fn has_second_tiff_page(bytes: &[u8]) -> bool {
    let number = |at: usize, width: usize| {
        let digits = bytes.get(at..at.checked_add(width)?)?.iter();
        let push = |sum: usize, digit: &u8| sum << 8 | usize::from(*digit);
        Some(if bytes.starts_with(b"II") {
            digits.rev().fold(0, push)
        } else {
            digits.fold(0, push)
        })
    };
    let next_directory = || {
        let directory = number(4, 4)?;
        number(directory + 2 + 12 * number(directory, 2)?, 4)
    };
    next_directory().is_some_and(|offset| offset != 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn damaged_framing_never_panics_or_grows() {
        let mut random = fastrand::Rng::with_seed(1);
        for format in [ImageFormat::Png, ImageFormat::Jpeg, ImageFormat::Tiff] {
            let mut whole = std::io::Cursor::new(Vec::new());
            image::RgbImage::new(9, 9)
                .write_to(&mut whole, format)
                .unwrap();
            for _ in 0..3000 {
                let mut bytes = whole.get_ref().clone();
                for _ in 0..3 {
                    let at = random.usize(..bytes.len());
                    bytes[at] = random.choice([0, 1, 0xda, 0xd9, 0xff]).unwrap();
                }
                bytes.truncate(random.usize(..bytes.len() * 2));
                has_second_tiff_page(&bytes);
                assert!(
                    without_metadata(&bytes, format).is_none_or(|bare| bare.len() <= bytes.len())
                );
            }
        }
    }
}
