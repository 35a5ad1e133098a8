//! Where a label is.

use serde::Serialize;
use unicode_normalization::UnicodeNormalization;

use super::{Kind, Layout, Shape, Text, Word, common_ends::CommonEnds};
use crate::{
    picture::{Point, Rect},
    text::is_cjk,
};

/// A shorter label is one letter away from too many others.
const MIN_CHARS_FOR_ANY_SLIP: usize = 4;
/// What OCR confuses, in lower case.
const LOOK_ALIKES: [&str; 6] = ["il1|!", "o0", "s5", "b8", "z2", "g9"];

#[derive(Debug, Serialize)]
pub struct Match {
    /// The whole phrase, as it was read.
    pub text: String,
    /// Around the label alone.
    #[serde(rename = "box")]
    pub area: Rect,
    pub point: Point,
    /// False if one character differs.
    pub exact: bool,
    pub control: Option<Shape>,
    #[serde(skip)]
    rank: Rank,
}

/// The best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    likeness: Likeness,
    is_part_of_phrase: bool,
    has_no_control: bool,
    has_other_case: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Likeness {
    Same,
    LooksAlike,
    OneOff,
}

/// One character of a line. Spaces are left out, since OCR adds and drops them.
struct Glyph<'a> {
    folded: char,
    area: Rect,
    starts_word: bool,
    phrase: &'a Text,
}

/// Glyphs from some start that may be the label.
struct Candidate {
    likeness: Likeness,
    length: usize,
}

pub fn find(layout: &Layout, label: &str) -> Vec<Match> {
    let wanted: Vec<char> = folded(label).filter(|c| !c.is_whitespace()).collect();
    let mut matches = Vec::new();
    for line in lines(layout) {
        let glyphs: Vec<Glyph> = line.into_iter().flat_map(glyphs_of).collect();
        let mut start = 0;
        while start < glyphs.len() {
            let Some(Candidate { likeness, length }) = best_at(&glyphs, start, &wanted) else {
                start += 1;
                continue;
            };
            // A slip that only takes in the character before the label.
            if likeness == Likeness::OneOff
                && best_at(&glyphs, start + 1, &wanted).is_some_and(|it| it.likeness < likeness)
            {
                start += 1;
                continue;
            }
            matches.push(to_match(
                &glyphs[start..start + length],
                likeness,
                label,
                layout,
            ));
            start += length;
        }
    }
    matches.sort_by_key(|found| found.rank);
    // Beside a real Save, a Sale is no misreading.
    if matches
        .first()
        .is_some_and(|best| best.rank.likeness < Likeness::OneOff)
    {
        matches.retain(|found| found.rank.likeness < Likeness::OneOff);
    }
    matches
}

fn folded(text: &str) -> impl Iterator<Item = char> {
    let plain = text
        .nfkc()
        .map(|c| if matches!(c, '‘' | '’') { '\'' } else { c });
    plain.flat_map(char::to_lowercase)
}

/// Phrases that one label could run through: a change of colour splits one, and so does wrapping.
fn lines(layout: &Layout) -> Vec<Vec<&Text>> {
    let mut lines: Vec<Vec<&Text>> = Vec::new();
    for text in &layout.texts {
        let mut recent = lines.iter_mut().rev().take(12);
        match recent.find(|line| follows(line[line.len() - 1], text)) {
            Some(line) => line.push(text),
            None => lines.push(vec![text]),
        }
    }
    lines
}

fn follows(first: &Text, second: &Text) -> bool {
    let upper = first.area;
    let lower = second.area;
    let is_beside = first.line == second.line && upper.gap_to(lower) <= first.font_size;
    let is_below = lower.y >= upper.bottom()
        && lower.y <= upper.y + first.font_size * 8 / 5
        && upper.gap_to(lower) == 0;
    first.background == second.background && (is_beside || is_below)
}

fn glyphs_of(phrase: &Text) -> Vec<Glyph<'_>> {
    let mut glyphs = Vec::new();
    for Word { text, area } in &phrase.words {
        let count = folded(text).count() as u32;
        for (index, folded) in (0..).zip(folded(text)) {
            let edge = |index| area.x + area.width * index / count;
            glyphs.push(Glyph {
                folded,
                area: Rect::between(edge(index), area.y, edge(index + 1), area.bottom()),
                starts_word: index == 0,
                phrase,
            });
        }
    }
    glyphs
}

/// Chinese and Japanese have a boundary after every character.
fn is_boundary(glyphs: &[Glyph], at: usize) -> bool {
    let joins = |at: usize| is_letter(glyphs, at) || is_link(glyphs, at);
    at == 0
        || glyphs
            .get(at)
            .is_none_or(|next| next.starts_word || !joins(at) || !joins(at - 1))
}

