//! Whether one picture is a recompressed or shrunken copy of another.
//!
//! A [`Signature`] only nominates. [`is_copy`] decides from the pixels, and says no when in doubt.

use std::sync::Arc;

use fast_image_resize::FilterType;
use image::RgbImage;

use super::{
    Picture, View,
    decode::{luma, upright},
    resize,
    workers::with_memory,
};

const GRID: u32 = 8;
/// Below this scale a changed character can vanish altogether.
const MIN_SCALE: f64 = 0.45;

/// The size, and the mean brightness of an 8x8 grid.
#[derive(Clone, Debug, PartialEq)]
pub struct Signature {
    size: (u32, u32),
    is_lossy: bool,
    /// Tells apart lossless pictures of one size without opening either.
    checksum: u64,
    cells: [u8; (GRID * GRID) as usize],
}

impl Signature {
    pub(super) fn of(picture: &Picture, stored: &RgbImage) -> Self {
        let grid = upright(
            resize(stored, (GRID, GRID), FilterType::Box),
            picture.orientation,
        );
        let mix =
            |sum: u64, word: &[u8; 8]| sum.rotate_left(7).wrapping_add(u64::from_le_bytes(*word));
        Self {
            size: picture.size,
            is_lossy: picture.is_lossy(),
            checksum: stored.as_raw().as_chunks().0.iter().fold(0, mix),
            cells: std::array::from_fn(|index| luma(grid.as_raw().as_chunks().0[index])),
        }
    }

    /// How far this picture is from `original`, if it could be a copy at all.
    pub fn distance_from(&self, original: &Self) -> Option<u32> {
        let must_be_exact = self.size == original.size && !self.is_lossy;
        if !could_be_verified(original.size, self.size, self.is_lossy)
            || (must_be_exact && self.checksum != original.checksum)
        {
            return None;
        }
        let gaps = || {
            self.cells
                .iter()
                .zip(&original.cells)
                .map(|(a, b)| a.abs_diff(*b))
        };
        (gaps().max()? <= 5).then(|| gaps().map(u32::from).sum())
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let (width, height) = (self.size.0.to_le_bytes(), self.size.1.to_le_bytes());
        [
            &width[..],
            &height,
            &[u8::from(self.is_lossy)],
            &self.checksum.to_le_bytes(),
            &self.cells,
        ]
        .concat()
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let (width, bytes) = bytes.split_first_chunk()?;
        let (height, bytes) = bytes.split_first_chunk()?;
        let (is_lossy, bytes) = bytes.split_first()?;
        let (checksum, cells) = bytes.split_first_chunk()?;
        Some(Self {
            size: (u32::from_le_bytes(*width), u32::from_le_bytes(*height)),
            is_lossy: *is_lossy != 0,
            checksum: u64::from_le_bytes(*checksum),
            cells: cells.try_into().ok()?,
        })
    }
}

/// The scale from `original` to `copy`, if it is a proportional reduction or none.
fn scale_between(original: (u32, u32), copy: (u32, u32)) -> Option<f64> {
    let (across, down) = (
        f64::from(copy.0) / f64::from(original.0),
        f64::from(copy.1) / f64::from(original.1),
    );
    let rounding = 1.0 / f64::from(original.0) + 1.0 / f64::from(original.1);
    (across <= 1.0 && down <= 1.0 && (across - down).abs() <= rounding).then_some(across)
}

/// Whether `copy` shows what `original` does, down to single characters and colours.
pub async fn is_copy(original: &Arc<Picture>, copy: &Arc<Picture>) -> bool {
    let (was_lossy, is_lossy) = (original.is_lossy(), copy.is_lossy());
    if !could_be_verified(original.size, copy.size, is_lossy) {
        return false;
    }
    compare(original, copy, move |original, copy| {
        if original.dimensions() == copy.dimensions() {
            let keeps_its_colours = || !was_lossy || agree(original, copy, &AFTER_RECOMPRESSION);
            return if is_lossy {
                agree(original, copy, &AFTER_COMPRESSION) && keeps_its_colours()
            } else {
                original == copy
            };
        }
        // Reproducing the copy's own filter allows a tolerance too tight to hide a character.
        [
            FilterType::Lanczos3,
            FilterType::CatmullRom,
            FilterType::Bilinear,
            FilterType::Box,
            FilterType::Mitchell,
        ]
        .into_iter()
        .any(|filter| {
            agree(
                &resize(original, copy.dimensions(), filter),
                copy,
                &AFTER_SCALING,
            )
        })
    })
    .await
}

