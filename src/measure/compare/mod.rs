//! What changed between two pictures of one width.

mod align;
mod changes;

use std::ops::Range;

use align::Band;
use image::RgbImage;

use super::{Canvas, Colour, Layout};
use crate::{
    picture::{Rect, regions::for_each_group},
    text::count,
};

/// Changed pixels this close together are one region.
const CELL_PX: u32 = 12;
/// What JPEG may do to a pixel beside an edge.
const LOSSY_NOISE: u8 = 40;
const MAX_LISTED: usize = 20;
/// Enough for the whole of a line whose lower half changed.
const READING_MARGIN_PX: u32 = 48;

pub struct Difference {
    pub before: Canvas,
    pub after: Canvas,
    /// From the top, in the pixels of the originals.
    regions: Vec<Region>,
    /// Most of what there is to see is in both.
    pub is_same_screen: bool,
}

#[derive(Clone, Copy)]
struct Region {
    before: Rect,
    after: Rect,
    /// Only empty space grew or shrank.
    is_blank: bool,
}

pub struct Changes {
    pub text: String,
    /// None was left out for length.
    pub is_complete: bool,
}

impl Region {
    /// Rows were put in or taken out here.
    fn is_gap(&self) -> bool {
        self.before.height != self.after.height
    }

    fn shown(&self) -> Rect {
        if self.after.is_empty() {
            self.before
        } else {
            self.after
        }
    }
}

impl Difference {
    pub fn between(before: Canvas, after: Canvas) -> Self {
        let noise = if before.is_lossy || after.is_lossy {
            LOSSY_NOISE
        } else {
            0
        };
        let (old, new) = (&before.pixels, &after.pixels);
        let columns = differing_columns(old, new, noise);
        let mut regions = Vec::new();
        for band in align::bands(old, new, columns.clone()) {
            if band.is_gap() {
                let across = |rows: Range<u32>| {
                    Rect::between(columns.start, rows.start, columns.end, rows.end)
                };
                regions.push(Region {
                    before: across(band.before),
                    after: across(band.after),
                    is_blank: band.is_blank,
                });
            } else {
                regions.extend(differing_regions(old, new, &band, columns.clone(), noise));
            }
        }
        let changed: u64 = regions
            .iter()
            .map(|it| detail(old, it.before) + detail(new, it.after))
            .sum();
        let whole = [old, new].map(|pixels| detail(pixels, Rect::whole(pixels.dimensions())));
        for region in &mut regions {
            region.before = region.before.in_whole_of(Some(before.area));
            region.after = region.after.in_whole_of(Some(after.area));
        }
        Self {
            is_same_screen: changed * 2 < whole[0] + whole[1],
            before,
            after,
            regions,
        }
    }

    /// The part of each picture that has to be read in order to say what changed.
    pub fn worth_reading(&self) -> Option<[Rect; 2]> {
        let span = |canvas: &Canvas, side: fn(&Region) -> Rect| {
            let around = self.regions.iter().map(side).reduce(Rect::union)?;
            Some(
                around
                    .padded(canvas.area.width, READING_MARGIN_PX)
                    .intersection(canvas.area),
            )
        };
        Some([
            span(&self.before, |it| it.before)?,
            span(&self.after, |it| it.after)?,
        ])
    }

