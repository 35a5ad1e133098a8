//! Cuts a row's ink into glyphs, and says where its spaces are.

use std::{collections::BTreeMap, f32::consts::TAU, ops::RangeInclusive};

use super::ink::Ink;
use crate::picture::Rect;

const LEAST_MARKS_FOR_GRID: usize = 7;

/// One character, a part of one, or several that run together. On a grid, exactly one.
#[derive(Clone, Copy, Debug)]
pub struct Glyph {
    pub area: Rect,
    pub gap_before: Gap,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Gap {
    None,
    /// The recogniser decides.
    Unsure,
    Space,
}

/// The character cells of a fixed-width font.
#[derive(Clone, Copy, Debug)]
pub struct Grid {
    pub pitch: f32,
    /// The middle of cell 0.
    origin: f32,
}

struct Fit {
    grid: Grid,
    /// How well the marks agree with it, from 0 to 1.
    agreement: f32,
}

fn middle(area: &Rect) -> f32 {
    area.x as f32 + area.width as f32 / 2.0
}

/// Joins the marks that stand over one another, as in `i`, `:` and `=`.
pub(super) fn stacked(marks: &[Rect]) -> Vec<Rect> {
    let mut stacks: Vec<Rect> = Vec::new();
    for &mark in marks {
        match stacks.last_mut() {
            Some(last) if is_stacked_on(*last, mark) => *last = last.union(mark),
            _ => stacks.push(mark),
        }
    }
    stacks
}

fn is_stacked_on(stack: Rect, mark: Rect) -> bool {
    let shared = stack.right().min(mark.right()).saturating_sub(mark.x);
    shared * 2 > stack.width.min(mark.width)
}

impl Grid {
    /// The pitch at which the marks fall most nearly in step, if they do so clearly.
    pub(super) fn fit(stacks: &[Rect], cap: f32) -> Option<Self> {
        let middles = single_middles(stacks, cap);
        let span = middles.last()? - middles.first()?;
        if middles.len() < LEAST_MARKS_FOR_GRID {
            return None;
        }
        // Steps so fine that the last cell moves by a sixteenth.
        let pitches = std::iter::successors(Some(cap * 0.55), |it| {
            Some(it + it * it / span.max(cap) / 16.0)
        });
        let fits = pitches
            .take_while(|pitch| *pitch < cap * 1.05)
            .map(|it| Self::in_step(&middles, it));
        let Fit { grid, agreement } = fits.max_by(|a, b| a.agreement.total_cmp(&b.agreement))?;
        // A few marks can fall in step by chance.
        let needed = 0.62 + 0.9 / (middles.len() as f32).sqrt();
        (agreement >= needed && grid.holds(stacks)).then_some(grid)
    }

    /// For a row too short to prove a grid by itself, in a picture that has one of this pitch.
    pub(super) fn fit_at(stacks: &[Rect], cap: f32, pitch: f32) -> Option<Self> {
        let middles = single_middles(stacks, cap);
        let Fit { grid, agreement } = Self::in_step(&middles, pitch);
        (agreement >= 0.8 && grid.holds(stacks)).then_some(grid)
    }

    /// The grid of this pitch that suits the marks best.
    fn in_step(middles: &[f32], pitch: f32) -> Fit {
        let mut sin = 0.0;
        let mut cos = 0.0;
        for middle in middles {
            let angle = middle / pitch * TAU;
            sin += angle.sin();
            cos += angle.cos();
        }
        let agreement = f32::hypot(sin, cos) / middles.len().max(1) as f32;
        let origin = sin.atan2(cos) / TAU * pitch;
        Fit {
            grid: Self { pitch, origin },
            agreement,
        }
    }

    /// Letters that touch must fill whole cells. Those of a proportional font, like `m`, do not.
    fn holds(&self, stacks: &[Rect]) -> bool {
        let astray = stacks.iter().filter(|stack| {
            let cells = self.cells_of(**stack);
            let expected = self.origin + (*cells.start() + *cells.end()) as f32 / 2.0 * self.pitch;
            let overhang = stack.width as f32 - cells.count() as f32 * self.pitch;
            (middle(stack) - expected).abs() > self.pitch * 0.36
                || overhang > 1.0 + self.pitch * 0.15
        });
        astray.count() * 12 <= stacks.len()
    }

    fn cells_of(&self, area: Rect) -> RangeInclusive<i32> {
        let cell_at = |x: f32| ((x - self.origin) / self.pitch).round() as i32;
        let inset = (self.pitch * 0.35).min(area.width as f32 / 2.0);
        cell_at(area.x as f32 + inset)..=cell_at(area.right() as f32 - inset)
    }

