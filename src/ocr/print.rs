//! A PDF page's own words, laid out like those that OCR reads.

use image::{Rgb, RgbImage, metadata::Orientation};

use super::{
    layout,
    placed::Placed,
    transcript::{self, Line, Transcript},
};
use crate::{
    document::{Block, Word, upright_size},
    picture::Rect,
    text::is_right_to_left,
};

/// In ems.
const CAP_HEIGHT: f32 = 0.7;
const ASCENT: f32 = 0.75;
const DESCENT: f32 = 0.2;
/// Not exact, and yet not worth a mark on every word.
const SCANNER_CONFIDENCE: f32 = 0.7;

impl Transcript {
    /// The words whose centres are in `area`, on a page of `size`.
    pub fn of_print(blocks: &[Block], size: (u32, u32), area: Rect) -> Self {
        let lines = blocks.iter().flat_map(|block| lines_of(block, size, area));
        Self {
            lines: lines.collect(),
            ..Self::default()
        }
    }

    /// Gives the words that OCR could not read, such as Russian ones, from another's reading.
    pub fn fill_unread(&mut self, other: &Self) {
        let offered: Vec<_> = other.lines.iter().flat_map(|line| &line.words).collect();
        let words = self.lines.iter_mut().flat_map(|line| &mut line.words);
        for word in words.filter(|word| word.text.is_none()) {
            let there = offered
                .iter()
                .filter(|it| word.area.contains(it.area.centre()));
            let texts: Vec<&str> = there.filter_map(|it| it.text.as_deref()).collect();
            if !texts.is_empty() {
                word.text = Some(texts.join(" "));
                word.confidence = SCANNER_CONFIDENCE;
            }
        }
    }

    /// Adds what OCR found where there are no words yet, as in a figure.
    pub fn add_missing(&mut self, read: Self) {
        let words = self.lines.iter().flat_map(|line| &line.words);
        let known: Vec<Rect> = words.map(|word| word.area).collect();
        let mut starts_block = true;
        for mut line in read.lines {
            starts_block |= line.starts_block;
            let count = line.words.len();
            line.words.retain(|word| !is_covered(word.area, &known));
            let Some(area) = line.words.iter().map(|word| word.area).reduce(Rect::union) else {
                continue;
            };
            if line.words.len() < count {
                line.words[0].spaces_before = 0;
            }
            self.lines.push(Line {
                area,
                starts_block,
                ..line
            });
            starts_block = false;
        }
        self.stopped_at_y = read.stopped_at_y;
    }
}

fn is_covered(word: Rect, known: &[Rect]) -> bool {
    let shared: u64 = known.iter().map(|it| it.intersection(word).size()).sum();
    shared * 3 > word.size()
}

fn lines_of(block: &Block, size: (u32, u32), area: Rect) -> Vec<Line> {
    use Orientation::{NoTransforms, Rotate90, Rotate180, Rotate270};
    let turn = [NoTransforms, Rotate270, Rotate180, Rotate90][usize::from(block.quarter_turns)];
    let turned_size = upright_size(size, turn);
    let on_page = |turned: Rect| turned.before(turn, turned_size);

    let words = block.words.iter().map(|word| placed(word, turned_size));
    let words = words.filter(|word| area.contains(on_page(word.area).centre()));
    // With no pixels to show rules and panes, the words' places alone decide.
    let blank = RgbImage::from_pixel(1, 1, Rgb([u8::MAX; 3]));
    let mut turned = Transcript {
        lines: layout::arrange(words.collect(), &blank),
        ..Transcript::default()
    };
    turned.lines.iter_mut().for_each(put_in_reading_order);
    turned.map_areas(|found| on_page(found).intersection(area));
    turned.lines
}

fn placed(word: &Word, size: (u32, u32)) -> Placed {
    let left = (word.left.round() as u32).min(size.0 - 1);
    let top = ((word.baseline - word.font_size * ASCENT).round() as u32).min(size.1 - 1);
    let right = (word.right.round() as u32).clamp(left + 1, size.0);
    let bottom = ((word.baseline + word.font_size * DESCENT).round() as u32).clamp(top + 1, size.1);
    Placed {
        text: Some(word.text.clone()),
        area: Rect::between(left, top, right, bottom),
        confidence: 1.0,
        baseline: word.baseline.round() as u32,
        cap: word.font_size * CAP_HEIGHT,
        pitch: word.pitch,
    }
}

/// Hebrew and Arabic words follow each other from the right.
fn put_in_reading_order(line: &mut Line) {
    let words = &mut line.words;
    let leftwards = words.iter().filter(|it| has_right_to_left(it)).count();
    if leftwards == 0 {
        return;
    }
    let latin = words.iter().filter(|it| has_latin(it)).count();
    if leftwards > latin {
        words.reverse();
        reverse_runs(words, has_latin);
    } else {
        reverse_runs(words, has_right_to_left);
    }
    for (index, word) in words.iter_mut().enumerate() {
        word.spaces_before = usize::from(index > 0);
    }
}

fn reverse_runs(words: &mut [transcript::Word], is_in_run: fn(&transcript::Word) -> bool) {
    for run in words.chunk_by_mut(|a, b| is_in_run(a) && is_in_run(b)) {
        run.reverse();
    }
}

fn has_right_to_left(word: &transcript::Word) -> bool {
    let text = word.text.as_deref().unwrap_or_default();
    text.contains(is_right_to_left)
}

fn has_latin(word: &transcript::Word) -> bool {
    let text = word.text.as_deref().unwrap_or_default();
    text.contains(|c: char| c.is_ascii_alphabetic())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn transcript(texts: &[&str], quarter_turns: u8) -> Transcript {
        let words = (0..).zip(texts).map(|(index, text)| Word {
            text: text.to_string(),
            left: 10.0 + 44.0 * index as f32,
            right: 50.0 + 44.0 * index as f32,
            baseline: 35.0,
            font_size: 20.0,
            pitch: None,
        });
        let blocks = vec![Block {
            quarter_turns,
            words: words.collect(),
        }];
        Transcript::of_print(&blocks, (400, 300), Rect::whole((400, 300)))
    }

    #[test]
    fn a_scanners_words_count_only_where_ours_are_unread() {
        let mut read = transcript(&["Total", "", ""], 0);
        read.lines[0].words[1..]
            .iter_mut()
            .for_each(|it| it.text = None);
        read.fill_unread(&transcript(&["T0tal", "Итого"], 0));
        assert_eq!(read.to_text(), "Total Итого [unread: 98,20,40,19]");
    }

    #[test]
    fn a_word_that_runs_down_the_right_edge_has_its_box_there() {
        assert_eq!(
            transcript(&["down"], 1).lines[0].area,
            Rect::between(361, 10, 380, 50)
        );
    }

    #[test]
    fn hebrew_is_read_from_the_right_and_latin_within_it_from_the_left() {
        let seen = ["גג", "New", "York", "בב", "אא"];
        assert_eq!(transcript(&seen, 0).to_text(), "אא בב New York גג");
    }

    #[test]
    fn ocr_adds_only_what_the_page_does_not_say_itself() {
        let mut own = transcript(&["Total"], 0);
        own.add_missing(transcript(&["T0tal", "4490"], 0));
        assert_eq!(own.to_text(), "Total\n\n4490");
    }
}
