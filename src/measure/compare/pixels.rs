//! Where the pixels of two pictures differ.

use std::ops::Range;

use image::RgbImage;

use super::align::Band;
use crate::{
    measure::Colour,
    picture::{Rect, luma, regions::for_each_group},
};

/// Changed pixels this close together are one region. JPEG's blocks are as wide.
const CELL_PX: u32 = 16;
/// What JPEG may do to the brightness of a pixel beside an edge, and to a cell's mean colour.
const PIXEL_NOISE: u8 = 56;
const MEAN_NOISE: u32 = 12;
const LEAST_EDGE: u8 = 40;

#[derive(Clone, Copy, Default)]
struct Cell {
    /// Around the pixels that differ at all, and those that differ by more than noise.
    differing: Option<Rect>,
    clearly: Option<Rect>,
    /// For each channel.
    gains: [i32; 3],
}

impl Cell {
    fn add(&mut self, pixel: Rect, old: [u8; 3], new: [u8; 3]) {
        self.differing = Some(self.differing.unwrap_or(pixel).union(pixel));
        if luma(old).abs_diff(luma(new)) > PIXEL_NOISE {
            self.clearly = Some(self.clearly.unwrap_or(pixel).union(pixel));
        }
        for (channel, gain) in self.gains.iter_mut().enumerate() {
            *gain += i32::from(new[channel]) - i32::from(old[channel]);
        }
    }

    fn changed(self, is_lossy: bool) -> Option<Rect> {
        let has_shifted = self
            .gains
            .iter()
            .any(|it| it.unsigned_abs() > MEAN_NOISE * CELL_PX * CELL_PX);
        if is_lossy && !has_shifted {
            self.clearly
        } else {
            self.differing
        }
    }
}

fn row(pixels: &RgbImage, y: u32) -> &[[u8; 3]] {
    let width = pixels.width() as usize;
    &pixels.as_chunks::<3>().0[y as usize * width..][..width]
}

/// All of them, if the rows that both pictures have are the same.
pub(super) fn differing_columns(old: &RgbImage, new: &RgbImage) -> Range<u32> {
    let mut span: Option<Range<usize>> = None;
    for y in (0..old.height().min(new.height())).filter(|&y| row(old, y) != row(new, y)) {
        let pairs = || row(old, y).iter().zip(row(new, y));
        let first = pairs().position(|(a, b)| a != b).unwrap_or(0);
        let last = pairs().rposition(|(a, b)| a != b).unwrap_or(0);
        let so_far = span.unwrap_or(first..last);
        span = Some(so_far.start.min(first)..so_far.end.max(last + 1));
    }
    span.map_or(0..old.width(), |span| span.start as u32..span.end as u32)
}

/// Counted from the top of the band.
pub(super) fn differing_areas(
    old: &RgbImage,
    new: &RgbImage,
    band: &Band,
    columns: Range<u32>,
    is_lossy: bool,
) -> Vec<Rect> {
    let across = old.width().div_ceil(CELL_PX) as usize;
    let mut cells = vec![Cell::default(); across * band.after.len().div_ceil(CELL_PX as usize)];
    for (y, (from, to)) in (0..).zip(band.before.clone().zip(band.after.clone())) {
        let old_row = row(old, from);
        let new_row = row(new, to);
        if old_row == new_row {
            continue;
        }
        let cells = &mut cells[(y / CELL_PX) as usize * across..];
        for (x, (&old, &new)) in (0..).zip(old_row.iter().zip(new_row)) {
            if old != new && columns.contains(&x) {
                cells[(x / CELL_PX) as usize].add(Rect::pixel(x, y), old, new);
            }
        }
    }
    let changed: Vec<Option<Rect>> = cells
        .into_iter()
        .map(|cell| cell.changed(is_lossy))
        .collect();
    let mut areas = Vec::new();
    let mask = changed.iter().map(Option::is_some).collect();
    for_each_group(mask, across, |_, group| {
        let parts = group.iter().filter_map(|&index| changed[index]);
        areas.extend(parts.reduce(Rect::union));
    });
    areas
}

/// A count of edges, from every third row.
pub(super) fn detail(pixels: &RgbImage, area: Rect) -> u64 {
    let rows = (area.y..area.bottom()).filter(|y| y % 3 == 0);
    let parts = rows.map(|y| &row(pixels, y)[area.x as usize..area.right() as usize]);
    let pairs = parts.flat_map(|part| part.windows(2));
    pairs
        .filter(|pair| Colour(pair[0]).distance(Colour(pair[1])) > LEAST_EDGE)
        .count() as u64
}
