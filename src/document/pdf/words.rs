//! Joins the glyphs that a page draws into words. A PDF need not have spaces, only gaps.

use std::{
    collections::HashSet,
    f64::consts::{FRAC_PI_2, TAU},
};

use hayro::{
    hayro_interpret::{
        font::{Glyph, GlyphRun},
        hayro_cmap::{BfString, WritingMode},
    },
    kurbo::{Affine, Point, Rect, Vec2},
};
use unicode_normalization::UnicodeNormalization;

use crate::{document::outline::Word, text::is_right_to_left};

const UNITS_PER_EM: f64 = 1000.0;
/// In ems. The narrowest space of justified text is a little wider.
const MIN_SPACE: f32 = 0.14;
const MIN_RISE: f32 = 0.1;
/// Several times the fullest real page.
const MAX_GLYPHS: usize = 100_000;
/// A bullet or a symbol may have no known letter, and that is no reason to look at the page.
const MAX_UNKNOWN_SHARE: f32 = 0.02;
/// The four quarter turns, and then all that is slanted, such as a watermark.
pub(super) const DIRECTIONS: usize = 5;
const SLANTED: usize = DIRECTIONS - 1;

pub(super) struct Found {
    /// In the order in which they were drawn.
    pub words: Vec<Drawn>,
    /// The words are all of the page's text.
    pub is_complete: bool,
}

pub(super) struct Drawn {
    pub word: Word,
    pub direction: usize,
    /// From its baseline to the top of its capitals, on the page as it is.
    pub area: Rect,
    /// How many glyphs the page had once it was drawn.
    pub last_glyph: usize,
    pub ink: Ink,
}

#[derive(Clone, Copy, Eq, Hash, PartialEq)]
pub(super) enum Ink {
    Plain,
    White,
    /// It can only be searched and selected.
    Invisible,
}

pub(super) struct Words {
    page: Rect,
    found: Found,
    current: Vec<Letter>,
    /// Bold is sometimes faked by drawing twice.
    drawn: HashSet<Impression>,
    glyphs: usize,
    unknown: usize,
}

/// A letter of one size, and where it is in sixteenths of that.
#[derive(Eq, Hash, PartialEq)]
struct Impression {
    text: String,
    font_size: u32,
    ink: Ink,
    cell: (i32, i32),
}

/// In the pixels of the page, once it is turned so that the letter is level.
struct Letter {
    text: String,
    direction: usize,
    left: f32,
    right: f32,
    baseline: f32,
    font_size: f32,
    /// On the page as it is.
    area: Rect,
    number: usize,
    ink: Ink,
}

impl Words {
    pub fn within(page: Rect) -> Self {
        Self {
            page,
            found: Found {
                words: Vec::new(),
                is_complete: true,
            },
            current: Vec::new(),
            drawn: HashSet::new(),
            glyphs: 0,
            unknown: 0,
        }
    }

    /// Leaves out the glyphs that are clipped to outside `shown`.
    pub fn add_run(&mut self, run: &GlyphRun, to_pixels: Affine, shown: Rect, ink: Ink) {
        let is_vertical = run.writing_mode() == WritingMode::Vertical;
        // A stand-in for a missing font is squeezed where it is too wide, but takes the same room.
        let width_of = |transform: Affine| transform.as_coeffs()[0].hypot(transform.as_coeffs()[1]);
        let full_width = run
            .glyphs()
            .iter()
            .map(|it| width_of(it.transform()))
            .fold(0.0, f64::max);
        for glyph in run.glyphs() {
            let unsqueezed = glyph
                .transform()
                .pre_scale_non_uniform(full_width / width_of(glyph.transform()), 1.0);
            let letter = Letter {
                ink,
                ..self.letter(glyph, to_pixels * unsqueezed, is_vertical)
            };
            let with_tails = letter.area.inflate(0.0, f64::from(letter.font_size) * 0.25);
            if shown.is_zero_area() || !shown.overlaps(with_tails) || letter.font_size < 1.0 {
                continue;
            }
            if letter.text.trim().is_empty() {
                if !self.current.last().is_some_and(|it| it.swallows(&letter)) {
                    self.end_word();
                }
                continue;
            }
            self.glyphs += 1;
            self.unknown += usize::from(letter.text.contains(char::REPLACEMENT_CHARACTER));
            if self.glyphs <= MAX_GLYPHS && self.is_new(&letter) {
                self.add(letter);
            }
        }
    }

