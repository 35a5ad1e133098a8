//! Decides of each word whether it was read, is an icon, or is text that could not be read.

use unicode_normalization::UnicodeNormalization;
use unicode_width::UnicodeWidthChar;

use super::word::{Piece, WordReading};
use crate::{
    ocr::{line::Strip, placed::Placed},
    picture::Rect,
    text::is_cjk,
};

/// A piece less likely than this is no better than a guess.
const GUESS: f32 = 0.5;
/// With this share of its letters missed or guessed, a row is in a script that the model lacks.
const FOREIGN_SHARE: f32 = 0.2;

/// The model has the Greek of formulas and units. From words it drops every accented letter.
const LETTERS_OF_A_GREEK_WORD: usize = 3;

struct Word<'a> {
    pieces: &'a [Piece],
    strip: &'a Strip,
}

pub(super) fn words_of(strip: &Strip, readings: &[WordReading]) -> Vec<Placed> {
    let spaced = readings
        .iter()
        .flat_map(|it| it.pieces.chunk_by(|_, next| !next.has_space_before));
    let mut words: Vec<Word> = spaced.map(|pieces| Word { pieces, strip }).collect();
    let has_cjk = words
        .iter()
        .any(|word| word.text().chars().filter(|c| is_cjk(*c)).count() > 1);
    words.retain(|word| word.is_missed_cell() || !word.is_icon(has_cjk));

    let failed: f32 = words.iter().map(Word::failed_width).sum();
    let total: f32 = words.iter().map(Word::letter_width).sum();
    let is_greek = words
        .iter()
        .any(|word| word.greek_letters() >= LETTERS_OF_A_GREEK_WORD);
    let is_foreign = is_greek || (failed >= strip.cap * 1.5 && failed >= total * FOREIGN_SHARE);
    let mut placed: Vec<Placed> = Vec::new();
    for word in words {
        let is_lost =
            word.failed_width() * 2.0 > word.letter_width() && word.failed_width() > strip.cap;
        let is_unread = is_lost || word.is_missed_cell() || (is_foreign && !word.is_beyond_doubt());
        let next = Placed {
            text: (!is_unread).then(|| word.text()),
            area: strip.in_picture(word.area()),
            confidence: if is_unread { 0.0 } else { word.confidence() },
            baseline: strip.baseline_y(),
            cap: strip.cap,
            pitch: strip.grid.map(|grid| grid.pitch),
        };
        match placed.last_mut() {
            Some(last) if is_one_with(last, &next) => last.append(next),
            _ if next.text.as_deref() == Some("") => {}
            _ => placed.push(next),
        }
    }
    placed
}

/// Chinese and Japanese have no spaces, though their punctuation leaves gaps as wide.
fn is_one_with(first: &Placed, second: &Placed) -> bool {
    let (Some(before), Some(after)) = (&first.text, &second.text) else {
        return first.text == second.text;
    };
    let gap = second.area.x.saturating_sub(first.area.right()) as f32 / first.cap;
    let ends = [before.chars().next_back(), after.chars().next()].map(|c| c.unwrap_or(' '));
    let is_wide_stop = ends
        .iter()
        .any(|c| c.width() == Some(2) && !c.is_alphanumeric() && *c < '\u{1f000}');
    // Many kana are narrow, and leave more of their square empty.
    let has_kana = ends.iter().any(|c| ('ぁ'..='ヿ').contains(c));
    let widest_gap = if has_kana { 0.7 } else { 0.36 };
    (is_wide_stop && gap < 1.1) || (ends.iter().all(|c| is_cjk(*c)) && gap < widest_gap)
}