    fn left_edge(&self, cell: i32) -> u32 {
        (self.origin + (cell as f32 - 0.5) * self.pitch).round() as u32
    }

    /// The first and the last cell of a mark also take what hangs over.
    fn part_in_cell(&self, mark: Rect, cell: i32, ink: &Ink) -> Option<Rect> {
        let covered = self.cells_of(mark);
        let left = if cell == *covered.start() {
            mark.x
        } else {
            self.left_edge(cell)
        };
        let right = if cell == *covered.end() {
            mark.right()
        } else {
            self.left_edge(cell + 1)
        };
        let part = Rect::between(left, mark.y, right, mark.bottom());
        if part == mark {
            Some(mark)
        } else {
            ink.solid_within(part)
        }
    }

    /// One glyph for each inked cell.
    pub(super) fn cut(&self, ink: &Ink) -> Vec<Glyph> {
        let mut cells = BTreeMap::new();
        for &mark in &ink.marks {
            for cell in self.cells_of(mark) {
                if let Some(part) = self.part_in_cell(mark, cell, ink) {
                    cells
                        .entry(cell)
                        .and_modify(|it: &mut Rect| *it = it.union(part))
                        .or_insert(part);
                }
            }
        }
        let glyphs = cells.iter().map(|(cell, &area)| {
            let gap_before = if cells.contains_key(&(cell - 1)) {
                Gap::None
            } else {
                Gap::Space
            };
            Glyph { area, gap_before }
        });
        glyphs.collect()
    }
}

/// Joins the two strokes of each `"`.
pub(super) fn with_quotes_joined(stacks: Vec<Rect>, baseline: u32, cap: f32) -> Vec<Rect> {
    let is_stroke =
        |it: Rect| it.width < it.height && (it.bottom() as f32) < baseline as f32 - cap * 0.4;
    let mut joined: Vec<Rect> = Vec::new();
    let mut is_half_open = false;
    for stack in stacks {
        let first_half = joined.last_mut().filter(|last| {
            let is_close = stack.x.saturating_sub(last.right()) as f32 <= cap * 0.27;
            is_half_open && is_stroke(stack) && is_close
        });
        is_half_open = first_half.is_none() && is_stroke(stack);
        match first_half {
            Some(first) => *first = first.union(stack),
            None => joined.push(stack),
        }
    }
    joined
}

fn single_middles(stacks: &[Rect], cap: f32) -> Vec<f32> {
    stacks
        .iter()
        .filter(|stack| (stack.width as f32) < cap * 1.05)
        .map(middle)
        .take(200)
        .collect()
}

/// For a proportional font, or a row that might be in either kind.
pub(super) fn by_gaps(stacks: &[Rect], cap: f32) -> Vec<Glyph> {
    let mut glyphs = Vec::new();
    let mut previous: Option<Rect> = None;
    for &area in stacks {
        let gap_before = previous.map_or(Gap::Space, |previous| gap_between(previous, area, cap));
        glyphs.push(Glyph { area, gap_before });
        previous = Some(
            previous
                .filter(|it| it.right() > area.right())
                .unwrap_or(area),
        );
    }
    glyphs
}

fn gap_between(left: Rect, right: Rect, cap: f32) -> Gap {
    let gap = right.x.saturating_sub(left.right()) as f32 / cap;
    // A narrow glyph, such as `1` or `.`, may stand in a wide cell.
    let slack: f32 = [left, right]
        .iter()
        .map(|it| (0.62 - it.width as f32 / cap).max(0.0) / 2.0)
        .sum();
    if gap >= 0.5 + slack * 1.3 {
        Gap::Space
    } else if gap >= 0.2 && right.x >= left.right() + 2 {
        Gap::Unsure
    } else {
        Gap::None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn marks(widths: &[u32], advance: impl Fn(u32) -> f32) -> Vec<Rect> {
        let mut pen = 3.0;
        let place = |&width: &u32| {
            let x = (pen + (advance(width) - width as f32) / 2.0).round() as u32;
            pen += advance(width);
            Rect {
                x,
                y: 0,
                width,
                height: 10,
            }
        };
        widths.iter().map(place).collect()
    }

    #[test]
    fn a_grid_is_found_in_a_fixed_width_font_and_in_no_other() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..200 {
            let widths: Vec<u32> = (0..30)
                .map(|_| random.choice([1, 2, 4, 6, 6, 7]).unwrap())
                .collect();
            let pitch = 7.8 + random.f32();
            let found = Grid::fit(&marks(&widths, |_| pitch), 10.0).unwrap();
            assert!((found.pitch - pitch).abs() < 0.05);
            assert!(Grid::fit(&marks(&widths, |width| width as f32 + 1.5), 10.0).is_none());
        }
    }
}
