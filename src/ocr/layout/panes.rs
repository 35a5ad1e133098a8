//! Tells panes and columns of prose, which are read one after the other, from the columns of a
//! table, which are not.

use std::{cmp::Reverse, ops::Range};

use image::RgbImage;

use super::Row;
use crate::{
    ocr::placed::Placed,
    picture::{Rect, luma},
    statistics::{median, percentile},
    text::is_cjk,
};

const MAX_CANDIDATES: usize = 48;
const LEAST_LINES: usize = 3;

pub(super) struct Boundary {
    /// Where the right-hand pane starts.
    pub x: u32,
    /// Those over which the two run beside each other.
    pub rows: Range<usize>,
}

pub(super) fn boundary(rows: &[Row], pixels: &RgbImage) -> Option<Boundary> {
    let mut candidates = Vec::new();
    for x in starts_after_gaps(rows) {
        let mut start = 0;
        for run in rows.split(|row| !is_clear_before(row, x)) {
            // A title above both may happen to have a space there.
            let titles = run
                .iter()
                .take_while(|row| has_plain_space_at(row, x))
                .count();
            if run.len() - titles >= LEAST_LINES {
                candidates.push(Boundary {
                    x,
                    rows: start + titles..start + run.len(),
                });
            }
            start += run.len() + 1;
        }
    }
    candidates.sort_by_key(|candidate| Reverse(candidate.rows.len()));
    candidates
        .into_iter()
        .take(MAX_CANDIDATES)
        .find(|it| are_panes(&rows[it.rows.clone()], it.x, pixels))
}

/// Where words start that have more than a space before them.
fn starts_after_gaps(rows: &[Row]) -> Vec<u32> {
    let mut starts = Vec::new();
    for row in rows {
        let after_gaps = row
            .windows(2)
            .filter(|pair| is_wide_gap(&pair[0], pair[1].area.x));
        starts.extend(after_gaps.map(|pair| pair[1].area.x).chain([row[0].area.x]));
    }
    starts.sort_unstable();
    starts.dedup_by(|next, kept| *next - *kept < 6);
    starts
}

fn is_wide_gap(word: &Placed, next_x: u32) -> bool {
    next_x.saturating_sub(word.area.right()) as f32 > word.cap * 1.3
}

fn has_plain_space_at(row: &Row, x: u32) -> bool {
    let across = row
        .windows(2)
        .find(|pair| pair[0].area.x < x && pair[1].area.x >= x);
    across.is_some_and(|pair| !is_wide_gap(&pair[0], pair[1].area.x))
}

fn is_clear_before(row: &Row, x: u32) -> bool {
    let before = row.partition_point(|word| word.area.x < x);
    before == 0 || row[before - 1].area.right() as f32 + row[before - 1].cap * 0.6 < x as f32
}

/// The words on one side of a boundary, by line.
struct Side<'a> {
    lines: Vec<&'a [Placed]>,
}

fn are_panes(rows: &[Row], x: u32, pixels: &RgbImage) -> bool {
    let halves = rows
        .iter()
        .map(|row| row.split_at(row.partition_point(|word| word.area.x < x)));
    let left = Side::of(halves.clone().map(|(left, _)| left));
    let right = Side::of(halves.clone().map(|(_, right)| right));
    let fewer_lines = left.lines.len().min(right.lines.len());
    // Line numbers and markers belong to their lines.
    if fewer_lines < LEAST_LINES || left.is_gutter() || right.is_gutter() {
        return false;
    }
    let gutter = gutter_between(left.area(), right.area());
    if gutter.is_empty() {
        return false;
    }
    let pairs = halves.filter_map(|(left, right)| left.last().zip(right.first()));
    let in_step = pairs
        .filter(|(a, b)| a.baseline.abs_diff(b.baseline) as f32 <= a.cap * 0.2)
        .count();
    let is_table = in_step * 10 >= fewer_lines * 8;
    let is_ruled = || is_ruled_across(pixels, left.area().union(right.area()), fewer_lines);
    if left.is_prose() && right.is_prose() {
        true
    } else if is_divided(pixels, gutter) {
        !is_table
            || (!is_ruled()
                && (left.is_ragged_beside(&right) || has_two_backgrounds(pixels, gutter)))
    } else {
        in_step * 2 < fewer_lines && !is_ruled()
    }
}

fn gutter_between(left: Rect, right: Rect) -> Rect {
    Rect::between(
        left.right() + 1,
        left.y.max(right.y),
        right.x.saturating_sub(1),
        left.bottom().min(right.bottom()),
    )
}

