//! Cuts the metadata out of a file, and leaves its compressed pixels.

use image::ImageFormat;

use super::jpeg;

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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn damaged_framing_never_panics_or_grows() {
        let mut random = fastrand::Rng::with_seed(1);
        for format in [ImageFormat::Png, ImageFormat::Jpeg] {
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

                assert!(
                    without_metadata(&bytes, format).is_none_or(|bare| bare.len() <= bytes.len())
                );
            }
        }
    }
}