fn is_letter(glyphs: &[Glyph], at: usize) -> bool {
    glyphs
        .get(at)
        .is_some_and(|it| it.folded.is_alphanumeric() && !is_cjk(it.folded))
}

/// A sign within a word, as in 1.50 and don't.
fn is_link(glyphs: &[Glyph], at: usize) -> bool {
    let is_inside = at > 0
        && is_letter(glyphs, at - 1)
        && is_letter(glyphs, at + 1)
        && !glyphs[at + 1].starts_word;
    if !is_inside {
        return false;
    }
    let is_digit = |at: usize| glyphs[at].folded.is_ascii_digit();
    match glyphs[at].folded {
        '\'' => true,
        '.' | ',' => is_digit(at - 1) && is_digit(at + 1),
        _ => false,
    }
}

fn best_at(glyphs: &[Glyph], start: usize, wanted: &[char]) -> Option<Candidate> {
    if wanted.is_empty() || !is_boundary(glyphs, start) {
        return None;
    }
    let lengths = [wanted.len(), wanted.len() + 1, wanted.len() - 1].into_iter();
    let fitting = lengths
        .filter(|&it| it > 0 && start + it <= glyphs.len() && is_boundary(glyphs, start + it));
    let judged = fitting.filter_map(|length| {
        let read: Vec<char> = glyphs[start..start + length]
            .iter()
            .map(|it| it.folded)
            .collect();
        let likeness = likeness(&read, wanted)?;
        Some(Candidate { likeness, length })
    });
    judged.min_by_key(|candidate| candidate.likeness)
}

fn likeness(read: &[char], wanted: &[char]) -> Option<Likeness> {
    let ends = CommonEnds::of(read, wanted);
    let has_number = wanted.iter().any(char::is_ascii_digit);
    let changes_meaning = |&c: &char| is_cjk(c) || (has_number && !c.is_alphabetic());
    let is_long = wanted.len() >= MIN_CHARS_FOR_ANY_SLIP;
    match (ends.trim(read), ends.trim(wanted)) {
        ([], []) => Some(Likeness::Same),
        ([a], [b]) if wanted.len() > 1 && look_alike(*a, *b) => Some(Likeness::LooksAlike),
        // Row 2 is not row 3, nor 1.50 150; and one Chinese character turns "enable" into
        // "disable".
        (ours, theirs) if ours.iter().chain(theirs).any(changes_meaning) => None,
        ([_], [_]) | ([_], []) | ([], [_]) => is_long.then_some(Likeness::OneOff),
        _ => None,
    }
}

fn look_alike(a: char, b: char) -> bool {
    LOOK_ALIKES
        .iter()
        .any(|group| group.contains(a) && group.contains(b))
}

fn to_match(glyphs: &[Glyph], likeness: Likeness, label: &str, layout: &Layout) -> Match {
    let first = &glyphs[0];
    let around = |glyphs: &[Glyph]| glyphs.iter().fold(first.area, |all, it| all.union(it.area));
    let area = around(glyphs);
    let parts: Vec<&[Glyph]> = glyphs
        .chunk_by(|a, b| std::ptr::eq(a.phrase, b.phrase))
        .collect();
    let texts: Vec<&str> = parts
        .iter()
        .map(|part| part[0].phrase.text.as_str())
        .collect();
    let text = texts.join(" ");
    let letters = |text: &str| text.chars().filter(|c| c.is_alphanumeric()).count();
    let spaces = glyphs[1..].iter().filter(|it| it.starts_word).count();
    let has_same_spaces = spaces + 1 == label.split_whitespace().count() || label.contains(is_cjk);
    let control = control_around(area, first.phrase.font_size, layout);
    let (x, y) = around(parts[0]).centre();
    Match {
        rank: Rank {
            likeness,
            is_part_of_phrase: letters(&text) > letters(label) + 1,
            has_no_control: control.is_none(),
            has_other_case: !text.contains(label.trim()),
        },
        // The middle of a wrapped label would be between its lines.
        point: Point(x, y),
        exact: likeness == Likeness::Same && has_same_spaces,
        text,
        area,
        control,
    }
}

/// Not a panel or a card, which is much taller than its text.
fn control_around(label: Rect, font_size: u32, layout: &Layout) -> Option<Shape> {
    let shape = layout.box_around(label)?;
    let is_snug = shape.area.height <= label.height + font_size * 4;
    let inside = layout
        .texts
        .iter()
        .filter(|text| shape.area.holds(text.area));
    (is_snug && shape.kind != Kind::Picture && inside.count() <= 3).then(|| shape.clone())
}
