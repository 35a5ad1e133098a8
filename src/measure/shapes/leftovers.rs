//! Finds pictures and icons in what is neither background nor text.

use image::RgbImage;

use super::regions::Region;
use crate::{
    measure::{Colour, Icon, Kind, Shape},
    picture::{Rect, regions::for_each_group},
};

const CELL_PX: u32 = 8;
const MIN_PICTURE_PX: u32 = 32;
const ICON_PX: std::ops::RangeInclusive<u32> = 8..=128;
/// The parts of one icon lie no further apart.
const ICON_CELL_PX: u32 = 3;
const LEAST_ICON_CONTRAST: u8 = 32;

/// Which pixels nothing has explained yet.
pub(super) struct Leftovers<'a> {
    pixels: &'a RgbImage,
    mask: Vec<bool>,
}

/// How many unexplained pixels each cell of a grid has, row by row.
struct CellCounts {
    columns: usize,
    counts: Vec<u32>,
}

impl<'a> Leftovers<'a> {
    pub fn new(pixels: &'a RgbImage) -> Self {
        Self {
            pixels,
            mask: vec![true; pixels.len() / 3],
        }
    }

    fn row(&mut self, y: u32, start: u32, end: u32) -> &mut [bool] {
        let offset = y as usize * self.pixels.width() as usize;
        &mut self.mask[offset + start as usize..offset + end as usize]
    }

    pub fn explain_region(&mut self, region: &Region) {
        for run in &region.runs {
            self.row(run.y, run.start, run.end).fill(false);
        }
    }

    pub fn explain(&mut self, area: Rect) {
        let area = area.within(self.pixels.dimensions());
        if !area.is_empty() {
            for y in area.y..area.bottom() {
                self.row(y, area.x, area.right()).fill(false);
            }
        }
    }

    /// Its border, and the blended pixels of its corners.
    pub fn explain_outline(&mut self, shape: &Shape) {
        let area = shape.area;
        let side = shape.border_width + 2;
        let corner = shape.radius + side;
        let outer = area.padded(3, 3);
        for (across, down) in [
            (outer.width, side + 3),
            (side + 3, outer.height),
            (corner, corner),
        ] {
            for x in [outer.x, outer.right().saturating_sub(across)] {
                for y in [outer.y, outer.bottom().saturating_sub(down)] {
                    self.explain([x, y, across, down].into());
                }
            }
        }
    }

    fn share_of(&mut self, area: Rect) -> f32 {
        let rows = (area.y..area.bottom()).map(|y| {
            self.row(y, area.x, area.right())
                .iter()
                .filter(|&&it| it)
                .count()
        });
        rows.sum::<usize>() as f32 / area.size() as f32
    }

    /// Solid patches: lines and letters leave gaps, and so do not count.
    pub fn pictures(&mut self) -> Vec<Shape> {
        let CellCounts { columns, counts } = self.counts_by_cell(CELL_PX);
        let solid = counts
            .iter()
            .map(|&count| count >= CELL_PX * CELL_PX * 7 / 8)
            .collect();
        let mut patches = Vec::new();
        for_each_group(solid, columns, |bounds, cells| {
            let area = in_pixels(bounds, CELL_PX);
            if cells.len() as u64 * 3 >= bounds.size()
                && area.width.min(area.height) + 2 * CELL_PX > MIN_PICTURE_PX
            {
                patches.push(area.within(self.pixels.dimensions()));
            }
        });
        let mut areas: Vec<Rect> = Vec::new();
        for patch in patches {
            let mut area = self.grown(patch);
            while let Some(index) = areas.iter().position(|other| other.overlaps(area)) {
                area = area.union(areas.swap_remove(index));
            }
            areas.push(area);
        }
        areas.retain(|area| area.width.min(area.height) >= MIN_PICTURE_PX);
        areas
            .into_iter()
            .map(|area| Shape::new(Kind::Picture, area, self.average(area)))
            .collect()
    }

