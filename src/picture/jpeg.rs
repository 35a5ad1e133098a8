//! Encodes one JPEG on all cores: strips are encoded apart, then joined at restart markers.

use image::RgbImage;
use jpeg_encoder::{ChromaSubsamplingMethod, ColorType, Encoder, SamplingFactor};
use rayon::prelude::*;

use super::container::{START_OF_SCAN, jpeg_segments};

/// A whole number of blocks under either sampling, and few enough for the 16-bit restart interval.
const STRIP_ROWS: usize = 128;
const BASELINE_FRAME: u8 = 0xc0;

#[derive(Clone, Copy)]
pub(super) enum Chroma {
    Full,
    Halved,
}

pub(super) fn encode(pixels: &RgbImage, quality: u8, chroma: Chroma) -> Vec<u8> {
    let (sampling, block_px) = match chroma {
        Chroma::Full => (SamplingFactor::R_4_4_4, 8),
        Chroma::Halved => (SamplingFactor::R_4_2_0, 16),
    };
    let width = pixels.width() as usize;
    let encode_strip = |rows: &[u8]| {
        let mut bytes = Vec::new();
        let mut encoder = Encoder::new(&mut bytes, quality);
        encoder.set_sampling_factor(sampling);
        encoder.set_chroma_subsampling_method(ChromaSubsamplingMethod::Average);
        encoder.set_restart_interval((width.div_ceil(block_px) * STRIP_ROWS / block_px) as u16);
        let height = rows.len() / (width * 3);
        encoder
            .encode(rows, width as u16, height as u16, ColorType::Rgb)
            .expect("maxImageEdge is within JPEG's range");
        bytes
    };
    let strips: Vec<Vec<u8>> = pixels
        .as_raw()
        .par_chunks(width * 3 * STRIP_ROWS)
        .map(encode_strip)
        .collect();

    let mut joined = vec![0xff, 0xd8];
    for (index, strip) in strips.iter().enumerate() {
        for (marker, segment) in jpeg_segments(strip) {
            match marker {
                BASELINE_FRAME if index == 0 => {
                    joined.extend(
                        [
                            &segment[..5],
                            &(pixels.height() as u16).to_be_bytes(),
                            &segment[7..],
                        ]
                        .concat(),
                    );
                }
                START_OF_SCAN if index > 0 => {
                    joined.extend([0xff, 0xd0 + (index - 1) as u8 % 8]);
                    joined.extend(&segment[2 + usize::from(segment[3])..]);
                }
                _ if index == 0 && segment.len() > 2 => joined.extend(segment),
                _ => {}
            }
        }
    }
    joined.extend([0xff, 0xd9]);
    joined
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn joined_strips_decode_to_the_picture() {
        let picture = RgbImage::from_fn(203, 1300, |x, y| image::Rgb([x as u8, (y / 6) as u8, 90]));
        for chroma in [Chroma::Full, Chroma::Halved] {
            let decoded = image::load_from_memory(&encode(&picture, 90, chroma))
                .unwrap()
                .into_rgb8();
            assert_eq!(decoded.dimensions(), picture.dimensions());
            assert!(
                decoded
                    .iter()
                    .zip(picture.iter())
                    .all(|(a, b)| a.abs_diff(*b) <= 6)
            );
        }
    }
}