    /// For when something may have covered or clipped the letters so far, so that drawing one again is no repeat.
    pub fn forget_letters(&mut self) {
        self.drawn = HashSet::new();
    }

    pub fn glyphs(&self) -> usize {
        self.glyphs
    }

    pub fn finish(mut self) -> Found {
        self.end_word();
        if self.unknown as f32 > self.glyphs as f32 * MAX_UNKNOWN_SHARE {
            self.found.is_complete = false;
            self.found
                .words
                .retain(|it| !it.word.text.contains(char::REPLACEMENT_CHARACTER));
        }
        self.found.is_complete &= self.glyphs <= MAX_GLYPHS;
        self.found
    }

    fn letter(&self, glyph: &Glyph, to_pixels: Affine, is_vertical: bool) -> Letter {
        let advance = match glyph {
            Glyph::Outline(glyph) => glyph.advance_width(),
            Glyph::Type3(glyph) => glyph.advance_width(),
        };
        let advance = advance.map_or(UNITS_PER_EM / 2.0, f64::from);
        let body = Rect::new(0.0, 0.0, advance, UNITS_PER_EM * 0.7);
        let (start, step) = if is_vertical {
            (
                Point::new(UNITS_PER_EM * 0.15, UNITS_PER_EM * 0.85),
                Vec2::new(0.0, -UNITS_PER_EM),
            )
        } else {
            (Point::ZERO, Vec2::new(advance, 0.0))
        };
        let on_page = |offset: Vec2| to_pixels * (start + offset) - to_pixels * start;
        let heading = on_page(if is_vertical {
            step
        } else {
            Vec2::new(1.0, 0.0)
        });
        let turns = heading.atan2().rem_euclid(TAU) / FRAC_PI_2;
        let is_slanted = (turns - turns.round()).abs() > 0.1;
        let quarter_turns = turns.round() as usize % 4;
        let origin = if is_slanted {
            Affine::rotate(-heading.atan2()) * (to_pixels * start)
        } else {
            self.turned(to_pixels * start, quarter_turns)
        };
        Letter {
            text: text_of(glyph),
            direction: if is_slanted { SLANTED } else { quarter_turns },
            left: origin.x as f32,
            right: (origin.x + on_page(step).length()) as f32,
            baseline: origin.y as f32,
            font_size: on_page(Vec2::new(0.0, UNITS_PER_EM)).length() as f32,
            area: to_pixels.transform_rect_bbox(body),
            number: self.glyphs + 1,
            ink: Ink::Plain,
        }
    }

    fn turned(&self, Point { x, y }: Point, quarter_turns: usize) -> Point {
        let (width, height) = (self.page.width(), self.page.height());
        let places = [
            (x, y),
            (y, width - x),
            (width - x, height - y),
            (height - y, x),
        ];
        places[quarter_turns].into()
    }

    fn is_new(&mut self, letter: &Letter) -> bool {
        let cell = f64::from(letter.font_size) / 16.0;
        let x = (letter.area.x0 / cell) as i32;
        let y = (letter.area.y0 / cell) as i32;
        let mut key = Impression {
            text: letter.text.clone(),
            font_size: letter.font_size.to_bits(),
            ink: letter.ink,
            cell: (x, y),
        };
        for near in (x - 1..=x + 1).flat_map(|x| (y - 1..=y + 1).map(move |y| (x, y))) {
            key.cell = near;
            if self.drawn.contains(&key) {
                return false;
            }
        }
        self.drawn.insert(Impression {
            cell: (x, y),
            ..key
        })
    }

    fn add(&mut self, mut letter: Letter) {
        match self.current.first().zip(self.current.last()) {
            Some((_, last)) if !last.touches(&letter) => self.end_word(),
            Some((_, last)) if last.rise_to(&letter).abs() < MIN_RISE => {}
            // Without a sign, a power or a footnote would run into the number before it.
            Some((first, _)) if first.has_as_index(&letter) => {
                let is_raised = first.rise_to(&letter) > 0.0;
                letter.text.insert(0, if is_raised { '^' } else { '_' });
            }
            Some((_, last))
                if last.rise_to(&letter).abs() < 0.3 && last.font_size == letter.font_size => {}
            _ => self.end_word(),
        }
        self.current.push(letter);
    }

