//! One word's reading, glyph by glyph, checked against what the ink shows.

use std::ops::Range;

use super::{
    align::{Aligner, widths},
    atlas::Atlas,
    evidence::Evidence,
};
use crate::{
    ocr::{
        line::{Gap, Strip},
        recognize::Character,
    },
    picture::Rect,
    text::is_cjk,
};

/// Some ink, and what it says.
#[derive(Clone, Debug)]
pub(super) struct Piece {
    /// Among the strip's.
    pub glyphs: Range<usize>,
    pub area: Rect,
    /// Empty if the recogniser passed over it.
    pub text: String,
    pub chance: f32,
    pub has_space_before: bool,
    /// It is known by its shape, and no vote can change that.
    pub is_sign: bool,
}

#[derive(Clone, Debug, Default)]
pub(super) struct WordReading {
    pub pieces: Vec<Piece>,
    /// Characters for which there is no ink.
    surplus: usize,
}

impl WordReading {
    pub fn of(strip: &Strip, word: &Range<usize>, characters: &[Character]) -> Self {
        let areas: Vec<Rect> = strip.glyphs[word.clone()]
            .iter()
            .map(|glyph| glyph.area)
            .collect();
        let aligner = Aligner {
            glyphs: &areas,
            characters,
            cap: strip.cap,
            is_on_grid: strip.grid.is_some(),
        };
        let is_among_cjk = characters.iter().filter(|it| is_cjk(it.char())).count() > 1;
        let mut reading = Self::default();
        for pairing in aligner.align() {
            let glyphs = pairing.glyphs;
            let read = &characters[pairing.characters];
            let Some(area) = areas[glyphs.clone()].iter().copied().reduce(Rect::union) else {
                reading.add_surplus(&read[0], strip);
                continue;
            };
            let glyphs = word.start + glyphs.start..word.start + glyphs.end;
            let mut piece = Piece {
                has_space_before: is_spaced(strip, glyphs.start, read.first()),
                text: read.iter().map(Character::char).collect(),
                chance: read
                    .iter()
                    .map(Character::chance)
                    .reduce(f32::min)
                    .unwrap_or(0.0),
                is_sign: false,
                glyphs,
                area,
            };
            if piece.glyphs.len() == 1
                && (read.len() <= 1 || read.iter().all(|it| it.char() == '_'))
            {
                piece.apply_evidence(strip, read, is_among_cjk);
            }
            piece.check_for_missed_letter(strip);
            // On a grid, a speck of noise takes up a whole cell.
            let follows_space = read.first().is_some_and(|it| it.chance_of_space > 0.8);
            if strip.grid.is_some()
                && follows_space
                && reading.pieces.pop_if(|it| it.is_noise(strip)).is_some()
            {
                piece.has_space_before = true;
            }
            reading.pieces.push(piece);
        }
        reading.set_icons_apart(strip);
        reading
    }

    /// A large shape that was passed over is no part of the word beside it.
    fn set_icons_apart(&mut self, strip: &Strip) {
        for index in 1..self.pieces.len() {
            let has_gap = strip.glyphs[self.pieces[index].glyphs.start].gap_before != Gap::None;
            let pair = &self.pieces[index - 1..=index];
            if has_gap && pair.iter().any(|it| it.is_icon(strip)) {
                self.pieces[index].has_space_before = true;
            }
        }
    }

    /// On a grid the cells are certain, so it was doubled. Elsewhere its ink may be too faint.
    fn add_surplus(&mut self, character: &Character, strip: &Strip) {
        self.surplus += 1;
        let Some(last) = self.pieces.last_mut() else {
            return;
        };
        if strip.grid.is_none() && !last.text.ends_with(character.char()) {
            last.text.push(character.char());
            last.chance = last.chance.min(character.chance());
        }
    }

    pub fn misfits(&self) -> usize {
        let missed = self.pieces.iter().filter(|piece| piece.text.is_empty());
        self.surplus + missed.count()
    }

    /// That of its least certain piece.
    pub fn chance(&self) -> f32 {
        self.pieces
            .iter()
            .map(|piece| piece.chance)
            .fold(1.0, f32::min)
    }

    /// Lower is better.
    pub fn doubt(&self) -> f32 {
        let unlikeliness = self.pieces.iter().map(|piece| -piece.chance.max(0.1).ln());
        unlikeliness.sum::<f32>() + self.surplus as f32
    }

    pub fn cast_votes(&self, glyphs: &Range<usize>, forms: &[usize], atlas: &mut Atlas) {
        // Where something was missed or doubled, its neighbours may be paired wrongly.
        if self.misfits() > 0 {
            return;
        }
        for piece in &self.pieces {
            let glyph = piece.glyphs.start;
            if piece.glyphs.len() == 1 && glyphs.contains(&glyph) && piece.text.is_ascii() {
                atlas.vote(forms[glyph], &piece.text, piece.chance);
            }
        }
    }

