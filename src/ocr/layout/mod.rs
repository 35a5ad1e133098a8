//! Puts words in reading order: panes and columns one after another, tables row by row.

mod panes;
mod typeset;

use image::RgbImage;

use super::{placed::Placed, transcript::Line};

const MAX_PANE_DEPTH: u32 = 6;

/// The words of one line, from left to right.
type Row = Vec<Placed>;

pub(super) fn arrange(words: Vec<Placed>, pixels: &RgbImage) -> Vec<Line> {
    let mut lines = Vec::new();
    collect_lines(words, pixels, MAX_PANE_DEPTH, &mut lines);
    lines
}

fn collect_lines(words: Vec<Placed>, pixels: &RgbImage, depth: u32, lines: &mut Vec<Line>) {
    let mut rows = into_rows(words);
    let boundary = if depth > 0 {
        panes::boundary(&rows, pixels)
    } else {
        None
    };
    let Some(boundary) = boundary else {
        return lines.extend(typeset::lines_of(rows));
    };
    let below = rows.split_off(boundary.rows.end).concat();
    let beside = rows.split_off(boundary.rows.start).into_iter().flatten();
    let (left, right) = beside.partition(|word| word.area.x < boundary.x);
    for part in [rows.concat(), left, right, below] {
        collect_lines(part, pixels, depth - 1, lines);
    }
}

fn middle(word: &Placed) -> f32 {
    word.baseline as f32 - word.cap / 2.0
}

/// `word` must be no higher than any in `row`.
fn is_in_row(word: &Placed, row: &[Placed]) -> bool {
    middle(word) - middle(&row[row.len() / 2]) < word.cap.min(row[0].cap) * 0.6
}

fn into_rows(mut words: Vec<Placed>) -> Vec<Row> {
    words.sort_by(|a, b| middle(a).total_cmp(&middle(b)));
    let mut rows: Vec<Row> = Vec::new();
    for word in words {
        match rows.last_mut() {
            Some(row) if is_in_row(&word, row) => row.push(word),
            _ => rows.push(vec![word]),
        }
    }
    for row in &mut rows {
        row.sort_by_key(|word| word.area.x);
    }
    rows
}

#[cfg(test)]
mod tests;
