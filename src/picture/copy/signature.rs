//! A few bytes that say which pictures are worth comparing with this one. They are stored.

use fast_image_resize::FilterType;
use image::RgbImage;

use crate::{
    document::Format,
    picture::{Picture, colour::luma, decode::upright, resize},
};

const GRID: u32 = 8;
const MAX_CELL_GAP: u8 = 5;

#[derive(Clone, Debug, PartialEq)]
pub struct Signature {
    size: (u32, u32),
    is_jpeg: bool,
    /// Tells apart pictures whose pixels would have to be equal, without opening either.
    checksum: u64,
    /// The mean brightness of each cell of a grid.
    cells: [u8; (GRID * GRID) as usize],
}

impl Signature {
    pub(in crate::picture) fn of(picture: &Picture, stored: &RgbImage) -> Self {
        let grid = resize(stored, (GRID, GRID), FilterType::Box);
        let grid = upright(grid, picture.orientation());
        let mut checksum = 0_u64;
        for word in stored.as_raw().as_chunks().0 {
            checksum = checksum
                .rotate_left(7)
                .wrapping_add(u64::from_le_bytes(*word));
        }
        Self {
            size: picture.size,
            is_jpeg: picture.document.format() == Format::Jpeg,
            checksum,
            cells: std::array::from_fn(|index| luma(grid.as_raw().as_chunks().0[index])),
        }
    }

    /// How far this picture is from `original`, if it could be a copy at all.
    pub fn distance_from(&self, original: &Self) -> Option<u32> {
        if self.size != original.size || !(self.is_jpeg || self.checksum == original.checksum) {
            return None;
        }
        let gaps = self
            .cells
            .iter()
            .zip(&original.cells)
            .map(|(a, b)| a.abs_diff(*b));
        gaps.map(|gap| (gap <= MAX_CELL_GAP).then_some(u32::from(gap)))
            .sum()
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        bytes.extend(self.size.0.to_le_bytes());
        bytes.extend(self.size.1.to_le_bytes());
        bytes.push(self.is_jpeg.into());
        bytes.extend(self.checksum.to_le_bytes());
        bytes.extend(self.cells);
        bytes
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let (width, bytes) = bytes.split_first_chunk()?;
        let (height, bytes) = bytes.split_first_chunk()?;
        let (is_jpeg, bytes) = bytes.split_first()?;
        let (checksum, cells) = bytes.split_first_chunk()?;
        Some(Self {
            size: (u32::from_le_bytes(*width), u32::from_le_bytes(*height)),
            is_jpeg: *is_jpeg != 0,
            checksum: u64::from_le_bytes(*checksum),
            cells: cells.try_into().ok()?,
        })
    }
}
