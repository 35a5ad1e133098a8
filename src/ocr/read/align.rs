//! Pairs the recogniser's characters with the glyphs of the ink, which shows what it missed or
//! doubled.

use std::ops::Range;

use unicode_width::UnicodeWidthChar;

use crate::{ocr::recognize::Character, picture::Rect};

/// Some glyphs, and the characters that they were read as. Either may be none.
#[derive(Debug, PartialEq)]
pub(super) struct Pairing {
    pub glyphs: Range<usize>,
    pub characters: Range<usize>,
}

/// Glyphs and characters that one pairing may take: parts of a character, or letters that touch.
const MAX_GLYPHS: usize = 4;
const MAX_CHARACTERS: usize = 12;
/// No pairing strays further than this from the diagonal, so a long word takes linear time.
const BAND: usize = 40;

/// The cheapest way to pair the first few glyphs with the first few characters.
#[derive(Clone, Copy)]
struct Path {
    cost: f32,
    /// How many of each its last pairing takes.
    glyphs: usize,
    characters: usize,
}

impl Path {
    const UNREACHED: Self = Self {
        cost: f32::INFINITY,
        glyphs: 0,
        characters: 0,
    };
}

pub(super) struct Aligner<'a> {
    pub glyphs: &'a [Rect],
    pub characters: &'a [Character],
    pub cap: f32,
    /// Each glyph is exactly one cell of a fixed-width font.
    pub is_on_grid: bool,
}

impl Aligner<'_> {
    pub fn align(&self) -> Vec<Pairing> {
        let rows = self.glyphs.len() + 1;
        let columns = self.characters.len() + 1;
        let mut best = vec![Path::UNREACHED; rows * columns];
        best[0].cost = 0.0;
        for glyph in 0..rows {
            let diagonal = glyph * columns / rows;
            let band = BAND + columns / rows;
            for character in diagonal.saturating_sub(band)..columns.min(diagonal + band + 1) {
                let so_far = best[glyph * columns + character].cost;
                for (glyphs, characters) in steps(rows - 1 - glyph, columns - 1 - character) {
                    let cost = so_far
                        + self.cost(glyph..glyph + glyphs, character..character + characters);
                    let cell = &mut best[(glyph + glyphs) * columns + character + characters];
                    if cost < cell.cost {
                        *cell = Path {
                            cost,
                            glyphs,
                            characters,
                        };
                    }
                }
            }
        }

        let mut pairings = Vec::new();
        let mut glyph = rows - 1;
        let mut character = columns - 1;
        while glyph + character > 0 {
            let Path {
                glyphs, characters, ..
            } = best[glyph * columns + character];
            pairings.push(Pairing {
                glyphs: glyph - glyphs..glyph,
                characters: character - characters..character,
            });
            glyph -= glyphs;
            character -= characters;
        }
        pairings.reverse();
        pairings
    }

    /// Roughly, in characters' widths, how badly these fit each other.
    fn cost(&self, glyphs: Range<usize>, characters: Range<usize>) -> f32 {
        let read = &self.characters[characters];
        let inked = &self.glyphs[glyphs];
        let Some(area) = inked.iter().copied().reduce(Rect::union) else {
            return 1.3;
        };
        if read.is_empty() {
            return 1.2;
        }
        let middle = area.x as f32 + area.width as f32 / 2.0;
        let offset = ((read[0].x + read[read.len() - 1].x) / 2.0 - middle).abs() / self.cap;
        let width = area.width as f32 / self.cap;
        let least: f32 = read.iter().map(|it| widths(it.char()).least).sum();
        let most: f32 = read.iter().map(|it| widths(it.char()).most).sum();
        let misfit = (least - width).max(width - most).max(0.0);
        let grouping = match (inked.len(), read.len()) {
            (1, 1) => 0.0,
            (parts, 1)
                if has_parts(read[0].char()) && !(self.is_on_grid && read[0].char().is_ascii()) =>
            {
                0.05 * parts as f32
            }
            _ if self.is_on_grid => 3.0,
            (1, touching) => 0.15 * touching as f32,
            // Not a letter that fell apart, but one that was missed beside another.
            _ if inked.iter().filter(|it| self.is_letter_sized(it)).count() > 1 => 1.6,
            (parts, _) => 0.9 * (parts - 1) as f32,
        };
        let spaces: f32 = read[1..].iter().map(|it| it.chance_of_space).sum();
        (offset - 0.25).max(0.0) * 1.5 + misfit * 2.0 + grouping + spaces * 2.0
    }

    fn is_letter_sized(&self, glyph: &Rect) -> bool {
        glyph.width as f32 >= self.cap * 0.45 && glyph.height as f32 >= self.cap * 0.6
    }
}

