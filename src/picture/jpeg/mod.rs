//! JPEG below the level of pixels: its segments, its stored coefficients, and a parallel encoder.

mod coefficients;
mod encode;

pub use coefficients::{Coefficients, Component};
pub use encode::{Chroma, encode};

const START_OF_IMAGE: [u8; 2] = [0xff, 0xd8];
const BASELINE_FRAME: u8 = 0xc0;
const EXTENDED_FRAME: u8 = 0xc1;
const PROGRESSIVE_FRAME: u8 = 0xc2;
const HUFFMAN_TABLES: u8 = 0xc4;
const FIRST_RESTART: u8 = 0xd0;
const END_OF_IMAGE: u8 = 0xd9;
const START_OF_SCAN: u8 = 0xda;
const QUANTISATION_TABLES: u8 = 0xdb;
const RESTART_INTERVAL: u8 = 0xdd;
const JFIF: u8 = 0xe0;
const ADOBE: u8 = 0xee;
const COMMENT: u8 = 0xfe;

struct Segment<'a> {
    marker: u8,
    /// All of it, from the marker on. A scan includes its data.
    bytes: &'a [u8],
}

impl<'a> Segment<'a> {
    /// What follows the marker and the length.
    fn content(&self) -> &'a [u8] {
        self.bytes.get(4..).unwrap_or_default()
    }

    /// The compressed data that follows a scan's header.
    fn scan_data(&self) -> &'a [u8] {
        let header_end = stated_end(self.bytes).unwrap_or_default();
        &self.bytes[header_end..]
    }
}

/// Stops early where the file does.
fn segments(file: &[u8]) -> impl Iterator<Item = Segment<'_>> {
    let mut rest = file.get(START_OF_IMAGE.len()..).unwrap_or_default();
    std::iter::from_fn(move || {
        rest = &rest[next_marker(rest)?..];
        let marker = rest[1];
        if marker == END_OF_IMAGE {
            let bytes = &std::mem::take(&mut rest)[..2];
            return Some(Segment { marker, bytes });
        }
        let mut end = stated_end(rest)?;
        if marker == START_OF_SCAN {
            end += next_marker(rest.get(end..)?)?;
        }
        let bytes = rest.split_off(..end)?;
        Some(Segment { marker, bytes })
    })
}

fn stated_end(segment: &[u8]) -> Option<usize> {
    let length = segment.get(2..)?.first_chunk()?;
    Some(2 + usize::from(u16::from_be_bytes(*length)))
}

/// Passes over stuffed bytes, restart markers and padding.
fn next_marker(data: &[u8]) -> Option<usize> {
    memchr::memchr_iter(0xff, data)
        .find(|at| !matches!(data.get(at + 1), None | Some(0 | 0xd0..=0xd7 | 0xff)))
}

/// JPEG decoders paint a missing end grey instead of failing.
pub fn is_complete(file: &[u8]) -> bool {
    segments(file).any(|segment| segment.marker == END_OF_IMAGE)
}

/// The same file without its metadata. `None` for CMYK, which not every server can decode.
pub fn without_metadata(file: &[u8]) -> Option<Vec<u8>> {
    const PLAIN_JFIF_LEN: usize = 18;
    const COMPONENT_COUNT_AT: usize = 9;
    let mut bare = file.get(..2)?.to_vec();
    for Segment { marker, bytes } in segments(file) {
        match marker {
            BASELINE_FRAME..=PROGRESSIVE_FRAME
                if !matches!(bytes.get(COMPONENT_COUNT_AT), Some(1 | 3)) =>
            {
                return None;
            }
            // It says how to read the colours.
            ADOBE => bare.extend_from_slice(bytes),
            JFIF if bytes.len() == PLAIN_JFIF_LEN => bare.extend_from_slice(bytes),
            0xe0..=0xef | COMMENT => {}
            _ => bare.extend_from_slice(bytes),
        }
    }
    Some(bare)
}
