//! From the detector's boxes to the pieces that are read.
//!
//! The detector was trained on prose and signs. It overlooks a lone `|`, `}` or `^^^`, and knows nothing
//! of wide gaps, so both are recovered here from the ink.

use image::RgbImage;

use super::{
    grid::Grid,
    ink::{self, Mark},
};
use crate::picture::Rect;

#[derive(Clone, Debug)]
pub(super) struct Piece {
    /// As tall as its line, and as wide as its ink.
    pub area: Rect,
    pub kind: Kind,
    /// Left to right. Empty on a busy background.
    pub marks: Vec<Mark>,
    pub grid: Option<Grid>,
    baseline: Option<u32>,
}

impl Piece {
    /// Whether the ink leaves a gap of at least `least_px` somewhere from `left` to `right`.
    pub fn has_gap_between(&self, left: u32, right: u32, least_px: u32) -> bool {
        let mut reached = 0;
        self.marks.iter().any(|mark| {
            let (from, to) = (reached, mark.area.x);
            reached = reached.max(mark.area.right());
            from > 0
                && to.saturating_sub(from) >= least_px
                && (left..=right).contains(&from.midpoint(to))
        })
    }

    /// Unlike `I` and `l`, a `|` reaches below the baseline.
    pub fn is_bar(&self, mark: &Mark) -> bool {
        let descends = self
            .baseline
            .is_none_or(|baseline| mark.area.bottom() > baseline + self.area.height / 16);
        mark.is_upright_stroke() && mark.area.height * 2 > self.area.height && descends
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    Text,
    /// Ink that the detector passed over: kept only if it reads clearly as plain characters.
    Stray,
    /// Marks known by their shape. The recogniser reads `|` as `I` or `l`, skips `^`, and loses count of `-`.
    Run(char),
}

#[derive(Clone, Copy)]
struct Line {
    area: Rect,
    is_detected: bool,
}

pub(super) fn median(mut values: Vec<u32>) -> Option<u32> {
    values.sort_unstable();
    values.get(values.len() / 2).copied()
}

/// Top to bottom.
pub(super) fn pieces(pixels: &RgbImage, marks: Vec<Mark>, mut boxes: Vec<Rect>) -> Vec<Piece> {
    let heights = boxes
        .iter()
        .filter(|area| area.width > area.height)
        .map(|area| area.height)
        .collect();
    let Some(line_height) = median(heights).or(boxes.first().map(|area| area.height)) else {
        return Vec::new();
    };
    // A column of bars or line numbers is sometimes taken for one vertical line.
    boxes.retain(|area| area.height < line_height * 3 / 2 || area.height < area.width * 3 / 2);
    boxes.sort_by_key(|area| area.y);
    let strays = stray_lines(pixels, marks, &boxes, line_height);
    let lines = boxes
        .iter()
        .map(|&area| Line {
            area,
            is_detected: true,
        })
        .chain(strays)
        .collect();
    joined(lines)
        .into_iter()
        .flat_map(|line| split(pixels, steadied(pixels, line, line_height)))
        .collect()
}

/// A box for each small mark that no box covers, level with the line it stands on.
fn stray_lines(
    pixels: &RgbImage,
    mut strays: Vec<Mark>,
    boxes: &[Rect],
    line_height: u32,
) -> Vec<Line> {
    let tallest = boxes.iter().map(|area| area.height).max().unwrap_or(0);
    let level_with = |y: u32| {
        let nearby = &boxes[boxes.partition_point(|area| area.y + tallest < y)
            ..boxes.partition_point(|area| area.y <= y)];
        nearby.iter().filter(move |area| y < area.bottom())
    };
    let is_glyph = |mark: &Mark| {
        let Rect { width, height, .. } = mark.area;
        // Icons are about as wide as tall; a run of dashes or carets is low.
        let fits = width * 5 <= line_height * 3
            || (height * 2 <= line_height && width <= line_height * 12);
        fits && height * 10 <= line_height * 13 && mark.pixels >= 3
    };
    strays.retain(|mark| {
        is_glyph(mark)
            && !level_with(mark.area.centre().1).any(|area| area.contains(mark.area.centre()))
    });
    // So many are a texture, not text.
    if strays.len() > 200 + boxes.len() * 12 {
        return Vec::new();
    }
    let to_line = |mark: &Mark| {
        let (x, y) = mark.area.centre();
        let is_on = |area: &&Rect| {
            area.height <= line_height * 3 / 2 && area.centre().1.abs_diff(y) * 8 <= area.height * 3
        };
        let band = level_with(y)
            .filter(is_on)
            .min_by_key(|area| area.x.abs_diff(x).min(area.right().abs_diff(x)));
        let (top, height) = band.map_or((y.saturating_sub(line_height / 2), line_height), |area| {
            (area.y, area.height)
        });
        let area = Rect {
            y: top,
            height,
            ..mark.area.padded(line_height / 4, 0)
        }
        .within(pixels.dimensions());
        Line {
            area,
            is_detected: false,
        }
    };
    strays.iter().map(to_line).collect()
}

/// Joins boxes that touch on one line, so that no character is read twice or in halves.
fn joined(mut lines: Vec<Line>) -> Vec<Line> {
    lines.sort_by_key(|line| line.area.x);
    let mut joined: Vec<Line> = Vec::new();
    for line in lines {
        let continues = |earlier: &&mut Line| {
            let (a, b) = (earlier.area, line.area);
            let (low, high) = (a.height.min(b.height), a.height.max(b.height));
            a.centre().1.abs_diff(b.centre().1) * 10 <= high * 3
                && high <= low * 2
                && b.x <= a.right() + low / 3
        };
        match joined.iter_mut().find(continues) {
            Some(earlier) => {
                let both = earlier.area.union(line.area);
                // The longer box knows best how tall the line is.
                let guide = [*earlier, line]
                    .into_iter()
                    .max_by_key(|line| (line.is_detected, line.area.width))
                    .unwrap();
                *earlier = Line {
                    area: Rect {
                        x: both.x,
                        width: both.width,
                        ..guide.area
                    },
                    ..guide
                };
            }
            None => joined.push(line),
        }
    }
    joined.sort_by_key(|line| (line.area.y, line.area.x));
    joined
}

/// Centres a box on its ink, at the usual height. The detector's own heights vary by half, which would
/// upset every judgement of gaps, and let in the lines above and below.
fn steadied(pixels: &RgbImage, line: Line, line_height: u32) -> Line {
    let area = line.area;
    let middle = area.centre().1;
    let is_on_the_line = |mark: &Rect| {
        mark.y <= middle + area.height / 8 && mark.bottom() + area.height / 8 >= middle
    };
    let marks = ink::marks(pixels, area, (area.width, area.height))
        .into_iter()
        .map(|mark| mark.area);
    let Some(inked) = marks
        .filter(is_on_the_line)
        .reduce(Rect::union)
        .filter(|it| it.height < area.height)
    else {
        return line;
    };
    let is_small_print = area.height * 3 < line_height * 2 && inked.height * 4 > line_height;
    let height = if is_small_print {
        area.height
    } else {
        line_height
    }
    .max(inked.height * 4 / 3);
    Line {
        area: Rect {
            y: inked.centre().1.saturating_sub(height / 2),
            height,
            ..area
        }
        .within(pixels.dimensions()),
        ..line
    }
}

/// Cuts a line at its wide gaps, and around its bars and carets.
fn split(pixels: &RgbImage, Line { area, is_detected }: Line) -> Vec<Piece> {
    let kind = if is_detected { Kind::Text } else { Kind::Stray };
    let mut marks = ink::marks(pixels, area, (area.width, area.height));
    marks.retain(|mark| !pokes_into(area, mark.area) && !is_ruling(area, mark));
    marks.sort_by_key(|mark| mark.area.x);
    let letters = marks
        .iter()
        .filter(|mark| !mark.is_upright_stroke() && mark.area.height * 4 >= area.height);
    let baseline = median(
        letters
            .filter(|mark| mark.shape.carets == 0)
            .map(|mark| mark.area.bottom())
            .collect(),
    );
    let grid = Grid::fit(&marks, area.height);
    let widest_space = if grid.is_some() {
        area.height
    } else {
        area.height * 3 / 5
    };
    let whole = Piece {
        area,
        kind,
        marks: Vec::new(),
        grid,
        baseline,
    };
    if marks.is_empty() {
        return is_detected.then_some(whole).into_iter().collect();
    }
    let floats = |mark: &Mark| baseline.is_none_or(|baseline| mark.area.bottom() < baseline);
    let is_caret = |mark: &&Mark| {
        mark.shape.carets > 0 && mark.area.height * 20 <= area.height * 9 && floats(mark)
    };
    let is_dash =
        |mark: &Mark| mark.is_level_stroke() && mark.area.width * 2 < area.height && floats(mark);

    let mut pieces: Vec<Piece> = Vec::new();
    let (mut words, mut reached) = (Vec::<Vec<Mark>>::new(), 0);
    for mark in marks {
        let gap = mark.area.x.saturating_sub(reached);
        let joins = |word: &&mut Vec<Mark>| {
            gap * 3 < area.height || (gap * 2 < area.height && is_dash(&mark) && is_dash(&word[0]))
        };
        match words.last_mut().filter(joins) {
            Some(word) => word.push(mark),
            None => words.push(vec![mark]),
        }
        reached = reached.max(mark.area.right());
    }
    for marks in words {
        let inked = marks
            .iter()
            .map(|mark| mark.area)
            .reduce(Rect::union)
            .unwrap_or(area);
        let span = Rect {
            x: inked.x,
            width: inked.width,
            ..area
        };
        let kind = match &marks[..] {
            all if all.iter().all(|mark| whole.is_bar(mark)) => Kind::Run('|'),
            all @ [first, _, _, ..]
                if all
                    .iter()
                    .all(|it| is_dash(it) && it.area.y.abs_diff(first.area.y) <= 1) =>
            {
                Kind::Run('-')
            }
            all if all.iter().filter(is_caret).count() * 3 > all.len() * 2 => Kind::Run('^'),
            _ => kind,
        };
        let continues = |piece: &&mut Piece| {
            piece.kind == kind
                && kind == whole.kind
                && span.x.saturating_sub(piece.area.right()) < widest_space
        };
        match pieces.last_mut().filter(continues) {
            Some(piece) => {
                piece.area = piece.area.union(span);
                piece.marks.extend(marks);
            }
            None => pieces.push(Piece {
                area: span,
                kind,
                marks,
                grid,
                baseline,
            }),
        }
    }
    pieces
}

/// Whether a mark is only the edge of a glyph of the line above or below. An underscore is not.
fn pokes_into(line: Rect, mark: Rect) -> bool {
    let from_above = mark.y == line.y && mark.height * 4 <= line.height;
    let from_below = mark.bottom() == line.bottom()
        && mark.height * 5 <= line.height
        && mark.width < mark.height * 3;
    from_above || from_below
}

/// Whether a mark is the frame of a table or a button, which would hide the gaps between its cells.
fn is_ruling(line: Rect, mark: &Mark) -> bool {
    let Rect { width, height, .. } = mark.area;
    let is_sparse = mark.pixels as u32 <= (width + height) * 3;
    is_sparse
        && height * 10 >= line.height * 9
        && (width > line.height * 2 || (height == line.height && width > line.height))
}
