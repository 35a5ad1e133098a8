//! One strip or tile, without its compression.

use std::{borrow::Cow, io::Read};

use hayro_ccitt::{DecodeSettings, EncodingMode};
use zune_jpeg::{JpegDecoder, zune_core::bytestream::ZCursor};

use super::{codes::compression, directory::Directory};
use crate::{document::format::Format, error::Result};

/// Rows of packed samples.
pub(super) struct Rows {
    pub bytes: Vec<u8>,
    /// From the start of one to the next.
    pub stride: usize,
}

/// Gives at least `rows` rows.
pub(super) fn expand(stored: &[u8], page: &Directory, rows: usize) -> Result<Rows> {
    let stride =
        (page.chunk_size.0 as usize * page.samples_in_chunk() * page.bits as usize).div_ceil(8);
    let length = stride * rows;
    let stored: Cow<[u8]> = if page.has_reversed_bits && page.compression != compression::JPEG {
        stored.iter().map(|byte| byte.reverse_bits()).collect()
    } else {
        stored.into()
    };
    let bytes = match page.compression {
        compression::NONE => read_up_to(&stored[..], length),
        compression::MODIFIED_HUFFMAN | compression::GROUP_3_FAX | compression::GROUP_4_FAX => {
            fax(&stored, page, rows, stride)
        }
        compression::LZW => lzw(&stored, length),
        compression::OLD_JPEG => return Err(Format::Tiff.exotic("old-style JPEG compression")),
        compression::JPEG => return jpeg(&stored, page, rows, stride),
        compression::DEFLATE | compression::OLD_DEFLATE => {
            read_up_to(flate2::bufread::ZlibDecoder::new(&stored[..]), length)
        }
        compression::PACKBITS => packbits(&stored, length),
        compression::ZSTD => {
            zstd::Decoder::new(&stored[..]).map_or(Vec::new(), |it| read_up_to(it, length))
        }
        compression::JPEG_2000 => return Err(Format::Tiff.exotic("JPEG 2000 compression")),
        compression::LZMA => return Err(Format::Tiff.exotic("LZMA compression")),
        compression::WEBP => return Err(Format::Tiff.exotic("WebP compression")),
        other => return Err(Format::Tiff.exotic(format!("compression {other}"))),
    };
    Rows { bytes, stride }.with_at_least(rows, stride)
}

impl Rows {
    fn with_at_least(self, rows: usize, stride: usize) -> Result<Self> {
        if self.stride < stride || self.bytes.len() < self.stride * rows {
            return Err(Format::Tiff.damaged("some of its rows are missing"));
        }
        Ok(self)
    }
}

/// An error shows as bytes that are missing.
fn read_up_to(source: impl Read, length: usize) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(length);
    let _ = source.take(length as u64).read_to_end(&mut bytes);
    bytes
}

fn lzw(mut stored: &[u8], length: usize) -> Vec<u8> {
    let mut decoder = weezl::decode::Decoder::with_tiff_size_switch(weezl::BitOrder::Msb, 8);
    let mut bytes = vec![0; length];
    let mut filled = 0;
    while filled < length {
        let step = decoder.decode_bytes(stored, &mut bytes[filled..]);
        stored = &stored[step.consumed_in..];
        filled += step.consumed_out;
        if !matches!(step.status, Ok(weezl::LzwStatus::Ok)) {
            break;
        }
    }
    bytes.truncate(filled);
    bytes
}

fn packbits(mut stored: &[u8], length: usize) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(length);
    while bytes.len() < length
        && let [header, first, rest @ ..] = stored
    {
        stored = match header.cast_signed() {
            i8::MIN => &stored[1..],
            repeats @ ..0 => {
                bytes.resize(
                    bytes.len() + usize::from(repeats.unsigned_abs()) + 1,
                    *first,
                );
                rest
            }
            _ => {
                let (literal, rest) = rest.split_at(rest.len().min(usize::from(*header)));
                bytes.push(*first);
                bytes.extend_from_slice(literal);
                rest
            }
        };
    }
    bytes
}

fn fax(stored: &[u8], page: &Directory, rows: usize, stride: usize) -> Vec<u8> {
    let encoding = match page.compression {
        compression::GROUP_4_FAX => EncodingMode::Group4,
        compression::GROUP_3_FAX if page.is_2d_fax => EncodingMode::Group3_2D,
        _ => EncodingMode::Group3_1D,
    };
    let settings = DecodeSettings {
        columns: page.chunk_size.0,
        rows: rows as u32,
        end_of_block: false,
        end_of_line: page.compression == compression::GROUP_3_FAX,
        rows_are_byte_aligned: page.compression == compression::MODIFIED_HUFFMAN,
        encoding,
        strict: false,
        cancel: None,
    };
    let mut expanded = Rows {
        bytes: Vec::new(),
        stride,
    };
    // An error shows as rows that are missing.
    let _ = hayro_ccitt::decode(stored, &mut expanded, &settings);
    expanded.bytes
}

impl hayro_ccitt::Decoder for Rows {
    /// `changes` are where the row turns black, then white again, and so on.
    fn push_row(&mut self, changes: &[u32]) {
        let mut row = vec![0; self.stride];
        let width = self.stride as u32 * 8;
        for black in changes.chunks(2) {
            for x in black[0]..black.get(1).map_or(width, |&end| end.min(width)) {
                row[x as usize / 8] |= 0x80 >> (x % 8);
            }
        }
        self.bytes.append(&mut row);
    }
}

/// In the colours that it is stored in, since only the TIFF's tags say which those are.
fn jpeg(stored: &[u8], page: &Directory, rows: usize, stride: usize) -> Result<Rows> {
    // The shared tables are a JPEG of their own, whose end gives way to this one's start.
    let file = match (&page.jpeg_tables, stored.get(2..)) {
        (Some(tables), Some(rest)) => [&tables[..tables.len().saturating_sub(2)], rest].concat(),
        _ => stored.to_vec(),
    };
    let mut decoder = JpegDecoder::new(ZCursor::new(file));
    decoder
        .decode_headers()
        .map_err(|error| Format::Tiff.damaged(error))?;
    let colours = decoder.input_colorspace().expect("the headers are read");
    decoder.set_options(decoder.options().jpeg_set_out_colorspace(colours));
    let bytes = decoder
        .decode()
        .map_err(|error| Format::Tiff.damaged(error))?;
    let (width, _) = decoder.dimensions().expect("the headers are read");
    Rows {
        bytes,
        stride: width * colours.num_components(),
    }
    .with_at_least(rows, stride)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn packbits_gives_back_any_runs_and_literals() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let mut stored = Vec::new();
            let mut expected = Vec::new();
            for _ in 0..random.usize(..6) {
                let length = random.usize(2..=128);
                let literal: Vec<u8> = (0..length).map(|_| random.u8(..)).collect();
                stored.extend([128, (257 - length) as u8, literal[0], length as u8 - 1]);
                stored.extend(&literal);
                expected.extend(vec![literal[0]; length]);
                expected.extend(literal);
            }
            assert_eq!(packbits(&stored, expected.len()), expected);
            stored.truncate(random.usize(..=stored.len()));
            assert!(expected.starts_with(&packbits(&stored, expected.len())));
        }
    }
}