    fn end_word(&mut self) {
        let mut letters = std::mem::take(&mut self.current);
        let Some(first) = letters.first() else { return };
        let Letter {
            direction,
            baseline,
            font_size,
            ink,
            ..
        } = *first;
        let width = first.right - first.left;
        if letters.iter().any(|it| it.text.contains(is_right_to_left)) {
            in_reading_order(&mut letters);
        }
        let text: String = letters.iter().map(|letter| letter.text.as_str()).collect();
        let is_even = letters
            .iter()
            .all(|it| (it.right - it.left - width).abs() < 0.01);
        let has_pitch =
            is_even && letters.len() > 2 && text.contains(|c: char| c.is_ascii_lowercase());
        let mut word = Word {
            text: text.nfc().collect(),
            left: letters.iter().map(|it| it.left).fold(f32::MAX, f32::min),
            right: letters.iter().map(|it| it.right).fold(f32::MIN, f32::max),
            baseline,
            font_size,
            pitch: has_pitch.then_some(width),
        };
        let area = letters
            .iter()
            .fold(letters[0].area, |area, it| area.union(it.area));
        let centre = area.center();
        if direction == SLANTED {
            let half = (word.right - word.left) / 2.0;
            word.left = centre.x as f32 - half;
            word.right = centre.x as f32 + half;
            word.baseline = centre.y as f32;
        }
        let is_one_ink = letters.iter().all(|it| it.ink == ink);
        self.found.words.push(Drawn {
            word,
            direction,
            area,
            last_glyph: letters.iter().map(|it| it.number).max().unwrap_or(0),
            ink: if is_one_ink { ink } else { Ink::Plain },
        });
    }
}

impl Letter {
    /// Along the line, whatever their heights.
    fn touches(&self, next: &Self) -> bool {
        let gap = (next.left - self.right).max(self.left - next.right);
        let is_back = next.right < self.left + 0.01 && !next.text.contains(is_right_to_left);
        self.direction == next.direction
            && (self.ink == Ink::Invisible) == (next.ink == Ink::Invisible)
            && gap < self.font_size.max(next.font_size) * MIN_SPACE
            && !is_back
    }

    /// Some typesetters pad a ligature with a space, which lies within it.
    fn swallows(&self, space: &Self) -> bool {
        self.text.chars().count() > 1 && space.left < self.right - self.font_size * MIN_SPACE
    }

    /// In ems.
    fn rise_to(&self, other: &Self) -> f32 {
        (self.baseline - other.baseline) / self.font_size.max(other.font_size)
    }

    fn has_as_index(&self, other: &Self) -> bool {
        other.font_size < self.font_size * 0.9
            && (MIN_RISE..0.6).contains(&self.rise_to(other).abs())
    }
}

/// From the right, except within numbers and Latin words.
fn in_reading_order(letters: &mut [Letter]) {
    letters.sort_by(|a, b| b.right.total_cmp(&a.right));
    let runs_rightwards = |it: &Letter| {
        it.text
            .chars()
            .all(|c| c.is_numeric() || c.is_ascii_alphabetic())
    };
    for run in letters.chunk_by_mut(|a, b| runs_rightwards(a) && runs_rightwards(b)) {
        run.reverse();
    }
}

fn text_of(glyph: &Glyph) -> String {
    let text = match glyph.as_unicode() {
        Some(BfString::Char(c)) => c.to_string(),
        Some(BfString::String(text)) => text,
        None => char::REPLACEMENT_CHARACTER.to_string(),
    };
    let mut plain = String::new();
    for c in text.chars() {
        match c {
            // Radicals that stand for whole characters, ligatures, and the joined forms of Arabic.
            '\u{2f00}'..='\u{2fdf}' | '\u{fb00}'..='\u{fdff}' | '\u{fe70}'..='\u{fefc}' => {
                plain.extend(std::iter::once(c).nfkc());
            }
            '\u{ad}' => plain.push('-'),
            // Word's bullets, from the Symbol and Wingdings fonts.
            '\u{f0b7}' | '\u{f0a7}' => plain.push('•'),
            c if c.is_whitespace() => plain.push(' '),
            '\u{e000}'..='\u{f8ff}' => plain.push(char::REPLACEMENT_CHARACTER),
            c if c.is_control() => plain.push(char::REPLACEMENT_CHARACTER),
            c => plain.push(c),
        }
    }
    plain
}