    pub fn follow_majority(&mut self, strip: &Strip, forms: &[usize], atlas: &Atlas) {
        for piece in self
            .pieces
            .iter_mut()
            .filter(|it| it.glyphs.len() == 1 && !it.is_sign)
        {
            let Some((text, chance)) = atlas.majority(forms[piece.glyphs.start]) else {
                continue;
            };
            let is_like_for_like = piece.text.chars().count() <= text.chars().count().max(1);
            // Off a grid, a letter that seems to be missed has mostly been given to its neighbour.
            let would_double =
                piece.text.is_empty() && strip.grid.is_none() && text.contains(char::is_alphabetic);
            if piece.text == text {
                piece.chance = piece.chance.max(chance);
            } else if is_like_for_like && !would_double && !piece.text.chars().any(is_cjk) {
                piece.text = text.into();
                piece.chance = chance;
            }
        }
    }
}

/// Where the ink leaves it open, the wider the gap, the less the recogniser has to say for it.
fn is_spaced(strip: &Strip, glyph: usize, read: Option<&Character>) -> bool {
    if strip.glyphs[glyph].gap_before == Gap::Space || strip.grid.is_some() {
        return false;
    }
    let gap = strip.glyphs[glyph]
        .area
        .x
        .saturating_sub(strip.glyphs[glyph - 1].area.right());
    let needed = match gap as f32 / strip.cap {
        0.42.. => 0.1,
        0.3.. => 0.3,
        0.2.. => 0.6,
        _ => 0.85,
    };
    read.is_some_and(|character| character.chance_of_space >= needed)
}

impl Piece {
    /// Without the recogniser, if the glyph is a sign or has been settled, and its gap is certain.
    pub fn known(
        strip: &Strip,
        index: usize,
        settled: Option<&str>,
        is_alone: bool,
    ) -> Option<Self> {
        let glyph = strip.glyphs[index];
        let sign = strip
            .sign(glyph.area)
            .filter(|_| strip.grid.is_some() || is_alone);
        let is_sign = sign.is_some();
        let text = sign.or_else(|| settled.map(String::from))?;
        (glyph.gap_before != Gap::Unsure).then_some(Self {
            glyphs: index..index + 1,
            area: glyph.area,
            text,
            chance: 1.0,
            has_space_before: false,
            is_sign,
        })
    }

    fn is_noise(&self, strip: &Strip) -> bool {
        self.text.is_empty() && (self.area.height as f32) < strip.cap * 0.5
    }

    fn is_icon(&self, strip: &Strip) -> bool {
        let width = self.area.width as f32;
        let height = self.area.height as f32;
        self.text.is_empty()
            && strip.grid.is_none()
            && height >= strip.cap * 0.9
            && (width >= strip.cap * 0.9 || height >= strip.cap * 1.4)
    }

    /// Ink that is too wide for its characters, or has an accent that they lack, holds a missed
    /// letter.
    fn check_for_missed_letter(&mut self, strip: &Strip) {
        let most: f32 = self.text.chars().map(|c| widths(c).most).sum();
        let is_too_wide = self.area.width as f32 > (most + 0.3) * strip.cap;
        let are_plain_letters = self.text.chars().all(|c| c.is_ascii_alphabetic());
        let dots = self.text.matches(['i', 'j']).count();
        let has_stray_accent = are_plain_letters && strip.accents_of(self.area) > dots;
        if !self.is_sign && (is_too_wide || has_stray_accent) {
            self.chance = self.chance.min(0.3);
        }
    }

    /// For one glyph that was read as one character, or as none.
    fn apply_evidence(&mut self, strip: &Strip, read: &[Character], is_among_cjk: bool) {
        let is_cjk_stroke =
            is_among_cjk && read.iter().any(|it| is_cjk(it.char()) && it.chance() > 0.9);
        let is_taken_for_stem = read
            .iter()
            .all(|it| "1lI|".contains(it.char()) || it.chance() < 0.6);
        let bracket = strip
            .square_bracket(self.area)
            .filter(|_| is_taken_for_stem);
        let sign = strip.sign(self.area).or(bracket.map(String::from));
        let is_sure_letter = read
            .iter()
            .any(|it| it.char().is_ascii_alphabetic() && it.chance() > 0.9);
        let is_overruled = is_cjk_stroke || (is_sure_letter && !is_taken_for_stem);
        if let Some(sign) = sign.filter(|_| !is_overruled) {
            self.text = sign;
            self.chance = 1.0;
            self.is_sign = true;
        } else if let [read] = read {
            let evidence = Evidence {
                strip,
                area: self.area,
                is_among_cjk,
            };
            let choice = evidence.choose(read);
            self.text = choice.char.into();
            self.chance = choice.chance;
        }
    }
}
