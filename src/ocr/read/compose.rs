//! Sets some words of a row as the recogniser likes them: black on white, at one size and on one
//! baseline, with no blank stretch to pay for.

use std::ops::Range;

use fast_image_resize::FilterType;
use image::{Rgb, RgbImage};

use crate::{
    error::Result,
    ocr::{
        line::Strip,
        network::Job,
        recognize::{Character, INPUT_HEIGHT_PX, MAX_INPUT_WIDTH_PX, Recognizer},
    },
    picture::{Rect, resize},
};

/// In the pixels of the recogniser's input.
#[derive(Clone, Copy)]
pub(super) struct Setting {
    pub cap_px: f32,
    /// The network's time goes with the width, so letters are narrowed as far as it can bear.
    pub narrowing: f32,
}

/// The characters of each word, with positions in the strip's coordinates.
pub(super) fn read_words(
    strip: &Strip,
    words: &[Range<usize>],
    setting: Setting,
    recognizer: &Recognizer,
    job: &Job,
) -> Result<Vec<Vec<Character>>> {
    let scale = setting.cap_px * setting.narrowing / strip.cap;
    let spans: Vec<Range<u32>> = words.iter().map(|word| span_of(strip, word)).collect();
    let mut read = Vec::new();
    let mut rest = &spans[..];
    while !rest.is_empty() {
        let mut line = Composition::default();
        for span in rest {
            if !line.places.is_empty()
                && (line.width + span.len() as u32) as f32 * scale > MAX_INPUT_WIDTH_PX as f32 / 2.0
            {
                break;
            }
            line.add(span.clone(), strip.cap);
        }
        rest = &rest[line.places.len()..];
        let input = line.draw(strip, setting);
        let scale = input.width() as f32 / line.full_width(strip.cap) as f32;
        read.extend(line.share_out(recognizer.read(&input, job)?, scale));
    }
    Ok(read)
}

fn span_of(strip: &Strip, word: &Range<usize>) -> Range<u32> {
    let areas = strip.glyphs[word.clone()].iter().map(|glyph| glyph.area);
    let area = areas.reduce(Rect::union).expect("a word has a glyph");
    let area = area.padded(1, 0).within(strip.ink_size());
    area.x..area.right()
}

#[derive(Default)]
struct Composition {
    places: Vec<Place>,
    width: u32,
}

struct Place {
    /// In the strip.
    span: Range<u32>,
    /// In the composition.
    x: u32,
}

impl Composition {
    fn add(&mut self, span: Range<u32>, cap: f32) {
        let space = if self.places.is_empty() { 0.25 } else { 0.6 };
        let x = self.width + (cap * space) as u32;
        self.width = x + span.len() as u32;
        self.places.push(Place { span, x });
    }

    fn full_width(&self, cap: f32) -> u32 {
        self.width + (cap * 0.3) as u32
    }

    fn draw(&self, strip: &Strip, setting: Setting) -> RgbImage {
        let height = (strip.cap * INPUT_HEIGHT_PX as f32 / setting.cap_px).round() as u32;
        // A little more room below the baseline than above the capitals.
        let baseline = strip.cap + (height as f32 - strip.cap) * 0.45;
        let shift = baseline.round() as i64 - i64::from(strip.baseline);
        let mut canvas = RgbImage::from_pixel(self.full_width(strip.cap), height, Rgb([255; 3]));
        for Place { span, x: left } in &self.places {
            let ink = strip.cut_ink(Rect::between(span.start, 0, span.end, strip.ink_size().1));
            for (x, y, strength) in ink.enumerate_pixels() {
                if let Ok(y) = u32::try_from(i64::from(y) + shift)
                    && y < height
                {
                    canvas[(left + x, y)] = Rgb([255 - strength[0]; 3]);
                }
            }
        }
        let width = canvas.width() as f32 * setting.cap_px * setting.narrowing / strip.cap;
        let width = (width as u32).clamp(16, MAX_INPUT_WIDTH_PX);
        resize(&canvas, (width, INPUT_HEIGHT_PX), FilterType::CatmullRom)
    }

    /// Gives each character to the word that it is nearest to.
    fn share_out(&self, characters: Vec<Character>, scale: f32) -> Vec<Vec<Character>> {
        let mut words = vec![Vec::new(); self.places.len()];
        for mut character in characters {
            let x = character.x / scale;
            let next = self.places.partition_point(|place| (place.x as f32) <= x);
            let index = match (next.checked_sub(1), self.places.get(next)) {
                (Some(before), Some(after)) => {
                    let end = self.places[before].x + self.places[before].span.len() as u32;
                    if x - end as f32 <= after.x as f32 - x {
                        before
                    } else {
                        next
                    }
                }
                (before, _) => before.unwrap_or(0),
            };
            let place = &self.places[index];
            character.x = x - place.x as f32 + place.span.start as f32;
            words[index].push(character);
        }
        words
    }
}