impl Word<'_> {
    fn text(&self) -> String {
        self.pieces
            .iter()
            .map(|piece| piece.text.as_str())
            .collect()
    }

    fn area(&self) -> Rect {
        self.pieces
            .iter()
            .map(|piece| piece.area)
            .reduce(Rect::union)
            .expect("a word has a piece")
    }

    /// Specks and icons that were passed over do not count.
    fn confidence(&self) -> f32 {
        let counted = self
            .pieces
            .iter()
            .filter(|it| !it.text.is_empty() || !self.is_ornament(it));
        counted.map(|piece| piece.chance).fold(1.0, f32::min)
    }

    fn is_ornament(&self, piece: &Piece) -> bool {
        let Rect { width, height, .. } = piece.area;
        let is_speck = (width.max(height) as f32) < self.strip.cap * 0.3;
        let is_at_start = piece.glyphs == self.pieces[0].glyphs;
        let is_icon =
            is_at_start && width.min(height) as f32 >= self.strip.cap && self.text().is_ascii();
        self.strip.grid.is_none() && (is_speck || is_icon)
    }

    fn letters(&self) -> impl Iterator<Item = &Piece> {
        self.pieces
            .iter()
            .filter(|piece| piece.area.height as f32 >= self.strip.cap * 0.5)
    }

    fn greek_letters(&self) -> usize {
        self.text()
            .chars()
            .filter(|c| ('Ά'..='ώ').contains(c))
            .count()
    }

    fn letter_width(&self) -> f32 {
        self.letters().map(|piece| piece.area.width as f32).sum()
    }

    fn failed_width(&self) -> f32 {
        let failed = self.letters().filter(|piece| piece.chance < GUESS);
        failed.map(|piece| piece.area.width as f32).sum()
    }

    /// It fills a cell of the grid as a character does, but was passed over or guessed at.
    fn is_missed_cell(&self) -> bool {
        let Rect { width, height, .. } = self.area();
        let fills_cell = self
            .strip
            .grid
            .is_some_and(|grid| (0.45..=1.0).contains(&(width as f32 / grid.pitch)));
        fills_cell
            && (0.9..1.45).contains(&(height as f32 / self.strip.cap))
            && self.confidence() < GUESS
    }

    /// One shape by itself that is no plain character.
    fn is_icon(&self, row_has_cjk: bool) -> bool {
        let area = self.area();
        let text = self.text();
        let is_compact = area.width as f32 <= (area.height as f32 * 1.7).max(self.strip.cap * 1.2);
        let is_partly_read = !text.is_empty() && self.letters().count() > 1;
        if !is_compact || is_partly_read || text.chars().count() > 2 {
            return false;
        }
        let is_square =
            area.width * 10 >= area.height * 9 && area.height as f32 >= self.strip.cap * 0.85;
        let needed = match text.chars().next() {
            None => return true,
            Some(c) if is_cjk(c) && row_has_cjk => GUESS,
            Some(c) if is_cjk(c) => 0.995,
            Some(c) if !c.is_ascii() => 0.8,
            Some(c) if c.is_ascii_punctuation() && self.strip.grid.is_some() => return false,
            Some(_) if is_square && self.strip.grid.is_none() && self.pieces.len() == 1 => 0.95,
            Some(_) => GUESS,
        };
        self.confidence() < needed
    }

    /// Beside letters that the model lacks, a word can be their look-alike, as `на` is of `Ha`.
    fn is_beyond_doubt(&self) -> bool {
        let text = self.text();
        let has_all_marks = self
            .pieces
            .iter()
            .all(|it| self.strip.parts_of(it.area) <= most_parts(&it.text));
        let is_telling = text.chars().count() >= 4 || !text.chars().any(char::is_alphabetic);
        let is_sure = self.confidence() >= 0.9 && self.failed_width() == 0.0;
        is_sure && self.greek_letters() == 0 && is_telling && has_all_marks
    }
}

/// How many separate marks these characters can have. More are accents that were not read.
fn most_parts(text: &str) -> usize {
    let parts = text.nfd().map(|c| match c {
        'i' | 'j' | '0' => 2,
        c if c.is_ascii_alphanumeric() || c.width() == Some(0) => 1,
        c if is_cjk(c) => 20,
        _ => 3,
    });
    parts.sum()
}
