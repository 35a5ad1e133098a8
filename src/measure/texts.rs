//! Groups OCR's words into phrases, and measures the ink of each.

use image::RgbImage;

use super::{Canvas, Colour, Text};
use crate::{
    ocr::Transcript,
    picture::{Rect, luma},
    statistics::median,
    text::is_cjk,
};

/// A wider gap, in font sizes, is more than a space even in a fixed-width font.
const MAX_SPACE: f32 = 0.95;
/// Smaller marks are the detail of a picture.
const MIN_FONT_PX: u32 = 7;
const FAINTEST_INK: u8 = 12;
/// Thin strokes cover no pixel fully, but at least this much of some.
const LEAST_COVERAGE: f32 = 0.72;

/// How far letters reach from the baseline in common interface fonts, in font sizes.
const ASCENDER: f32 = 0.745;
const CAPITAL: f32 = 0.715;
const SHORT_ASCENDER: f32 = 0.66;
const X_HEIGHT: f32 = 0.54;
const DESCENDER: f32 = 0.2;
const CJK: (f32, f32) = (0.82, 0.1);

struct Word<'a> {
    text: &'a str,
    area: Rect,
    colour: Colour,
    background: Colour,
    /// Some pixels are all ink, so its colour is certain.
    is_solid: bool,
    font_size: f32,
}

struct Ink {
    colour: Colour,
    /// Some pixels are all ink, so its colour is certain.
    is_solid: bool,
}

pub(super) fn measure(canvas: &Canvas, transcript: &Transcript) -> Vec<Text> {
    let mut phrases: Vec<(usize, Vec<Word>)> = Vec::new();
    for (line, read) in transcript.lines.iter().enumerate() {
        for word in &read.words {
            let text = word.text.as_deref().unwrap_or("[unread]");
            let Some(word) = Word::measure(text, canvas.local(word.area), canvas) else {
                continue;
            };
            match phrases.last_mut() {
                Some((at, words)) if *at == line && word.continues(words) => words.push(word),
                _ => phrases.push((line, vec![word])),
            }
        }
    }
    let solid = phrases
        .iter()
        .flat_map(|(_, words)| words)
        .filter(|word| word.is_solid);
    let inks = Colour::ranked(solid.map(|word| (word.colour, 1)));
    phrases
        .iter()
        .map(|(line, words)| phrase(*line, words, &inks))
        .filter(|text| text.font_size >= MIN_FONT_PX)
        .collect()
}

fn phrase(line: usize, words: &[Word], inks: &[(Colour, u32)]) -> Text {
    let background = words[0].background;
    let strongest = words.iter().max_by_key(|word| {
        (
            word.text.contains(char::is_alphanumeric),
            word.colour.distance(background),
        )
    });
    let strongest = strongest.expect("a phrase has a word");
    let mut same_ink = inks.iter().map(|(ink, _)| *ink);
    let fuller = same_ink.find(|ink| is_thinned(strongest.colour, *ink, background));
    let texts: Vec<&str> = words.iter().map(|word| word.text).collect();
    Text {
        text: texts.join(" "),
        area: words
            .iter()
            .map(|word| word.area)
            .reduce(Rect::union)
            .unwrap_or(strongest.area),
        color: fuller
            .filter(|_| !strongest.is_solid)
            .unwrap_or(strongest.colour),
        background,
        font_size: font_size(words).round() as u32,
        line,
        words: words
            .iter()
            .map(|word| super::Word {
                text: word.text.to_owned(),
                area: word.area,
            })
            .collect(),
    }
}

/// The median by letters, so that a stray sign does not count.
fn font_size(words: &[Word]) -> f32 {
    let weight = |word: &Word| word.text.chars().filter(|c| c.is_alphanumeric()).count() * 4 + 1;
    let each = words
        .iter()
        .flat_map(|word| std::iter::repeat_n(word.font_size, weight(word)));
    median(each).expect("a phrase has a word")
}