    /// From whole cells out to the pixel.
    fn grown(&mut self, cells: Rect) -> Rect {
        // A cell counts as solid with one row missing.
        let mut area = Rect::between(
            cells.x + 1,
            cells.y + 1,
            cells.right() - 1,
            cells.bottom() - 1,
        );
        let whole = Rect::whole(self.pixels.dimensions());
        for _ in 0..2 * CELL_PX {
            let outer = area.padded(1, 1).intersection(whole);
            let strips = [
                Rect::between(outer.x, area.y, area.x, area.bottom()),
                Rect::between(area.right(), area.y, outer.right(), area.bottom()),
                Rect::between(area.x, outer.y, area.right(), area.y),
                Rect::between(area.x, area.bottom(), area.right(), outer.bottom()),
            ];
            for strip in strips {
                if !strip.is_empty() && self.share_of(strip) > 0.25 {
                    area = area.union(strip);
                }
            }
        }
        area
    }

    fn average(&self, area: Rect) -> Colour {
        const STEPS: u32 = 16;
        let mut sums = [0; 3];
        for step in 0..STEPS * STEPS {
            let x = area.x + area.width * (step % STEPS) / STEPS;
            let y = area.y + area.height * (step / STEPS) / STEPS;
            (0..3).for_each(|channel| sums[channel] += u32::from(self.pixels[(x, y)][channel]));
        }
        Colour(sums.map(|sum| (sum / (STEPS * STEPS)) as u8))
    }

    pub fn icons(&mut self) -> Vec<Icon> {
        let CellCounts { columns, counts } = self.counts_by_cell(ICON_CELL_PX);
        let mut areas = Vec::new();
        let inked = counts.iter().map(|&count| count > 0).collect();
        for_each_group(inked, columns, |bounds, _| {
            let area = in_pixels(bounds, ICON_CELL_PX);
            if ICON_PX.contains(&area.width) && ICON_PX.contains(&area.height) {
                areas.push(area.within(self.pixels.dimensions()));
            }
        });
        areas
            .into_iter()
            .filter_map(|area| self.icon_in(area))
            .collect()
    }

    fn icon_in(&self, rough: Rect) -> Option<Icon> {
        let behind = Colour::at(
            self.pixels,
            rough.x.saturating_sub(1),
            rough.y.saturating_sub(1),
        );
        let points = rough
            .points()
            .map(|(x, y)| (Rect::pixel(x, y), Colour::at(self.pixels, x, y)));
        let inked: Vec<_> = points
            .filter(|(_, it)| it.distance(behind) >= LEAST_ICON_CONTRAST)
            .collect();
        let area = inked.iter().map(|(pixel, _)| *pixel).reduce(Rect::union)?;
        let (color, _) = Colour::commonest(
            inked
                .iter()
                .map(|(_, it)| (*it, it.distance(behind).into())),
        )?;
        let is_squarish = area.width.max(area.height) <= area.width.min(area.height) * 3;
        (is_squarish && area.width.max(area.height) >= *ICON_PX.start())
            .then_some(Icon { area, color })
    }

    fn counts_by_cell(&self, cell: u32) -> CellCounts {
        let (width, height) = self.pixels.dimensions();
        let columns = width.div_ceil(cell) as usize;
        let mut counts = vec![0; columns * height.div_ceil(cell) as usize];
        for (y, row) in self.mask.chunks(width as usize).enumerate() {
            let cells = &mut counts[y / cell as usize * columns..][..columns];
            // Most of a screenshot is explained, and is passed over in long strides.
            for (stride, part) in row
                .chunks(64)
                .enumerate()
                .filter(|(_, part)| **part != [false; 64])
            {
                for (x, &is_left) in (stride as u32 * 64..).zip(part) {
                    cells[(x / cell) as usize] += u32::from(is_left);
                }
            }
        }
        CellCounts { columns, counts }
    }
}

fn in_pixels(cells: Rect, cell_px: u32) -> Rect {
    cells.rescaled((1, 1), (cell_px, cell_px))
}