fn steps(glyphs_left: usize, characters_left: usize) -> impl Iterator<Item = (usize, usize)> {
    let touching = (0..=MAX_CHARACTERS).map(|characters| (1, characters));
    let in_parts = (2..=MAX_GLYPHS).map(|glyphs| (glyphs, 1));
    let all = touching.chain(in_parts).chain([(0, 1)]);
    all.filter(move |&(glyphs, characters)| glyphs <= glyphs_left && characters <= characters_left)
}

/// Whether its strokes may stand side by side without touching.
fn has_parts(c: char) -> bool {
    c.width() == Some(2) || "\"“”%…«»≠≤≥→←⇒".contains(c)
}

/// How wide a character's ink can be, in heights of a capital.
pub(super) struct Widths {
    pub least: f32,
    pub most: f32,
}

pub(super) fn widths(c: char) -> Widths {
    let (least, most) = match c {
        _ if c.width() == Some(2) && c.is_alphabetic() => (0.6, 1.6),
        '.' | ',' | ':' | ';' | '\'' | '!' | '|' | '`' => (0.05, 0.45),
        'i' | 'l' | 'I' | 'j' | '1' | '(' | ')' | '[' | ']' | 't' | 'f' | 'r' | '"' | '-' => {
            (0.08, 0.9)
        }
        'm' | 'w' | 'M' | 'W' | '@' | '%' => (0.55, 1.5),
        _ if c.is_ascii_alphanumeric() => (0.42, 1.1),
        _ if c.is_ascii() => (0.25, 1.0),
        _ => (0.05, 1.8),
    };
    Widths { least, most }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// For each pairing, how many glyphs and characters it has.
    fn aligned(
        glyphs: &[(u32, u32)],
        read: &[(char, f32)],
        is_on_grid: bool,
    ) -> Vec<(usize, usize)> {
        let glyphs: Vec<Rect> = glyphs
            .iter()
            .map(|&(x, width)| Rect {
                x,
                y: 0,
                width,
                height: 9,
            })
            .collect();
        let characters: Vec<Character> = read
            .iter()
            .map(|&(c, x)| Character {
                candidates: vec![(c, 1.0)],
                x,
                chance_of_space: 0.0,
            })
            .collect();
        let aligner = Aligner {
            glyphs: &glyphs,
            characters: &characters,
            cap: 10.0,
            is_on_grid,
        };
        aligner
            .align()
            .iter()
            .map(|it| (it.glyphs.len(), it.characters.len()))
            .collect()
    }

    #[test]
    fn missed_doubled_touching_and_split_characters_are_told_apart() {
        let cells = [(0, 7), (8, 7), (16, 7)];
        assert_eq!(
            aligned(&cells, &[('a', 4.0), ('c', 20.0)], true),
            [(1, 1), (1, 0), (1, 1)]
        );
        assert_eq!(
            aligned(&cells[..1], &[('1', 3.0), ('1', 8.0)], true),
            [(1, 1), (0, 1)]
        );
        assert_eq!(
            aligned(&[(0, 14)], &[('a', 3.0), ('c', 11.0)], false),
            [(1, 2)]
        );
        assert_eq!(
            aligned(&[(0, 2), (4, 2), (8, 2)], &[('川', 5.0)], false),
            [(3, 1)]
        );
    }

    #[test]
    fn every_glyph_and_character_is_paired_once() {
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..200 {
            let glyphs: Vec<_> = (0..random.u32(1..120))
                .map(|it| (it * 9, random.u32(1..9)))
                .collect();
            let read: Vec<_> = (0..random.u32(..120))
                .map(|it| ('a', it as f32 * 7.0))
                .collect();
            let pairs = aligned(&glyphs, &read, random.bool());
            let totals = pairs
                .iter()
                .fold((0, 0), |sum, it| (sum.0 + it.0, sum.1 + it.1));
            assert_eq!(totals, (glyphs.len(), read.len()));
        }
    }
}