/// Whether `seen` is what `ink` looks like where it covers most of a pixel.
fn is_thinned(seen: Colour, ink: Colour, background: Colour) -> bool {
    let coverage =
        f32::from(seen.distance(background)) / f32::from(ink.distance(background).max(1));
    let mixed = [0, 1, 2].map(|channel| {
        let behind = f32::from(background.0[channel]);
        (behind + (f32::from(ink.0[channel]) - behind) * coverage) as u8
    });
    (LEAST_COVERAGE..=1.0).contains(&coverage) && Colour(mixed).distance(seen) <= 12
}

impl<'a> Word<'a> {
    fn measure(text: &'a str, rough: Rect, canvas: &Canvas) -> Option<Self> {
        let pixels = &canvas.pixels;
        if rough.is_empty() {
            return None;
        }
        let inside = inside_frame(pixels, rough);
        // OCR takes the frame's sides for brackets.
        let text = inside.map_or(text, |_| text.trim_matches(['[', ']', '(', ')', '|']));
        if text.is_empty() {
            return None;
        }
        let rough = inside.unwrap_or(rough);
        let background = background_of(pixels, rough);

        let Ink { colour, is_solid } = ink_of(canvas, rough, background);
        let contrast = f32::from(colour.distance(background).max(1));
        let coverage = |x, y| f32::from(Colour::at(pixels, x, y).distance(background)) / contrast;
        let rows: Vec<f32> = (rough.y..rough.bottom())
            .map(|y| {
                (rough.x..rough.right())
                    .map(|x| coverage(x, y))
                    .fold(0.0, f32::max)
            })
            .collect();
        let top = rows.iter().position(|&row| row > 0.25)?;
        let bottom = rows.iter().rposition(|&row| row > 0.25)?;
        // An outer row counts for as much of it as is inked.
        let height = (bottom - top) as f32 - 1.0 + rows[top].min(1.0) + rows[bottom].min(1.0);
        Some(Self {
            text,
            area: Rect {
                y: rough.y + top as u32,
                height: (bottom - top + 1) as u32,
                ..rough
            },
            colour,
            background,
            is_solid,
            font_size: height.max(1.0) / reach_of(text),
        })
    }

    fn continues(&self, words: &[Word]) -> bool {
        let last = &words[words.len() - 1];
        let size = font_size(words).max(self.font_size);
        let is_close = last.area.gap_to(self.area) as f32 <= size * MAX_SPACE;
        let has_same_ink = self.colour.distance(last.colour) <= 24
            || is_thinned(self.colour, last.colour, self.background)
            || is_thinned(last.colour, self.colour, self.background);
        let is_sign = |word: &Word| !word.text.contains(char::is_alphanumeric);
        let looks_alike = has_same_ink || is_sign(self) || is_sign(last);
        is_close && looks_alike && self.background.distance(last.background) <= 8
    }
}

/// The ink within a badge or a tight button, if OCR's box has taken in all of that.
fn inside_frame(pixels: &RgbImage, rough: Rect) -> Option<Rect> {
    let all = rough.points().map(|(x, y)| (Colour::at(pixels, x, y), 1));
    // What is around a badge may be the commoner.
    let mut fills = Colour::ranked(all).into_iter().take(2);
    fills.find_map(|(fill, _)| ink_on(fill, pixels, rough))
}

/// `None` unless `fill` starts with a straight edge, and goes all round the ink.
fn ink_on(fill: Colour, pixels: &RgbImage, rough: Rect) -> Option<Rect> {
    let is_ink = |&(x, y): &(u32, u32)| Colour::at(pixels, x, y).distance(fill) > FAINTEST_INK;
    let is_clear = |line: Rect| !line.points().any(|point| is_ink(&point));
    let [left, top, right, bottom] = rough.edges();
    // Round corners take this much of each end.
    let corner = (rough.height / 2).min(rough.width / 3);
    let row = |&y: &u32| is_clear(Rect::between(left + corner, y, right - corner, y + 1));
    let upper = (top..bottom).take(rough.height as usize / 3).find(row)?;
    let lower = (top..bottom)
        .rev()
        .take(rough.height as usize / 3)
        .find(row)?;
    let above = Rect::between(left + corner, upper.checked_sub(1)?, right - corner, upper);
    if !above.points().all(|point| is_ink(&point)) {
        return None;
    }
    // From the first pixel of the fill in each row to its last.
    let inked = (upper..=lower).flat_map(|y| {
        let clear = (left..right).filter(|&x| Colour::at(pixels, x, y).distance(fill) <= 2);
        let (first, last) = clear.fold((right, left), |(first, _), x| (first.min(x), x));
        (first..last).map(move |x| (x, y)).filter(is_ink)
    });
    let ink = inked.map(|(x, y)| Rect::pixel(x, y)).reduce(Rect::union)?;
    Some(ink).filter(|ink| ink.height * 4 >= rough.height && ink.width > 2 && ink.y > upper)
}

