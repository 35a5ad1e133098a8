//! Reads strips of clean ink: each distinct glyph by the recogniser until it is settled, and each
//! doubtful word twice.

mod align;
mod atlas;
mod case;
mod compose;
mod evidence;
mod verdict;
mod word;
mod zeros;

use std::ops::Range;

use atlas::Atlas;
use compose::{Setting, read_words};
use rayon::prelude::*;
use word::{Piece, WordReading};
use zeros::Ring;

use super::{
    line::{Gap, Strip},
    network::Job,
    placed::Placed,
    recognize::Recognizer,
};
use crate::error::Result;

/// Cells keep letters apart, so they bear more narrowing.
const FIRST_READING_ON_GRID: Setting = Setting {
    cap_px: 31.0,
    narrowing: 0.62,
};
const FIRST_READING: Setting = Setting {
    cap_px: 29.0,
    narrowing: 0.76,
};
const SECOND_READING: Setting = Setting {
    cap_px: 31.0,
    narrowing: 0.9,
};
const SURE_ENOUGH: f32 = 0.75;
/// Known glyphs that are shown on each side of an unknown one.
const CONTEXT_CELLS: usize = 2;
/// How much less doubt a second reading must leave, to replace the first.
const CLEARLY_BETTER: f32 = 0.2;
const MAX_CONTEXT_GLYPHS: usize = 8;
/// What one round teaches saves work in the next. The number is fixed, so that a picture reads the
/// same on any machine.
const STRIPS_PER_ROUND: usize = 8;

struct Line<'a> {
    strip: &'a Strip,
    /// For each glyph, its number in the atlas.
    forms: Vec<usize>,
    /// Stretches of glyphs with no certain space in them.
    words: Vec<Range<usize>>,
    readings: Vec<Outcome>,
}

struct Outcome {
    reading: WordReading,
    /// The glyphs that the recogniser saw, which alone are news to the atlas.
    recognised: Range<usize>,
}

/// The words of each strip. If time runs out, of the first strips only.
pub(super) fn read_strips(
    strips: &[&Strip],
    recognizer: &Recognizer,
    job: &Job,
) -> Result<Vec<Vec<Placed>>> {
    let mut atlas = Atlas::default();
    let mut lines: Vec<Line> = strips
        .iter()
        .map(|strip| Line::new(strip, &mut atlas))
        .collect();
    let mut finished = 0;
    for round in lines.chunks_mut(STRIPS_PER_ROUND) {
        if job.should_stop() {
            break;
        }
        round
            .iter_mut()
            .par_bridge()
            .try_for_each(|line| line.read(&atlas, recognizer, job))?;
        for line in &*round {
            line.cast_votes(&mut atlas);
        }
        finished += round.len();
    }
    lines.truncate(finished);
    lines.iter_mut().for_each(|line| line.settle(&atlas));
    zeros::settle(lines.iter_mut().flat_map(Line::rings).collect());
    Ok(lines.into_iter().map(Line::into_words).collect())
}

impl<'a> Line<'a> {
    fn new(strip: &'a Strip, atlas: &mut Atlas) -> Self {
        let mut words = Vec::new();
        let mut start = 0;
        for word in strip
            .glyphs
            .chunk_by(|_, next| next.gap_before != Gap::Space)
        {
            words.push(start..start + word.len());
            start += word.len();
        }
        let forms = strip
            .glyphs
            .iter()
            .map(|glyph| atlas.identify(strip, glyph.area))
            .collect();
        Self {
            strip,
            forms,
            words,
            readings: Vec::new(),
        }
    }

    fn read(&mut self, atlas: &Atlas, recognizer: &Recognizer, job: &Job) -> Result<()> {
        let unknown: Vec<Range<usize>> = self
            .words
            .iter()
            .map(|it| self.unknown_part(it, atlas))
            .collect();
        let wanted: Vec<Range<usize>> = unknown
            .iter()
            .filter(|it| !it.is_empty())
            .cloned()
            .collect();
        let setting = if self.strip.grid.is_some() {
            FIRST_READING_ON_GRID
        } else {
            FIRST_READING
        };
        let mut read = read_words(self.strip, &wanted, setting, recognizer, job)?.into_iter();
        for (word, unknown) in self.words.iter().zip(unknown) {
            let known =
                |glyphs: Range<usize>| glyphs.filter_map(|it| self.known_piece(word, it, atlas));
            let mut reading = WordReading::default();
            if !unknown.is_empty() {
                reading = WordReading::of(self.strip, &unknown, &read.next().unwrap_or_default());
            }
            reading.pieces.splice(..0, known(word.start..unknown.start));
            reading.pieces.extend(known(unknown.end..word.end));
            self.readings.push(Outcome {
                reading,
                recognised: unknown,
            });
        }
        self.read_doubtful_again(atlas, recognizer, job)
    }

