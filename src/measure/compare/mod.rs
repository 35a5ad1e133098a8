//! What changed between two pictures of one width.

mod align;
mod changes;
mod pixels;
mod thing;

use std::ops::Range;

use pixels::{detail, differing_areas, differing_columns};

use super::{Canvas, Layout};
use crate::{
    picture::Rect,
    text::{count, one_line},
};

/// A longer change is cut, and the two texts follow.
const MAX_CHANGE_CHARS: usize = 1000;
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

    /// In rows; negative if it shrank.
    fn growth(&self) -> i64 {
        i64::from(self.after.height) - i64::from(self.before.height)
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
        let is_lossy = before.is_lossy || after.is_lossy;
        let old = &before.pixels;
        let new = &after.pixels;
        let columns = if is_lossy {
            0..old.width()
        } else {
            differing_columns(old, new)
        };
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
                let areas = differing_areas(old, new, &band, columns.clone(), is_lossy);
                regions.extend(areas.into_iter().map(|area| Region {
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
        let before = span_to_read(&self.before, self.regions.iter().map(|it| it.before))?;
        let after = span_to_read(&self.after, self.regions.iter().map(|it| it.after))?;
        Some([before, after])
    }

    fn is_lossy(&self) -> bool {
        self.before.is_lossy || self.after.is_lossy
    }

    /// For when there is nothing to read.
    pub fn sameness(&self) -> &'static str {
        if self.is_lossy() {
            "Compared locally: the two pictures differ by no more than compression would make them."
        } else {
            "Compared locally: the two pictures are identical, pixel for pixel."
        }
    }

    pub fn describe(&self, before: &Layout, after: &Layout) -> Changes {
        let regions = changes::without_consequences(self);
        let summary = summary_of(&regions);

        // Pairing up the things of two unrelated screens would only mislead.
        if !self.is_same_screen && before.texts.len() + after.texts.len() > MAX_LISTED {
            return Changes {
                text: summary,
                is_complete: false,
            };
        }
        let changes = changes::list(self, regions, before, after);
        let mut lines = vec![summary];
        let shown = changes.iter().take(MAX_LISTED);
        lines.extend(shown.map(|change| format!("- {}", one_line(change, MAX_CHANGE_CHARS))));
        if let Some(more @ 1..) = changes.len().checked_sub(MAX_LISTED) {
            lines.push(format!("- And {more} more; compare a crop to see them."));
        }
        let is_cut = changes
            .iter()
            .any(|change| change.chars().count() > MAX_CHANGE_CHARS);
        Changes {
            text: lines.join("\n"),
            is_complete: self.is_same_screen && changes.len() <= MAX_LISTED && !is_cut,
        }
    }
}

/// Whole lines, around all of `areas`.
fn span_to_read(canvas: &Canvas, areas: impl Iterator<Item = Rect>) -> Option<Rect> {
    let around = areas.reduce(Rect::union)?;
    let lines = around.padded(canvas.area.width, READING_MARGIN_PX);
    Some(lines.intersection(canvas.area))
}

fn summary_of(regions: &[Region]) -> String {
    let mut areas = regions.iter().map(Region::shown);
    let first = areas.by_ref().take(MAX_LISTED);
    let mut listed: Vec<String> = first.map(|area| area.to_string()).collect();
    if let Some(rest) = areas.reduce(Rect::union) {
        listed.push(format!("the others within {rest}"));
    }
    let how_many = count(regions.len(), "region");
    format!(
        "Compared locally: the pixels differ in {how_many} (x,y,width,height): {}.",
        listed.join("; ")
    )
}
