//! Spaces the words of one pane so that indentation and columns survive as plain text.

use unicode_width::UnicodeWidthStr;

use super::Row;
use crate::{
    ocr::{
        placed::Placed,
        transcript::{Line, Word},
    },
    picture::Rect,
    statistics::median,
};

/// Wider gaps say no more, and cost the reader's context.
const MAX_SPACES: usize = 60;

pub(super) fn lines_of(rows: Vec<Row>) -> Vec<Line> {
    let left = rows
        .iter()
        .flatten()
        .map(|word| word.area.x)
        .min()
        .unwrap_or(0);
    let cell = cell_width(&rows);
    let baselines: Vec<u32> = rows.iter().map(|row| row[0].baseline).collect();
    let steps: Vec<u32> = baselines
        .windows(2)
        .map(|it| it[1].saturating_sub(it[0]))
        .collect();
    let usual_step = median(steps.iter().copied()).unwrap_or(0);
    let mut lines = Vec::new();
    for (index, row) in rows.into_iter().enumerate() {
        let starts_block = index == 0 || steps[index - 1] * 10 > usual_step * 17;
        let area = row
            .iter()
            .map(|word| word.area)
            .reduce(Rect::union)
            .expect("a row has words");
        lines.push(Line {
            highlight: None,
            area,
            starts_block,
            words: spaced(row, left, cell),
        });
    }
    lines
}

fn spaced(row: Row, left: u32, cell: f32) -> Vec<Word> {
    let mut words: Vec<Word> = Vec::new();
    let mut reached = 0;
    for word in row {
        let Placed {
            text,
            area,
            confidence,
            cap,
            pitch,
            ..
        } = word;
        // Narrow glyphs sit in the middle of their cell, so rounding leans left.
        let column = ((area.x - left) as f32 / cell + 0.35) as usize;
        let to_column = column.saturating_sub(reached);
        let spaces_before = match words.last() {
            None => to_column,
            Some(last) => {
                let gap = area.x.saturating_sub(last.area.right()) as f32;
                let is_one_space = gap < pitch.map_or(cap * 1.3, |pitch| pitch * 2.0);
                if is_one_space {
                    1
                } else {
                    to_column.max(if pitch.is_some() { 1 } else { 2 })
                }
            }
        };
        reached += spaces_before
            + text
                .as_deref()
                .map_or((area.width as f32 / cell) as usize, str::width);
        let confidence = (confidence * 1000.0).round() / 1000.0;
        words.push(Word {
            text,
            area,
            confidence,
            spaces_before: spaces_before.min(MAX_SPACES),
        });
    }
    words
}

/// The usual width of a character, in pixels.
fn cell_width(rows: &[Row]) -> f32 {
    let widths = rows
        .iter()
        .flatten()
        .map(|word| word.pitch.unwrap_or(word.cap * 0.68));
    median(widths).unwrap_or(8.0).max(2.0)
}