    /// For when there is nothing to read.
    pub fn sameness(&self) -> &'static str {
        if self.before.is_lossy || self.after.is_lossy {
            "Compared locally: the two pictures differ by no more than compression would make them."
        } else {
            "Compared locally: the two pictures are identical, pixel for pixel."
        }
    }

    pub fn describe(&self, before: &Layout, after: &Layout) -> Changes {
        let regions = changes::without_consequences(self);
        let mut listed: Vec<String> = regions
            .iter()
            .take(MAX_LISTED)
            .map(|it| it.shown().to_string())
            .collect();
        if let Some(rest) = regions
            .iter()
            .skip(MAX_LISTED)
            .map(Region::shown)
            .reduce(Rect::union)
        {
            listed.push(format!("the others within {rest}"));
        }
        let how_many = count(regions.len(), "region");
        let mut lines = vec![format!(
            "Compared locally: the pixels differ in {how_many} (x,y,width,height): {}.",
            listed.join("; ")
        )];

        let changes = changes::list(self, before, after);
        lines.extend(
            changes
                .iter()
                .take(MAX_LISTED)
                .map(|change| format!("- {change}")),
        );
        if let Some(more @ 1..) = changes.len().checked_sub(MAX_LISTED) {
            lines.push(format!("- And {more} more; compare a crop to see them."));
        }
        Changes {
            text: lines.join("\n"),
            is_complete: changes.len() <= MAX_LISTED,
        }
    }
}

fn row(pixels: &RgbImage, y: u32) -> &[[u8; 3]] {
    let width = pixels.width() as usize;
    &pixels.as_chunks::<3>().0[y as usize * width..][..width]
}

fn differs(noise: u8) -> impl Fn((&[u8; 3], &[u8; 3])) -> bool + Copy {
    move |(old, new)| Colour(*old).distance(Colour(*new)) > noise
}

/// All of them, if the rows that both pictures have are the same.
fn differing_columns(old: &RgbImage, new: &RgbImage, noise: u8) -> Range<u32> {
    let mut span: Option<Range<usize>> = None;
    for y in (0..old.height().min(new.height())).filter(|&y| row(old, y) != row(new, y)) {
        let pairs = || row(old, y).iter().zip(row(new, y));
        if let (Some(first), Some(last)) = (
            pairs().position(differs(noise)),
            pairs().rposition(differs(noise)),
        ) {
            let so_far = span.unwrap_or(first..last);
            span = Some(so_far.start.min(first)..so_far.end.max(last + 1));
        }
    }
    span.map_or(0..old.width(), |span| span.start as u32..span.end as u32)
}

fn differing_regions(
    old: &RgbImage,
    new: &RgbImage,
    band: &Band,
    columns: Range<u32>,
    noise: u8,
) -> Vec<Region> {
    let across = old.width().div_ceil(CELL_PX) as usize;
    let mut cells: Vec<Option<Rect>> =
        vec![None; across * band.after.len().div_ceil(CELL_PX as usize)];
    for (y, (from, to)) in (0..).zip(band.before.clone().zip(band.after.clone())) {
        let (old_row, new_row) = (row(old, from), row(new, to));
        if old_row == new_row {
            continue;
        }
        for x in columns
            .clone()
            .filter(|&x| differs(noise)((&old_row[x as usize], &new_row[x as usize])))
        {
            let cell = &mut cells[(y / CELL_PX) as usize * across + (x / CELL_PX) as usize];
            *cell = Some(cell.unwrap_or(Rect::pixel(x, y)).union(Rect::pixel(x, y)));
        }
    }
    let mut regions = Vec::new();
    for_each_group(
        cells.iter().map(Option::is_some).collect(),
        across,
        |_, group| {
            let area = group
                .iter()
                .filter_map(|&index| cells[index])
                .reduce(Rect::union);
            regions.extend(area.map(|area| Region {
                before: Rect {
                    y: area.y + band.before.start,
                    ..area
                },
                after: Rect {
                    y: area.y + band.after.start,
                    ..area
                },
                is_blank: false,
            }));
        },
    );
    regions
}

/// A count of edges, from every third row.
fn detail(pixels: &RgbImage, area: Rect) -> u64 {
    let rows = (area.y..area.bottom()).filter(|y| y % 3 == 0);
    let parts = rows.map(|y| &row(pixels, y)[area.x as usize..area.right() as usize]);
    let edges = parts
        .flat_map(|part| part.windows(2))
        .filter(|pair| differs(LOSSY_NOISE)((&pair[0], &pair[1])));
    edges.count() as u64
}