    fn read_doubtful_again(
        &mut self,
        atlas: &Atlas,
        recognizer: &Recognizer,
        job: &Job,
    ) -> Result<()> {
        let doubtful =
            (0..self.words.len()).filter(|&it| !self.is_icon(it) && self.is_doubtful(it, atlas));
        let wanted = self.with_context(doubtful);
        let words: Vec<Range<usize>> = wanted.iter().map(|&it| self.words[it].clone()).collect();
        let read = read_words(self.strip, &words, SECOND_READING, recognizer, job)?;
        for (index, characters) in wanted.into_iter().zip(read) {
            let recognised = self.words[index].clone();
            let reading = WordReading::of(self.strip, &recognised, &characters);
            if reading.doubt() + CLEARLY_BETTER < self.readings[index].reading.doubt() {
                self.readings[index] = Outcome {
                    reading,
                    recognised,
                };
            }
        }
        Ok(())
    }

    fn cast_votes(&self, atlas: &mut Atlas) {
        for outcome in &self.readings {
            outcome
                .reading
                .cast_votes(&outcome.recognised, &self.forms, atlas);
        }
    }

    fn known_piece(&self, word: &Range<usize>, glyph: usize, atlas: &Atlas) -> Option<Piece> {
        let settled = atlas.settled(self.forms[glyph]);
        Piece::known(self.strip, glyph, settled, word.len() == 1)
    }

    /// The glyphs of a word that the recogniser must see. Only on a grid can a word be cut safely.
    fn unknown_part(&self, word: &Range<usize>, atlas: &Atlas) -> Range<usize> {
        let mut unknown = word
            .clone()
            .filter(|&it| self.known_piece(word, it, atlas).is_none());
        let Some(first) = unknown.next() else {
            return word.end..word.end;
        };
        if self.strip.grid.is_none() {
            return word.clone();
        }
        let last = unknown.next_back().unwrap_or(first);
        first.saturating_sub(CONTEXT_CELLS).max(word.start)..word.end.min(last + 1 + CONTEXT_CELLS)
    }

    /// A sign or two is read far better between its neighbours.
    fn with_context(&self, words: impl Iterator<Item = usize>) -> Vec<usize> {
        let mut all = Vec::new();
        for index in words {
            let reach = usize::from(self.words[index].len() <= 2);
            let around = index.saturating_sub(reach)..self.words.len().min(index + reach + 1);
            all.extend(
                around.filter(|&it| it == index || self.words[it].len() <= MAX_CONTEXT_GLYPHS),
            );
        }
        all.sort_unstable();
        all.dedup();
        all
    }

    /// Asked often enough, the recogniser sees a letter in any square shape.
    fn is_icon(&self, word: usize) -> bool {
        let [piece] = &self.readings[word].reading.pieces[..] else {
            return false;
        };
        let is_square = piece.area.width as f32 >= self.strip.cap * 0.85
            && piece.area.width <= piece.area.height * 2;
        is_square && piece.text.chars().count() <= 1 && piece.chance < 0.5
    }

    fn is_doubtful(&self, word: usize, atlas: &Atlas) -> bool {
        let mut reading = self.readings[word].reading.clone();
        reading.follow_majority(self.strip, &self.forms, atlas);
        reading.misfits() > 0 || reading.chance() < SURE_ENOUGH
    }

    fn pieces(&mut self) -> impl Iterator<Item = &mut Piece> {
        self.readings
            .iter_mut()
            .flat_map(|it| &mut it.reading.pieces)
    }

    fn settle(&mut self, atlas: &Atlas) {
        for outcome in &mut self.readings {
            outcome
                .reading
                .follow_majority(self.strip, &self.forms, atlas);
        }
        let strip = self.strip;
        case::settle(&mut self.pieces().collect::<Vec<_>>(), strip);
    }

    fn rings(&mut self) -> impl Iterator<Item = Ring<'_>> {
        let strip = self.strip;
        self.pieces()
            .filter_map(move |piece| Ring::of(piece, strip))
    }

    fn into_words(self) -> Vec<Placed> {
        let readings: Vec<WordReading> = self.readings.into_iter().map(|it| it.reading).collect();
        verdict::words_of(self.strip, &readings)
    }
}