/// Bold letters can fill half of their box, so the ring around it has a vote too.
fn background_of(pixels: &RgbImage, area: Rect) -> Colour {
    let around = area.padded(1, 1).within(pixels.dimensions());
    let votes = around.points().map(|(x, y)| {
        let weight = if area.contains((x, y)) { 1 } else { 3 };
        (Colour::at(pixels, x, y), weight)
    });
    Colour::commonest(votes).unwrap_or_default().0
}

/// Each channel is taken alone, since subpixel rendering inks them one by one.
fn ink_of(canvas: &Canvas, area: Rect, background: Colour) -> Ink {
    let all = area.points().map(|(x, y)| Colour::at(&canvas.pixels, x, y));
    let inked: Vec<Colour> = all
        .filter(|colour| colour.distance(background) > FAINTEST_INK)
        .collect();
    // A frame or an icon may be darker than the background, where the letters are lighter.
    let is_lighter = |colour: &Colour| luma(colour.0) > luma(background.0);
    let (lighter, darker): (Vec<Colour>, Vec<Colour>) = inked.into_iter().partition(is_lighter);
    let mut inked = std::cmp::max_by_key(lighter, darker, |side| {
        side.iter()
            .map(|it| u64::from(it.distance(background)))
            .sum::<u64>()
    });
    if inked.is_empty() {
        return Ink {
            colour: background,
            is_solid: false,
        };
    }
    // JPEG smears each channel differently, and overshoots beside an edge.
    if canvas.is_lossy {
        inked.sort_by_key(|colour| luma(colour.0).abs_diff(luma(background.0)));
        return Ink {
            colour: inked[inked.len() * 11 / 12],
            is_solid: false,
        };
    }
    let ink = Colour([0, 1, 2].map(|channel| {
        let levels = inked.iter().map(|colour| colour.0[channel]);
        let behind = background.0[channel];
        levels
            .max_by_key(|level| level.abs_diff(behind))
            .unwrap_or(behind)
    }));
    let full = inked.iter().filter(|colour| **colour == ink).count();
    Ink {
        colour: ink,
        is_solid: full >= 4 && full * 25 >= inked.len(),
    }
}

/// The height of a word's ink, in font sizes.
fn reach_of(word: &str) -> f32 {
    let reaches = word.chars().map(|c| match c {
        'b' | 'd' | 'f' | 'h' | 'k' | 'l' | 'i' => (ASCENDER, 0.0),
        'j' | '(' | ')' | '[' | ']' | '{' | '}' | '|' => (ASCENDER, DESCENDER),
        'g' | 'p' | 'q' | 'y' => (X_HEIGHT, DESCENDER),
        't' => (SHORT_ASCENDER, 0.0),
        ',' | ';' | '_' => (0.1, DESCENDER * 0.7),
        'Q' | '$' | '/' | '@' => (ASCENDER, DESCENDER * 0.5),
        '.' | ':' | '-' | '=' | '+' | '<' | '>' => (X_HEIGHT, 0.0),
        c if c.is_ascii_lowercase() => (X_HEIGHT, 0.0),
        c if is_cjk(c) => CJK,
        _ => (CAPITAL, 0.0),
    });
    let (above, below) = reaches.fold((0_f32, 0_f32), |most, it| {
        (most.0.max(it.0), most.1.max(it.1))
    });
    (above + below).max(X_HEIGHT)
}
