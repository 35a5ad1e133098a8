//! Keeps a page's columns apart, by the order in which they were drawn.
//!
//! That order is right for prose, but a form may draw all its labels first and its values later.
//! So only columns of prose follow it, and all else is left for its place to decide.

use super::words::{DIRECTIONS, Drawn};
use crate::{
    document::outline::{Block, Word},
    statistics::median,
};

const MIN_COLUMN_LINES: usize = 5;
/// In ems: about four words.
const MIN_COLUMN_WIDTH: f32 = 10.0;

/// The direction with most words comes first.
pub(super) fn of(words: Vec<Drawn>) -> Vec<Block> {
    let mut by_direction: [Vec<Word>; DIRECTIONS] = Default::default();
    for drawn in words {
        by_direction[drawn.direction].push(drawn.word);
    }
    let mut directions: Vec<_> = (0..).zip(by_direction).collect();
    directions.retain(|(_, words)| !words.is_empty());
    directions.sort_by_key(|(_, words)| std::cmp::Reverse(words.len()));
    let mut blocks = Vec::new();
    for (direction, words) in directions {
        let quarter_turns = direction % 4;
        let columns = columns_in(words).into_iter();
        blocks.extend(columns.map(|words| Block {
            quarter_turns,
            words,
        }));
    }
    blocks
}

fn columns_in(words: Vec<Word>) -> Vec<Vec<Word>> {
    let goes_down =
        |a: &Word, b: &Word| b.baseline > a.baseline - a.font_size.max(b.font_size) * 3.0;
    let mut columns: Vec<Vec<Word>> = vec![Vec::new()];
    // One for each of `columns` but the last.
    let mut ended: Vec<Column> = Vec::new();
    let mut previous: Option<Column> = None;
    for flow in words.chunk_by(goes_down) {
        if let Some(column) = Column::of(flow).filter(|_| !is_within(flow, &ended)) {
            if let Some(before) = previous.take_if(|it| it.is_followed_by(&column)) {
                ended.push(before);
                columns.push(Vec::new());
            }
            previous = Some(column).filter(Column::is_long).or(previous);
        }
        for phrase in flow.chunk_by(is_same_phrase) {
            // An editor adds its changes after all else.
            let holder = ended.iter().position(|it| it.holds(&phrase[0]));
            columns[holder.unwrap_or(ended.len())].extend_from_slice(phrase);
        }
    }
    columns
}

fn is_within(flow: &[Word], columns: &[Column]) -> bool {
    let mut phrases = flow.chunk_by(is_same_phrase);
    phrases.all(|phrase| columns.iter().any(|it| it.holds(&phrase[0])))
}

fn is_same_line(a: &Word, b: &Word) -> bool {
    (a.baseline - b.baseline).abs() < a.font_size * 0.6
}

fn is_same_phrase(a: &Word, b: &Word) -> bool {
    is_same_line(a, b) && (b.left - a.right).abs() < a.font_size
}

/// Where most lines of a flow of prose start and end.
struct Column {
    left: f32,
    right: f32,
    baselines: Vec<f32>,
}

impl Column {
    fn of(flow: &[Word]) -> Option<Self> {
        let lines: Vec<&[Word]> = flow.chunk_by(is_same_line).collect();
        let inked = lines.iter().map(|line| {
            line.iter()
                .map(|word| (word.right - word.left) / word.font_size)
                .sum::<f32>()
        });
        let is_prose = lines.len() > 1 && median(inked)? >= MIN_COLUMN_WIDTH;
        let column = Self {
            left: median(lines.iter().map(|line| line[0].left))?,
            right: median(lines.iter().map(|line| line[line.len() - 1].right))?,
            baselines: lines.iter().map(|line| line[0].baseline).collect(),
        };
        is_prose.then_some(column)
    }

    /// Among its lines, and not just between its heading and its footnotes.
    fn holds(&self, word: &Word) -> bool {
        let has_line = |from: f32, to: f32| {
            let mut distances = self.baselines.iter().map(|it| it - word.baseline);
            distances.any(|it| (from..=to).contains(&(it / word.font_size)))
        };
        (self.left - word.font_size..self.right).contains(&word.left)
            && has_line(-3.0, 0.1)
            && has_line(-0.1, 3.0)
    }

    fn is_long(&self) -> bool {
        self.baselines.len() >= MIN_COLUMN_LINES
    }

    /// A short one must look like the end of the same text.
    fn is_followed_by(&self, next: &Self) -> bool {
        let is_beside = self.right <= next.left || next.right <= self.left;
        let widths = (next.right - next.left) / (self.right - self.left);
        let is_level = (self.baselines[0] - next.baselines[0]).abs() < 1.0;
        let is_alike = is_level && (0.7..1.3).contains(&widths);
        is_beside && (next.is_long() || is_alike)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(left: f32, width: f32) -> impl Iterator<Item = Word> {
        (0..8).map(move |line| Word {
            text: "text".into(),
            left,
            right: left + width,
            baseline: line as f32 * 12.0,
            font_size: 10.0,
            pitch: None,
        })
    }

    #[test]
    fn columns_of_prose_are_apart_and_a_forms_values_stay_with_their_labels() {
        assert_eq!(
            columns_in(lines(0.0, 200.0).chain(lines(220.0, 200.0)).collect()).len(),
            2
        );
        assert_eq!(
            columns_in(lines(0.0, 200.0).chain(lines(220.0, 40.0)).collect()).len(),
            1
        );
    }

    #[test]
    fn a_line_that_is_drawn_late_joins_the_column_that_it_lies_in() {
        let late = lines(30.0, 170.0).skip(1).take(1);
        let words = lines(0.0, 200.0).chain(lines(220.0, 200.0)).chain(late);
        let columns = columns_in(words.collect());
        assert_eq!(Vec::from_iter(columns.iter().map(Vec::len)), [9, 8]);
    }

    #[test]
    fn a_short_column_is_one_only_if_it_starts_at_the_top() {
        let with_right = |skipped| {
            let right = lines(220.0, 200.0).skip(skipped).take(2);
            columns_in(lines(0.0, 200.0).chain(right).collect()).len()
        };
        assert_eq!([with_right(0), with_right(1)], [2, 1]);
    }
}
