//! Sets a page upright that is tilted, on its side or upside down.

use image::{Rgb, RgbImage, imageops};
use rayon::prelude::*;

use super::{find::Blobs, placed::Placed};
use crate::{picture::Rect, text::is_cjk};

const MAX_TILT_DEGREES: i32 = 15;
const STEPS_PER_DEGREE: i32 = 10;
const LEAST_LETTERS: usize = 12;
const MAX_LETTERS: usize = 2000;
const SLAB_LETTERS: u32 = 25;
/// Smaller letters are enlarged while they are turned, or the turning would blur them.
const LEAST_TURNED_LETTER_PX: f32 = 16.0;

/// A turn of the whole picture about its centre, onto a canvas that holds all of it.
#[derive(Clone, Copy)]
pub(super) struct Turn {
    /// Clockwise.
    degrees: f32,
    scale: f32,
    from: (u32, u32),
}

impl Turn {
    pub fn quarters(count: u8, pixels: &RgbImage) -> Self {
        Self {
            degrees: f32::from(count) * 90.0,
            scale: 1.0,
            from: pixels.dimensions(),
        }
    }

    /// The turn that makes the lines level, if they are not.
    pub fn to_level(blobs: &Blobs, pixels: &RgbImage) -> Option<Self> {
        let tilt = tilt_of(blobs)?;
        let scale = (LEAST_TURNED_LETTER_PX / blobs.letter_px as f32).clamp(1.0, 2.0);
        // Within the memory that the picture's own size was allowed.
        let room = (16e6 / (pixels.width() as f32 * pixels.height() as f32))
            .sqrt()
            .max(1.0);
        Some(Self {
            degrees: -tilt,
            scale: scale.min(room),
            from: pixels.dimensions(),
        })
    }

    pub fn apply(&self, pixels: &RgbImage) -> RgbImage {
        let (width, height) = self.size();
        let last = [self.from.0, self.from.1].map(|side| side as f32 - 1.0);
        drawn_in_parallel(width, height, |x, y| {
            let (x, y) = self.source_of(x as f32 + 0.5, y as f32 + 0.5);
            // Past an edge, the edge repeats.
            let sampled = imageops::interpolate_bilinear(
                pixels,
                (x - 0.5).clamp(0.0, last[0]),
                (y - 0.5).clamp(0.0, last[1]),
            );
            sampled.unwrap_or(Rgb([255; 3]))
        })
    }

    /// An area of the turned picture, as a box in the original.
    pub fn undo(&self, area: Rect) -> Rect {
        let corners = [area.x, area.right()]
            .into_iter()
            .flat_map(|x| [area.y, area.bottom()].map(|y| (x, y)));
        let points = corners.map(|(x, y)| {
            let (x, y) = self.source_of(x as f32, y as f32);
            Rect {
                x: x.round() as u32,
                y: y.round() as u32,
                width: 0,
                height: 0,
            }
        });
        points
            .reduce(Rect::union)
            .expect("four corners")
            .within(self.from)
    }

    fn size(&self) -> (u32, u32) {
        let (sin, cos) = self.degrees.to_radians().sin_cos();
        let width = self.from.0 as f32 * self.scale;
        let height = self.from.1 as f32 * self.scale;
        let across = width * cos.abs() + height * sin.abs();
        let down = width * sin.abs() + height * cos.abs();
        (across.round() as u32, down.round() as u32)
    }

    fn source_of(&self, x: f32, y: f32) -> (f32, f32) {
        let (sin, cos) = self.degrees.to_radians().sin_cos();
        let (width, height) = self.size();
        let x = (x - width as f32 / 2.0) / self.scale;
        let y = (y - height as f32 / 2.0) / self.scale;
        (
            x * cos + y * sin + self.from.0 as f32 / 2.0,
            y * cos - x * sin + self.from.1 as f32 / 2.0,
        )
    }
}

fn drawn_in_parallel(
    width: u32,
    height: u32,
    pixel: impl Fn(u32, u32) -> Rgb<u8> + Sync,
) -> RgbImage {
    let mut image = RgbImage::new(width, height);
    let rows = image.as_chunks_mut().0.par_chunks_mut(width as usize);
    rows.enumerate().for_each(|(y, row)| {
        for (x, target) in (0..).zip(row) {
            *target = pixel(x, y as u32).0;
        }
    });
    image
}