/// Shrinking and lossy compression together can drown a changed character in their noise.
fn could_be_verified(original: (u32, u32), copy: (u32, u32), is_lossy: bool) -> bool {
    original == copy
        || (!is_lossy && scale_between(original, copy).is_some_and(|scale| scale >= MIN_SCALE))
}

/// Whether `copy` looks like `original` at any scale: enough to tell that Pi made it from that file a moment ago.
pub async fn is_rendition(original: &Arc<Picture>, copy: &Arc<Picture>) -> bool {
    let looks_alike = |original: &RgbImage, copy: &RgbImage| {
        let size = (copy.width().div_ceil(8), copy.height().div_ceil(8));
        let [original, copy] =
            [original, copy].map(|pixels| resize(pixels, size, FilterType::Bilinear));
        original
            .iter()
            .zip(copy.iter())
            .all(|(a, b)| a.abs_diff(*b) <= 24)
    };
    scale_between(original.size, copy.size).is_some() && compare(original, copy, looks_alike).await
}

async fn compare(
    original: &Arc<Picture>,
    copy: &Arc<Picture>,
    test: impl FnOnce(&RgbImage, &RgbImage) -> bool + Send + 'static,
) -> bool {
    let [original, copy] = [original, copy].map(|picture| View::new(picture.clone(), 0));
    let memory = original.memory_needed() + copy.memory_needed();
    with_memory(memory, move || {
        Ok(test(&original.decode()?, &copy.decode()?))
    })
    .await
    .unwrap_or(false)
}

/// The largest mean difference allowed in any square window of one channel. `mean` holds beside
/// strong edges; with less contrast nearby there is less noise, and the allowance falls to `FLAT_MEAN`.
struct Tolerance {
    channel: fn([u8; 3]) -> i32,
    window_px: usize,
    mean: i32,
    /// Whether no spot may stand out from the rest, even within `mean`.
    must_be_even: bool,
}

fn brightness(pixel: [u8; 3]) -> i32 {
    luma(pixel).into()
}

fn redness(pixel: [u8; 3]) -> i32 {
    i32::from(pixel[0]) - brightness(pixel)
}

fn blueness(pixel: [u8; 3]) -> i32 {
    i32::from(pixel[2]) - brightness(pixel)
}

/// Compression noise is strong in single pixels but cancels out over a few; a changed glyph does not.
const AFTER_COMPRESSION: [Tolerance; 7] = [
    Tolerance {
        channel: brightness,
        window_px: 2,
        mean: 30,
        must_be_even: true,
    },
    Tolerance {
        channel: brightness,
        window_px: 3,
        mean: 20,
        must_be_even: true,
    },
    Tolerance {
        channel: brightness,
        window_px: 8,
        mean: 10,
        must_be_even: false,
    },
    Tolerance {
        channel: redness,
        window_px: 8,
        mean: 30,
        must_be_even: false,
    },
    Tolerance {
        channel: blueness,
        window_px: 8,
        mean: 30,
        must_be_even: false,
    },
    Tolerance {
        channel: redness,
        window_px: 24,
        mean: 10,
        must_be_even: false,
    },
    Tolerance {
        channel: blueness,
        window_px: 24,
        mean: 11,
        must_be_even: false,
    },
];

/// A lossy original has lost its fine colour already, so compressing it again moves little.
const AFTER_RECOMPRESSION: [Tolerance; 2] = [
    Tolerance {
        channel: redness,
        window_px: 8,
        mean: 12,
        must_be_even: false,
    },
    Tolerance {
        channel: blueness,
        window_px: 8,
        mean: 12,
        must_be_even: false,
    },
];

