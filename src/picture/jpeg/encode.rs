//! Encodes one JPEG on all cores: strips are encoded apart, then joined at restart markers.

use image::RgbImage;
use jpeg_encoder::{ChromaSubsamplingMethod, ColorType, Encoder, SamplingFactor};
use rayon::prelude::*;

use super::{BASELINE_FRAME, END_OF_IMAGE, FIRST_RESTART, START_OF_IMAGE, START_OF_SCAN, segments};

/// A whole number of blocks under either sampling, and few enough for the 16-bit restart interval.
const STRIP_ROWS: usize = 128;

#[derive(Clone, Copy)]
pub enum Chroma {
    Full,
    Halved,
}

pub fn encode(pixels: &RgbImage, quality: u8, chroma: Chroma) -> Vec<u8> {
    let width = pixels.width() as usize;
    let strips = pixels.as_raw().par_chunks(width * 3 * STRIP_ROWS);
    let strips: Vec<Vec<u8>> = strips
        .map(|rows| encode_strip(rows, width, quality, chroma))
        .collect();

    let mut joined = START_OF_IMAGE.to_vec();
    copy_first_strip(&strips[0], pixels.height() as u16, &mut joined);
    for (restart, strip) in (FIRST_RESTART..FIRST_RESTART + 8).cycle().zip(&strips[1..]) {
        let scan = segments(strip).find(|segment| segment.marker == START_OF_SCAN);
        joined.extend([0xff, restart]);
        joined.extend(scan.expect("a JPEG has a scan").scan_data());
    }
    joined.extend([0xff, END_OF_IMAGE]);
    joined
}

fn encode_strip(rows: &[u8], width: usize, quality: u8, chroma: Chroma) -> Vec<u8> {
    let (sampling, block_px) = match chroma {
        Chroma::Full => (SamplingFactor::R_4_4_4, 8),
        Chroma::Halved => (SamplingFactor::R_4_2_0, 16),
    };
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
}

/// Its tables serve all strips, and its frame is given the height of them all.
fn copy_first_strip(strip: &[u8], full_height: u16, joined: &mut Vec<u8>) {
    const HEIGHT_AT: usize = 5;
    for segment in segments(strip).filter(|segment| segment.marker != END_OF_IMAGE) {
        let start = joined.len();
        joined.extend(segment.bytes);
        if segment.marker == BASELINE_FRAME {
            joined[start + HEIGHT_AT..][..2].copy_from_slice(&full_height.to_be_bytes());
        }
    }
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