/// The angle along which the letters fall into the fewest lines, if that is clearly not level.
fn tilt_of(blobs: &Blobs) -> Option<f32> {
    let size = blobs.letter_px;
    let letters = blobs
        .areas
        .iter()
        .filter(|it| it.height * 3 >= size * 2 && it.height <= size * 2);
    let mut points: Vec<(u32, u32)> = letters.take(MAX_LETTERS).map(Rect::centre).collect();
    if points.len() < LEAST_LETTERS {
        return None;
    }
    let steps = -MAX_TILT_DEGREES * STEPS_PER_DEGREE..=MAX_TILT_DEGREES * STEPS_PER_DEGREE;
    let angles = steps.map(|step| step as f32 / STEPS_PER_DEGREE as f32);
    let scored = angles.map(|degrees| (crowding(&points, degrees, size), degrees));
    let (best, degrees) = scored.max_by(|a, b| a.0.total_cmp(&b.0))?;
    let is_clear = degrees.abs() >= 0.25 && best > crowding(&points, 0.0, size) * 1.15;

    // Two panes whose lines are out of step line up at an angle too, but neither does by itself.
    let slab_of = |point: &(u32, u32)| point.0 / (size * SLAB_LETTERS);
    points.sort_by_key(slab_of);
    let slabs = points.chunk_by(|a, b| slab_of(a) == slab_of(b));
    let gains = slabs.map(|slab| crowding(slab, degrees, size) - crowding(slab, 0.0, size));
    (is_clear && gains.sum::<f32>() > 0.0).then_some(degrees)
}

/// Grows as more of the points share a line at this angle.
fn crowding(points: &[(u32, u32)], degrees: f32, letter_px: u32) -> f32 {
    let slope = degrees.to_radians().tan();
    let bin_px = letter_px as f32 / 4.0;
    let places: Vec<f32> = points
        .iter()
        .map(|&(x, y)| (y as f32 - x as f32 * slope) / bin_px)
        .collect();
    let first = places.iter().copied().fold(f32::INFINITY, f32::min);
    let last = places.iter().copied().fold(f32::NEG_INFINITY, f32::max);
    let mut bins = vec![0.0; (last - first) as usize + 4];
    for place in places {
        // Spread over its neighbours, so that where the bins' edges fall makes no difference.
        let offset = place - first;
        let bin = offset as usize;
        bins[bin] += 1.0 - offset.fract();
        bins[bin + 1] += 1.0;
        bins[bin + 2] += offset.fract();
    }
    bins.iter().map(|count: &f32| count * count).sum()
}

/// How many letters of a sample were read with confidence, less those that were not.
pub(super) fn legibility(sample: &[Placed]) -> f32 {
    let scores = sample.iter().map(|word| {
        let letters = word
            .text
            .as_deref()
            .unwrap_or_default()
            .chars()
            .filter(|c| c.is_alphanumeric())
            .count();
        match word.confidence {
            // Turned any way, single strokes and rings read as something.
            0.9.. if letters > 1 => letters as f32,
            0.9.. => 0.0,
            _ => -(word.area.width as f32 / word.cap).max(1.0) / 2.0,
        }
    });
    scores.sum()
}

/// Chinese or Japanese that is set in columns reads well across too, but as characters far apart.
pub(super) fn is_set_in_columns(sample: &[Placed]) -> bool {
    let singles = sample
        .iter()
        .filter(|it| it.char_count() == 1 && it.text.iter().all(|it| it.chars().all(is_cjk)));
    singles.count() * 3 > sample.len() * 2
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tilt_is_measured_and_a_level_page_is_left_alone() {
        for degrees in [-8.0_f32, -1.0, 0.0, 2.5] {
            let letter = |(line, column): (u32, u32)| {
                let drop = column as f32 * 9.0 * degrees.to_radians().tan();
                let y = (200.0 + line as f32 * 22.0 + drop) as u32;
                Rect {
                    x: column * 9,
                    y,
                    width: 7,
                    height: 10,
                }
            };
            let places = (0..8).flat_map(|line| (0..70).map(move |column| (line, column)));
            let blobs = Blobs {
                areas: places.map(letter).collect(),
                busy: Vec::new(),
                letter_px: 10,
            };
            let measured = tilt_of(&blobs);
            assert_eq!(measured.is_some(), degrees != 0.0);
            assert!(
                (measured.unwrap_or(0.0) - degrees).abs() < 0.15,
                "{measured:?}"
            );
        }
    }

    #[test]
    fn a_box_in_a_turned_picture_is_found_again_in_the_original() {
        let dot = Rect::between(10, 20, 13, 22);
        let pixels =
            RgbImage::from_fn(
                60,
                40,
                |x, y| Rgb([u8::from(dot.contains((x, y))) * 255; 3]),
            );
        for quarters in 1..4 {
            let turn = Turn::quarters(quarters, &pixels);
            let turned = turn.apply(&pixels);
            let lit = turned
                .enumerate_pixels()
                .filter(|(.., pixel)| pixel[0] > 128);
            let area = lit
                .map(|(x, y, _)| Rect::pixel(x, y))
                .reduce(Rect::union)
                .unwrap();
            assert_eq!(turn.undo(area), dot);
        }
    }
}
