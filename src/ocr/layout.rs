//! Sets recognised words as plain text: panes one after another, columns and indentation kept.

use image::RgbImage;
use unicode_width::UnicodeWidthStr;

use super::{ink, lines::median};
use crate::picture::Rect;

const MAX_PANE_DEPTH: u32 = 4;

#[derive(Clone, Debug)]
pub(super) struct Word {
    pub area: Rect,
    pub text: String,
}

type Row = Vec<Word>;

pub(super) fn arrange(words: Vec<Word>, pixels: &RgbImage) -> String {
    let mut blocks = Vec::new();
    collect_blocks(words, pixels, MAX_PANE_DEPTH, &mut blocks);
    blocks.join("\n\n")
}

fn collect_blocks(words: Vec<Word>, pixels: &RgbImage, depth: u32, blocks: &mut Vec<String>) {
    let mut rows = into_rows(words);
    let Some((x, range)) = (depth > 0).then(|| pane_boundary(&rows, pixels)).flatten() else {
        blocks.extend((!rows.is_empty()).then(|| typeset(&rows)));
        return;
    };
    let below = rows.split_off(range.end).concat();
    let (left, right) = rows
        .split_off(range.start)
        .into_iter()
        .flatten()
        .partition(|word| word.area.x < x);
    for part in [rows.concat(), left, right, below] {
        collect_blocks(part, pixels, depth - 1, blocks);
    }
}

fn into_rows(mut words: Vec<Word>) -> Vec<Row> {
    words.sort_by_key(|word| word.area.centre().1);
    let mut rows: Vec<Row> = Vec::new();
    for word in words {
        let is_level = |row: &&mut Row| {
            let first = row[0].area;
            word.area.centre().1.abs_diff(first.centre().1) * 2 < first.height.min(word.area.height)
        };
        match rows.last_mut().filter(is_level) {
            Some(row) => row.push(word),
            None => rows.push(vec![word]),
        }
    }
    rows.iter_mut()
        .for_each(|row| row.sort_by_key(|word| word.area.x));
    rows
}

/// The left edge of a right-hand pane, and the rows over which it runs beside another.
fn pane_boundary(rows: &[Row], pixels: &RgbImage) -> Option<(u32, std::ops::Range<usize>)> {
    let mut edges: Vec<u32> = rows
        .iter()
        .flat_map(|row| row.iter().skip(1))
        .map(|word| word.area.x)
        .collect();
    edges.sort_unstable();
    edges.dedup_by(|next, kept| *next - *kept < 4);
    let mut candidates = Vec::new();
    for x in edges {
        let is_clear = |row: &Row| {
            row.iter()
                .all(|word| word.area.x >= x || word.area.right() + word.area.height / 2 < x)
        };
        let mut start = 0;
        for run in rows.split(|row| !is_clear(row)) {
            candidates.push((x, start..start + run.len()));
            start += run.len() + 1;
        }
    }
    candidates.sort_by_key(|(_, range)| std::cmp::Reverse(range.len()));
    candidates
        .into_iter()
        .take(64)
        .find(|(x, range)| are_panes(&rows[range.clone()], *x, pixels))
}

