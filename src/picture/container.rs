//! Facts from a file's framing, which decoders do not report.

use std::io::Cursor;

use image::{
    ImageFormat,
    codecs::{png::PngDecoder, webp::WebPDecoder},
};

use super::jpeg;

/// What a file is that holds more than one picture.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sequence {
    Animation,
    Pages,
}

/// The same PNG or JPEG without its metadata, if every server can decode it as it is.
pub(super) fn without_metadata(bytes: &[u8], format: ImageFormat) -> Option<Vec<u8>> {
    match format {
        ImageFormat::Png => bare_png(bytes),
        ImageFormat::Jpeg => jpeg::without_metadata(bytes),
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

/// `None` for a single picture. Decodes no pixels.
pub(super) fn sequence(bytes: &[u8], format: ImageFormat) -> Option<Sequence> {
    let source = Cursor::new(bytes);
    let is_animated = match format {
        ImageFormat::Png => PngDecoder::new(source).ok()?.is_apng().ok()?,
        ImageFormat::WebP => WebPDecoder::new(source).ok()?.has_animation(),
        ImageFormat::Gif => has_second_gif_frame(bytes),
        ImageFormat::Tiff => {
            return (second_tiff_directory(bytes)? != 0).then_some(Sequence::Pages);
        }
        _ => false,
    };
    is_animated.then_some(Sequence::Animation)
}

fn has_second_gif_frame(bytes: &[u8]) -> bool {
    let mut options = gif::DecodeOptions::new();
    options.skip_frame_decoding(true);
    options
        .read_info(bytes)
        .is_ok_and(|decoder| decoder.into_iter().nth(1).is_some())
}

/// The offset that the first directory links to, which is 0 if it is the last.
fn second_tiff_directory(bytes: &[u8]) -> Option<usize> {
    const ENTRY_BYTES: usize = 12;
    let first = tiff_number(bytes, 4, 4)?;
    let entries = tiff_number(bytes, first, 2)?;
    tiff_number(bytes, first + 2 + entries * ENTRY_BYTES, 4)
}

fn tiff_number(bytes: &[u8], at: usize, width: usize) -> Option<usize> {
    let mut digits = bytes.get(at..)?.get(..width)?.to_vec();
    if bytes.starts_with(b"II") {
        digits.reverse();
    }
    Some(
        digits
            .into_iter()
            .fold(0, |number, digit| number << 8 | usize::from(digit)),
    )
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
                sequence(&bytes, format);
                assert!(
                    without_metadata(&bytes, format).is_none_or(|bare| bare.len() <= bytes.len())
                );
            }
        }
    }
}
