//! One row of text as clean ink: its baseline, its glyphs and its spaces, before any is read.

mod background;
mod ink;
mod metrics;
mod shapes;
mod spacing;

use image::{GrayImage, RgbImage, imageops};
use ink::Ink;
use rayon::prelude::*;
pub(super) use shapes::Centre;
pub(super) use spacing::{Gap, Glyph, Grid};

use super::find::Row;
use crate::{picture::Rect, statistics::median};

/// With this many letters, a row knows its own baseline and size.
const LETTERS_FOR_METRICS: usize = 5;

/// Coordinates are those of its ink, which lies at `region` in the picture.
pub(super) struct Strip {
    ink: Ink,
    /// The first row below the letters.
    pub baseline: u32,
    /// From the baseline to the top of capitals and tall letters.
    pub cap: f32,
    pub grid: Option<Grid>,
    pub glyphs: Vec<Glyph>,
    /// Its baseline is that of letters, its own or a neighbour's, and no guess.
    has_letters: bool,
    letter_count: usize,
    /// It has both small letters and tall ones, so its `cap` is no guess.
    has_two_heights: bool,
}

/// One for each row. `None` where the background is not plain.
pub(super) fn strips_of(pixels: &RgbImage, rows: &[Row], letter_px: u32) -> Vec<Option<Strip>> {
    let mut strips: Vec<Option<Strip>> = rows
        .par_iter()
        .map(|row| Strip::of(pixels, row, letter_px))
        .collect();
    let guides: Vec<Guide> = strips
        .iter()
        .flatten()
        .filter_map(Strip::as_guide)
        .collect();
    let usual_cap = median(guides.iter().map(|guide| guide.cap));
    strips.par_iter_mut().flatten().for_each(|strip| {
        let is_short = strip.letter_count < LETTERS_FOR_METRICS;
        let is_measured =
            strip.has_two_heights || (is_short && strip.borrow_from_its_line(&guides));
        if !is_measured && let Some(usual) = usual_cap {
            strip.borrow_from_the_page(usual, is_short);
        }
        strip.cut_glyphs(&guides);
    });
    strips
}

/// What a long row can tell the short ones near it.
struct Guide {
    area: Rect,
    baseline: u32,
    cap: f32,
    pitch: Option<f32>,
}

impl Guide {
    fn distance_to(&self, area: Rect) -> u32 {
        self.area.gap_to(area) + self.area.centre().1.abs_diff(area.centre().1) * 2
    }
}

impl Strip {
    fn of(pixels: &RgbImage, found: &Row, letter_px: u32) -> Option<Self> {
        let row = found.area;
        let size = if row.height * 3 < letter_px * 2 {
            letter_px
        } else {
            row.height
        };
        let ink = Ink::of(pixels, found, size)?;
        let stacks = spacing::stacked(&ink.marks);
        let letters: Vec<Rect> = stacks
            .iter()
            .copied()
            .filter(|it| it.height * 9 >= size * 4)
            .collect();
        let baseline = metrics::baseline_of(&ink, &letters)
            .unwrap_or(row.centre().1 - ink.region.y + size * 2 / 5);
        let top = metrics::top_of(&ink, &letters, baseline);
        let cap = top
            .map_or(size, |top| baseline.saturating_sub(top).max(size / 2))
            .max(4) as f32;
        // Letters that run together count for as many as would fit.
        let letter_count = letters
            .iter()
            .map(|it| (it.width as f32 / cap).max(1.0) as usize)
            .sum();
        let grid = Grid::fit(&spacing::with_quotes_joined(stacks, baseline, cap), cap);
        let standing = letters
            .iter()
            .filter(|it| it.bottom().abs_diff(baseline) <= 1);
        let heights: Vec<f32> = standing.map(|it| it.height as f32 / cap).collect();
        let is_in_proportion = letters.iter().all(|it| it.height as f32 <= cap * 1.45);
        let has_two_heights = is_in_proportion
            && heights.iter().any(|it| *it > 0.92)
            && heights.iter().any(|it| (0.62..0.82).contains(it));
        Some(Self {
            ink,
            baseline,
            cap,
            grid,
            glyphs: Vec::new(),
            has_letters: letters.len() > 1,
            has_two_heights,
            letter_count,
        })
    }

    /// An area of its ink, in the picture's pixels.
    pub fn in_picture(&self, area: Rect) -> Rect {
        area.in_whole_of(Some(self.ink.region))
    }

    /// The baseline in the picture's pixels.
    pub fn baseline_y(&self) -> u32 {
        self.ink.region.y + self.baseline
    }

    pub fn cut_ink(&self, area: Rect) -> GrayImage {
        imageops::crop_imm(&self.ink.strength, area.x, area.y, area.width, area.height).to_image()
    }