/// Panes are read one after the other. The columns of a table, or code and its line numbers, are not.
fn are_panes(rows: &[Row], x: u32, pixels: &RgbImage) -> bool {
    let sides: Vec<(&[Word], &[Word])> = rows
        .iter()
        .map(|row| row.split_at(row.partition_point(|word| word.area.x < x)))
        .collect();
    let left: Vec<&[Word]> = sides
        .iter()
        .map(|side| side.0)
        .filter(|words| !words.is_empty())
        .collect();
    let right: Vec<&[Word]> = sides
        .iter()
        .map(|side| side.1)
        .filter(|words| !words.is_empty())
        .collect();
    let length = |words: &&[Word]| {
        words
            .iter()
            .map(|word| word.text.width() as u32)
            .max()
            .unwrap_or(0)
    };
    let usual_length = |side: &[&[Word]]| median(side.iter().map(length).collect()).unwrap_or(0);
    let shorter_side = usual_length(&left).min(usual_length(&right));
    if left.len().min(right.len()) < 3 || shorter_side <= 4 {
        return false;
    }
    let is_paired = |(left, right): &&(&[Word], &[Word])| {
        let pair = left.last().zip(right.first());
        pair.is_some_and(|(a, b)| {
            a.area.centre().1.abs_diff(b.area.centre().1) * 5 <= a.area.height
        })
    };
    let paired = sides.iter().filter(is_paired).count();
    let bounds = |side: &[&[Word]]| {
        side.iter()
            .copied()
            .flatten()
            .map(|word| word.area)
            .reduce(Rect::union)
            .unwrap()
    };
    let (left_area, right_area) = (bounds(&left), bounds(&right));
    let (top, bottom) = (
        left_area.y.max(right_area.y),
        left_area.bottom().min(right_area.bottom()),
    );
    let gutter = Rect::between(
        left_area.right() + 2,
        top,
        right_area.x.saturating_sub(2),
        bottom,
    );
    if gutter.is_empty() {
        return false;
    }
    let is_table = paired * 10 >= sides.len() * 8;
    let is_out_of_step =
        paired * 10 < left.len().min(right.len()) * 6 && gutter.width > left[0][0].area.height * 2;
    let is_two_columns = sides
        .iter()
        .all(|(left, right)| left.len() <= 1 && right.len() <= 1);
    if ink::is_divided(pixels, gutter) {
        !is_table || shorter_side >= 20
    } else {
        is_out_of_step || (is_two_columns && shorter_side >= 32)
    }
}

/// Places each word at the character column nearest to where it stood.
fn typeset(rows: &[Row]) -> String {
    let words = || rows.iter().flatten();
    let left = words().map(|word| word.area.x).min().unwrap_or(0);
    let cell = cell_width(words());
    let pitch = median(
        rows.windows(2)
            .map(|pair| step(&pair[0], &pair[1]))
            .collect(),
    )
    .unwrap_or(0);
    let mut lines = Vec::new();
    for (index, row) in rows.iter().enumerate() {
        if index > 0 && step(&rows[index - 1], row) * 10 > pitch * 17 {
            lines.push(String::new());
        }
        let mut line = String::new();
        for word in row {
            // Narrow glyphs sit in the middle of their cell, so rounding leans left.
            let column = ((word.area.x - left) as f32 / cell + 0.35) as usize;
            let spaces = column
                .saturating_sub(line.width())
                .max(usize::from(!line.is_empty()));
            let is_second_bar = word.text == "|" && line.ends_with('|') && column <= line.width();
            line.extend(std::iter::repeat_n(
                ' ',
                if is_second_bar { 0 } else { spaces },
            ));
            line.push_str(&word.text);
        }
        lines.push(line);
    }
    lines.join("\n")
}

fn step(upper: &Row, lower: &Row) -> u32 {
    lower[0]
        .area
        .centre()
        .1
        .saturating_sub(upper[0].area.centre().1)
}

/// The usual width of a character, in pixels.
fn cell_width<'a>(words: impl Iterator<Item = &'a Word> + Clone) -> f32 {
    // Ink stops short of the outer cells' edges, by about a fifth of a cell in all.
    let thousandths = |word: &Word| {
        (word.area.width as f32 * 1000.0 / (word.text.width().max(1) as f32 - 0.2)) as u32
    };
    let of_long_words = median(
        words
            .clone()
            .filter(|word| word.text.width() >= 8)
            .map(thousandths)
            .collect(),
    );
    let from_height = || median(words.map(|word| word.area.height * 450).collect());
    (of_long_words.or_else(from_height).unwrap_or(8000) as f32 / 1000.0).max(2.0)
}