const AFTER_SCALING: [Tolerance; 3] = [
    Tolerance {
        channel: brightness,
        window_px: 1,
        mean: 18,
        must_be_even: false,
    },
    Tolerance {
        channel: redness,
        window_px: 2,
        mean: 8,
        must_be_even: false,
    },
    Tolerance {
        channel: blueness,
        window_px: 2,
        mean: 8,
        must_be_even: false,
    },
];
const BLOCKS_OF_ONE_EDIT: usize = 6;
const FLAT_MEAN: i32 = 2;
const STRONG_CONTRAST: i32 = 110;
/// JPEG spreads an edge's noise over its block.
const BLOCK_PX: usize = 16;

fn agree(first: &RgbImage, second: &RgbImage, tolerances: &[Tolerance]) -> bool {
    let contrast = contrast_by_block(first);
    tolerances
        .iter()
        .all(|tolerance| stays_within(first, second, tolerance, &contrast))
}

/// For each block, the widest range of any one colour in it or in the blocks around it.
fn contrast_by_block(pixels: &RgbImage) -> Vec<i32> {
    let blocks = |side: u32| (side as usize).div_ceil(BLOCK_PX);
    let mut ranges =
        vec![vec![([u8::MAX; 3], [0; 3]); blocks(pixels.width())]; blocks(pixels.height())];
    for (x, y, pixel) in pixels.enumerate_pixels() {
        let (low, high) = &mut ranges[y as usize / BLOCK_PX][x as usize / BLOCK_PX];
        (0..3).for_each(|colour| {
            (low[colour], high[colour]) = (
                low[colour].min(pixel[colour]),
                high[colour].max(pixel[colour]),
            )
        });
    }
    let around = |row: usize, column: usize| {
        let near = ranges
            .iter()
            .take(row + 2)
            .skip(row.saturating_sub(2))
            .flat_map(|it| &it[column.saturating_sub(2)..it.len().min(column + 2)]);
        near.flat_map(|(low, high)| [0, 1, 2].map(|colour| i32::from(high[colour] - low[colour])))
            .max()
            .unwrap_or(0)
    };
    (0..ranges.len())
        .flat_map(|row| (0..ranges[row].len()).map(move |column| around(row, column)))
        .collect()
}

fn stays_within(
    first: &RgbImage,
    second: &RgbImage,
    tolerance: &Tolerance,
    contrast: &[i32],
) -> bool {
    let area = (tolerance.window_px * tolerance.window_px) as i32;
    let limit = |contrast: i32| {
        FLAT_MEAN * area
            + (tolerance.mean - FLAT_MEAN) * area * contrast.min(STRONG_CONTRAST) / STRONG_CONTRAST
    };
    let mut worst = worst_by_block(first, second, tolerance);
    if worst
        .iter()
        .zip(contrast)
        .any(|(&gap, &contrast)| gap > limit(contrast))
    {
        return false;
    }
    // Noise is everywhere, but an edit is in one place. In very small print, only that tells them apart.
    worst.sort_unstable_by(|a, b| b.cmp(a));
    !tolerance.must_be_even || worst[0] <= worst.get(BLOCKS_OF_ONE_EDIT).unwrap_or(&0) * 2
}

/// For each block, the largest summed difference of any window that ends in it.
fn worst_by_block(first: &RgbImage, second: &RgbImage, tolerance: &Tolerance) -> Vec<i32> {
    let (width, height, window) = (
        first.width() as usize,
        first.height() as usize,
        tolerance.window_px,
    );
    let (first, second) = (
        first.as_raw().as_chunks::<3>().0,
        second.as_raw().as_chunks::<3>().0,
    );
    let gap = |at: usize| (tolerance.channel)(first[at]) - (tolerance.channel)(second[at]);
    let blocks_across = width.div_ceil(BLOCK_PX);
    let mut worst = vec![0; blocks_across * height.div_ceil(BLOCK_PX)];
    // Each column's sum over the last `window` rows.
    let mut columns = vec![0; width];
    for y in 0..height {
        let mut sum: i32 = 0;
        for x in 0..width {
            columns[x] += gap(y * width + x)
                - y.checked_sub(window)
                    .map_or(0, |gone| gap(gone * width + x));
            sum += columns[x] - x.checked_sub(window).map_or(0, |gone| columns[gone]);
            let block = &mut worst[y / BLOCK_PX * blocks_across + x / BLOCK_PX];
            *block = sum.abs().max(*block);
        }
    }
    worst
}
