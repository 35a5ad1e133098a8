//! What a TIFF's tags say of one page.

use std::io::Cursor;

use image::metadata::Orientation;
use tiff::{
    TiffError, TiffResult,
    decoder::{Decoder, IfdDecoder},
    tags::{ByteOrder, Tag},
};

use super::codes::{compression, photometric, predictor, sample_format};
use crate::{
    document::format::Format,
    error::{Failure, Result},
};

const MAX_PAGES: usize = 20_000;
const T4_OPTIONS: Tag = Tag::Unknown(292);
const SUB_DIRECTORIES: Tag = Tag::Unknown(330);
const DNG_VERSION: Tag = Tag::Unknown(50706);
/// After the header of a CR2.
const CANON_RAW: &[u8] = b"CR\x02";

#[derive(Debug)]
pub(super) struct Directory {
    pub size: (u32, u32),
    pub orientation: Orientation,
    pub is_big_endian: bool,
    /// Of a strip or a tile.
    pub chunk_size: (u32, u32),
    pub chunk_offsets: Vec<u64>,
    pub chunk_lengths: Vec<u64>,
    /// Each sample has chunks of its own.
    pub is_planar: bool,
    /// Each byte starts with its lowest bit, as fax machines send them.
    pub has_reversed_bits: bool,
    pub compression: u32,
    pub predictor: u32,
    /// A Group 3 fax whose rows are coded by the one above.
    pub is_2d_fax: bool,
    pub jpeg_tables: Option<Vec<u8>>,
    pub photometric: u32,
    pub samples: u32,
    pub bits: u32,
    pub sample_format: u32,
    pub extra_samples: Vec<u16>,
    pub palette: Vec<u16>,
    pub is_subsampled: bool,
    pub icc_profile: Option<Vec<u8>>,
}

/// Without the smaller copies that scanners and cameras add.
pub(super) fn pages_of(file: &[u8]) -> Result<Vec<Directory>> {
    let mut decoder = Decoder::new(Cursor::new(file)).map_err(refused)?;
    let is_big_endian = decoder.byte_order() == ByteOrder::BigEndian;
    let mut visited = Vec::new();
    let mut pages = Vec::new();
    let mut smaller_copy = None;
    let mut next = decoder.ifd_pointer();
    while let Some(pointer) = next.filter(|it| !visited.contains(it) && visited.len() < MAX_PAGES) {
        visited.push(pointer);
        let entries = decoder.read_directory(pointer).map_err(refused)?;
        next = entries.next();
        let mut tags = Tags(decoder.read_directory_tags(&entries));
        let is_reduced = tags.number(Tag::NewSubfileType, 0).map_err(refused)? & 1 == 1;
        // A camera puts a preview first, and its raw data in a directory below that.
        let is_preview = pages.is_empty() && is_reduced && tags.has(SUB_DIRECTORIES);
        if is_preview || tags.has(DNG_VERSION) || file.get(8..11) == Some(CANON_RAW) {
            return Err(Format::Tiff.exotic("a camera's raw data"));
        }
        if !is_reduced {
            pages.push(Directory::read(&mut tags, is_big_endian).map_err(refused)?);
        } else if smaller_copy.is_none() {
            smaller_copy = Directory::read(&mut tags, is_big_endian).ok();
        }
    }
    if pages.is_empty() {
        pages.push(smaller_copy.ok_or_else(|| Format::Tiff.damaged("it has no pages"))?);
    }
    Ok(pages)
}

fn refused(error: TiffError) -> Failure {
    match error {
        TiffError::UnsupportedError(feature) => Format::Tiff.exotic(feature),
        error => Format::Tiff.damaged(error),
    }
}

struct Tags<'a>(IfdDecoder<'a>);

impl Tags<'_> {
    fn has(&self, tag: Tag) -> bool {
        self.0.find_entry(tag).is_some()
    }

    fn list<T: TryFrom<u64>>(&mut self, tag: Tag) -> TiffResult<Vec<T>> {
        Ok(self.0.find_tag_unsigned_vec(tag)?.unwrap_or_default())
    }

    /// The first, where there is one for each sample.
    fn number(&mut self, tag: Tag, default: u32) -> TiffResult<u32> {
        Ok(self.list(tag)?.first().copied().unwrap_or(default))
    }

    fn bytes(&mut self, tag: Tag) -> Option<Vec<u8>> {
        self.0.get_tag_u8_vec(tag).ok()
    }
}

impl Directory {
    fn read(tags: &mut Tags, is_big_endian: bool) -> TiffResult<Self> {
        let size = (
            tags.number(Tag::ImageWidth, 0)?,
            tags.number(Tag::ImageLength, 0)?,
        );
        let (chunk_size, offsets, lengths) = match tags.number(Tag::TileWidth, 0)? {
            0 => {
                let rows = tags.number(Tag::RowsPerStrip, u32::MAX)?.min(size.1);
                ((size.0, rows), Tag::StripOffsets, Tag::StripByteCounts)
            }
            width => (
                (width, tags.number(Tag::TileLength, 0)?),
                Tag::TileOffsets,
                Tag::TileByteCounts,
            ),
        };
        let orientation = Orientation::from_exif(tags.number(Tag::Orientation, 1)? as u8);
        Ok(Self {
            size,
            orientation: orientation.unwrap_or(Orientation::NoTransforms),
            is_big_endian,
            chunk_size,
            chunk_offsets: tags.list(offsets)?,
            chunk_lengths: tags.list(lengths)?,
            is_planar: tags.number(Tag::PlanarConfiguration, 1)? == 2,
            has_reversed_bits: tags.number(Tag::FillOrder, 1)? == 2,
            compression: tags.number(Tag::Compression, compression::NONE)?,
            predictor: tags.number(Tag::Predictor, predictor::NONE)?,
            is_2d_fax: tags.number(T4_OPTIONS, 0)? & 1 == 1,
            jpeg_tables: tags.bytes(Tag::JPEGTables),
            photometric: tags.number(Tag::PhotometricInterpretation, photometric::WHITE_IS_ZERO)?,
            samples: tags.number(Tag::SamplesPerPixel, 1)?,
            bits: tags.number(Tag::BitsPerSample, 1)?,
            sample_format: tags.number(Tag::SampleFormat, sample_format::UNSIGNED)?,
            extra_samples: tags.list(Tag::ExtraSamples)?,
            palette: tags.list(Tag::ColorMap)?,
            is_subsampled: tags.list::<u16>(Tag::ChromaSubsampling)? != [1, 1],
            icc_profile: tags.bytes(Tag::IccProfile),
        })
    }

    /// How many samples each pixel of a chunk has.
    pub fn samples_in_chunk(&self) -> usize {
        if self.is_planar {
            1
        } else {
            self.samples as usize
        }
    }
}