impl<'a> Side<'a> {
    fn of(lines: impl Iterator<Item = &'a [Placed]>) -> Self {
        Self {
            lines: lines.filter(|line| !line.is_empty()).collect(),
        }
    }

    fn area(&self) -> Rect {
        let areas = self.lines.iter().copied().flatten().map(|word| word.area);
        areas.reduce(Rect::union).expect("a side has lines")
    }

    fn lengths(&self) -> impl Iterator<Item = usize> {
        self.lines
            .iter()
            .map(|line| line.iter().map(Placed::char_count).sum())
    }

    fn is_gutter(&self) -> bool {
        let words = self
            .lines
            .iter()
            .copied()
            .flatten()
            .filter_map(|word| word.text.as_deref());
        let with_letters = words.filter(|it| it.chars().filter(|c| c.is_alphabetic()).count() > 1);
        with_letters.count() * 2 < self.lines.len()
    }

    /// Long lines that fill their column, and run on from one to the next.
    fn is_prose(&self) -> bool {
        let widths = self
            .lines
            .iter()
            .map(|line| line[line.len() - 1].area.right() - line[0].area.x);
        let is_filled =
            median(widths.clone()).unwrap_or(0) * 10 >= percentile(widths, 90).unwrap_or(0) * 8;
        let starts = self
            .lines
            .iter()
            .filter_map(|line| line[0].text.as_deref()?.chars().next());
        let running_on = starts
            .clone()
            .filter(|c| c.is_lowercase() || is_cjk(*c))
            .count();
        let has_cells = self.lines.iter().filter(|line| {
            line.windows(2)
                .any(|it| it[1].area.x.saturating_sub(it[0].area.right()) as f32 > it[0].cap * 2.5)
        });
        let is_wordy = median(self.lines.iter().map(|line| line.len())).unwrap_or(0) >= 4
            || starts.filter(|c| is_cjk(*c)).count() * 2 > self.lines.len();
        is_filled
            && is_wordy
            && median(self.lengths()).unwrap_or(0) >= 14
            && running_on * 2 >= self.lines.len()
            && has_cells.count() * 4 < self.lines.len()
    }

    /// A table has something in most of its rows on both sides, and its cells are short.
    fn is_ragged_beside(&self, other: &Self) -> bool {
        let fewer = self.lines.len().min(other.lines.len());
        let more = self.lines.len().max(other.lines.len());
        let shorter = median(self.lengths())
            .min(median(other.lengths()))
            .unwrap_or(0);
        fewer * 10 < more * 7 || (shorter >= 16 && !self.has_columns() && !other.has_columns())
    }

    fn has_columns(&self) -> bool {
        let gaps = self.lines.iter().map(|line| {
            line.windows(2)
                .filter(|it| is_wide_gap(&it[0], it[1].area.x))
                .count()
        });
        median(gaps).unwrap_or(0) >= 2
    }
}

fn level(pixels: &RgbImage, x: u32, y: u32) -> u8 {
    luma(pixels[(x.min(pixels.width() - 1), y.min(pixels.height() - 1))].0)
}

/// Whether a line, or a change of background, runs down nearly all of the gutter.
fn is_divided(pixels: &RgbImage, gutter: Rect) -> bool {
    let rows = (gutter.y..gutter.bottom()).step_by(3);
    (gutter.x..gutter.right()).any(|x| {
        let edged = rows
            .clone()
            .filter(|&y| level(pixels, x, y).abs_diff(level(pixels, x + 1, y)) >= 3);
        edged.count() * 100 >= rows.len() * 90
    })
}

fn has_two_backgrounds(pixels: &RgbImage, gutter: Rect) -> bool {
    let [left, right] = [gutter.x + 1, gutter.right().saturating_sub(2)]
        .map(|x| median((gutter.y..gutter.bottom()).map(|y| level(pixels, x, y))));
    left.zip(right)
        .is_some_and(|(left, right)| left.abs_diff(right) >= 3)
}

/// Whether rules or stripes run right across both sides, as between the rows of a table.
fn is_ruled_across(pixels: &RgbImage, area: Rect, lines: usize) -> bool {
    let columns = (area.x..area.right()).step_by(area.width as usize / 40 + 1);
    let ruled = (area.y..area.bottom()).filter(|&y| {
        let edged = columns
            .clone()
            .filter(|&x| level(pixels, x, y).abs_diff(level(pixels, x, y + 1)) >= 3);
        edged.count() * 100 >= columns.len() * 92
    });
    ruled.count() >= (lines / 2).max(2)
}