    pub fn ink_size(&self) -> (u32, u32) {
        self.ink.strength.dimensions()
    }

    /// How many separate marks a glyph is made of.
    pub fn parts_of(&self, glyph: Rect) -> usize {
        self.marks_in(glyph).count()
    }

    /// How many small marks stand above the rest of a glyph, as dots and accents do.
    pub fn accents_of(&self, glyph: Rect) -> usize {
        let lowest = self.baseline as f32 - self.cap * 0.55;
        let is_high =
            |mark: &Rect| mark.bottom() as f32 <= lowest && mark.bottom() < glyph.bottom();
        let is_dot_sized = |mark: &Rect| {
            mark.height >= 2 && mark.width >= 2 && (mark.width as f32) < self.cap * 0.7
        };
        self.marks_in(glyph)
            .filter(is_high)
            .filter(is_dot_sized)
            .count()
    }

    fn marks_in(&self, glyph: Rect) -> impl Iterator<Item = Rect> {
        let marks = self.ink.marks.iter().copied();
        marks.filter(move |mark| glyph.contains(mark.centre()))
    }

    fn inked_area(&self) -> Option<Rect> {
        Some(self.in_picture(self.ink.marks.iter().copied().reduce(Rect::union)?))
    }

    fn as_guide(&self) -> Option<Guide> {
        let area = self
            .inked_area()
            .filter(|_| self.letter_count >= LETTERS_FOR_METRICS)?;
        Some(Guide {
            area,
            baseline: self.baseline_y(),
            cap: self.cap,
            pitch: self.grid.map(|grid| grid.pitch),
        })
    }

    /// Alone, `-` could be `_`, and `so` could be `SO`. Says whether it has a line to tell.
    fn borrow_from_its_line(&mut self, guides: &[Guide]) -> bool {
        let Some(area) = self.inked_area() else {
            return false;
        };
        let level = guides.iter().filter(|guide| {
            let room = (guide.cap * 0.35) as u32;
            let holds = area.y + guide.cap as u32 + room >= guide.baseline
                && area.bottom() <= guide.baseline + room;
            holds && (!self.has_letters || guide.baseline.abs_diff(self.baseline_y()) <= room)
        });
        let Some(guide) = level.min_by_key(|guide| guide.distance_to(area)) else {
            return false;
        };
        if !self.has_letters || area.height as f32 >= guide.cap * 0.6 {
            self.baseline = guide.baseline.saturating_sub(self.ink.region.y);
            self.cap = guide.cap;
            self.has_letters = true;
        }
        true
    }

    /// Takes it to be in the page's usual size, if its marks can be.
    fn borrow_from_the_page(&mut self, usual_cap: f32, is_short: bool) {
        let stacks = spacing::stacked(&self.ink.marks);
        let Some(tallest) = stacks.iter().max_by_key(|stack| stack.height) else {
            return;
        };
        let height = tallest.height as f32 / usual_cap;
        let is_narrow = tallest.width * 3 <= tallest.height * 2;
        let are_quotes = stacks.len() >= 3
            && (0.28..0.6).contains(&height)
            && tallest.width * 2 <= tallest.height * 3;
        // Its own measure came out far lower than this mark, so it is of no letter.
        let towers = self.cap < tallest.height as f32 * 0.7;
        let is_bracket = is_short
            && height < 1.55
            && ((is_narrow && height >= 1.05) || (towers && height >= 0.9));
        if are_quotes {
            self.baseline = tallest.y + usual_cap as u32;
        } else if is_bracket || height < 0.6 {
            self.baseline = (tallest.centre().1 as f32 + usual_cap * 0.4).round() as u32;
            self.has_letters = false;
        } else if !(0.65..0.85).contains(&(self.cap / usual_cap)) {
            return;
        }
        self.cap = usual_cap;
    }

    fn cut_glyphs(&mut self, guides: &[Guide]) {
        let stacks = spacing::stacked(&self.ink.marks);
        let stacks = spacing::with_quotes_joined(stacks, self.baseline, self.cap);
        if let (None, Some(area)) = (self.grid, self.inked_area()) {
            let alike = guides
                .iter()
                .filter(|guide| (guide.cap / self.cap - 1.0).abs() < 0.25);
            let mut nearest: Vec<&Guide> = alike.filter(|guide| guide.area != area).collect();
            nearest.sort_by_key(|guide| guide.distance_to(area));
            let mut pitches = nearest.iter().take(6).filter_map(|guide| guide.pitch);
            self.grid = pitches.find_map(|pitch| Grid::fit_at(&stacks, self.cap, pitch));
        }
        self.glyphs = match self.grid {
            Some(grid) => grid.cut(&self.ink),
            None => spacing::by_gaps(&stacks, self.cap),
        };
    }
}
