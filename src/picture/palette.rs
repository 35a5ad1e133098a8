//! A screenshot as a PNG with a palette, which is a half to a sixth of the size.
//!
//! Flat colours stay exact. Only the shades at the edges of letters and shapes are rounded, and
//! the less they differ from a background, the less they are.

use std::cmp::Reverse;

use image::RgbImage;
use rustc_hash::FxHashMap;

type Colour = [u8; 3];

const MAX_COLOURS: usize = 256;
/// More flat colours than this are a gradient, which leaves no room for the edges.
const MAX_FLAT_COLOURS: usize = 160;
/// More shades than this, or a larger share of pixels in them, are a photograph.
const MAX_SHADES: usize = 1 << 16;
const MAX_SHARE_OF_SHADES: f64 = 0.25;
/// A colour is flat if so many pixels have it on all sides, or it has a line of this length.
const MIN_INNER_PIXELS: u32 = 16;
const MIN_LINE_PX: usize = 48;
/// How many levels a shade may move in each channel. The second is for a palette that overflows.
const TOLERANCES: [u8; 2] = [14, 22];
/// So many of the commonest flat colours are taken for backgrounds.
const BACKGROUNDS: usize = 4;

/// How much of the picture has one colour.
struct Usage {
    colour: Colour,
    pixels: u32,
    /// Those whose neighbours have the same colour.
    inner_pixels: u32,
}

impl Usage {
    fn new(colour: Colour) -> Self {
        Self {
            colour,
            pixels: 0,
            inner_pixels: 0,
        }
    }

    fn is_flat(&self) -> bool {
        self.inner_pixels >= MIN_INNER_PIXELS
    }
}

struct Palette {
    colours: Vec<Colour>,
    indices: FxHashMap<u32, u8>,
}

/// `None` if a palette would not do the picture justice.
pub(super) fn encode(pixels: &RgbImage) -> Option<Vec<u8>> {
    let mut usages: Vec<Usage> = count_colours(pixels)?.into_values().collect();
    usages.sort_unstable_by_key(|it| (!it.is_flat(), Reverse(it.pixels), it.colour));
    let (flat, shades) = usages.split_at(usages.partition_point(Usage::is_flat));
    let in_shades: u32 = shades.iter().map(|it| it.pixels).sum();
    let share_of_shades = f64::from(in_shades) / (pixels.len() / 3) as f64;
    let may_round = flat.len() <= MAX_FLAT_COLOURS && share_of_shades <= MAX_SHARE_OF_SHADES;
    let tolerances: &[u8] = if may_round { &TOLERANCES } else { &[0] };
    let palette = tolerances
        .iter()
        .find_map(|&tolerance| Palette::of(flat, shades, tolerance))?;
    Some(palette.png_of(pixels))
}

/// A number hashes faster than three bytes.
fn key_of([red, green, blue]: Colour) -> u32 {
    u32::from_le_bytes([red, green, blue, 0])
}

fn distance(a: Colour, b: Colour) -> u8 {
    a[0].abs_diff(b[0])
        .max(a[1].abs_diff(b[1]))
        .max(a[2].abs_diff(b[2]))
}

fn nearest(colours: &[Colour], colour: Colour) -> Option<u8> {
    let indexed = (0..=u8::MAX).zip(colours);
    let (index, _) = indexed.min_by_key(|&(_, &it)| distance(it, colour))?;
    Some(index)
}

fn rows_of(pixels: &RgbImage) -> std::slice::ChunksExact<'_, Colour> {
    pixels.as_chunks().0.chunks_exact(pixels.width() as usize)
}

fn count_colours(pixels: &RgbImage) -> Option<FxHashMap<u32, Usage>> {
    let rows: Vec<&[Colour]> = rows_of(pixels).collect();
    let mut usages: FxHashMap<u32, Usage> = FxHashMap::default();
    for (y, row) in rows.iter().enumerate() {
        let mut x = 0;
        for run in row.chunk_by(|a, b| a == b) {
            let usage = usages
                .entry(key_of(run[0]))
                .or_insert_with(|| Usage::new(run[0]));
            usage.pixels += run.len() as u32;
            if !usage.is_flat() {
                usage.inner_pixels += inner_pixels(&rows, (x, y), run.len());
            }
            x += run.len();
        }
        if usages.len() > MAX_SHADES {
            return None;
        }
    }
    Some(usages)
}

/// Of a run of one colour. A thin line has none, so a long one counts as enough.
fn inner_pixels(rows: &[&[Colour]], (x, y): (usize, usize), length: usize) -> u32 {
    let colour = rows[y][x];
    let runs_down = |x: usize, length| {
        rows.get(y..y + length)
            .is_some_and(|it| it.iter().all(|row| row[x] == colour))
    };
    if length >= MIN_LINE_PX || runs_down(x, MIN_LINE_PX) {
        return MIN_INNER_PIXELS;
    }
    (x + 1..x + length - 1).filter(|&x| runs_down(x, 3)).count() as u32
}

impl Palette {
    /// Both lists start with the commonest colour.
    fn of(flat: &[Usage], shades: &[Usage], tolerance: u8) -> Option<Self> {
        let backgrounds = &flat[..flat.len().min(BACKGROUNDS)];
        let mut colours: Vec<Colour> = flat.iter().map(|it| it.colour).collect();
        for shade in shades.iter().map(|it| it.colour) {
            let contrast = backgrounds
                .iter()
                .map(|it| distance(it.colour, shade))
                .min();
            let allowed = tolerance.min(contrast.unwrap_or(0) / 2 + 1);
            if colours.iter().all(|&it| distance(it, shade) > allowed) {
                colours.push(shade);
            }
            if colours.len() > MAX_COLOURS {
                return None;
            }
        }
        if colours.len() > MAX_COLOURS {
            return None;
        }
        let mut indices = FxHashMap::default();
        for usage in flat.iter().chain(shades) {
            indices.insert(key_of(usage.colour), nearest(&colours, usage.colour)?);
        }
        Some(Self { colours, indices })
    }

    fn png_of(&self, pixels: &RgbImage) -> Vec<u8> {
        let mut indices = Vec::with_capacity(pixels.len() / 3);
        for run in pixels.as_chunks().0.chunk_by(|a, b| a == b) {
            indices.resize(indices.len() + run.len(), self.indices[&key_of(run[0])]);
        }
        let mut png = Vec::new();
        let mut encoder = png::Encoder::new(&mut png, pixels.width(), pixels.height());
        encoder.set_color(png::ColorType::Indexed);
        encoder.set_palette(self.colours.as_flattened());
        encoder.set_deflate_compression(png::DeflateCompression::Level(5));
        encoder.set_filter(png::Filter::NoFilter);
        let written = encoder
            .write_header()
            .and_then(|mut writer| writer.write_image_data(&indices));
        written.expect("encoding to memory cannot fail");
        png
    }
}

#[cfg(test)]
mod tests {
    use image::Rgb;

    use super::*;

    #[test]
    fn flat_colours_stay_exact_and_no_shade_moves_far_or_fades_away() {
        let mut random = fastrand::Rng::with_seed(1);
        let is_edge = |x: u32, y: u32| x < 90 && y >= 90;
        let pixels = RgbImage::from_fn(200, 120, |x, y| match (x, y) {
            _ if is_edge(x, y) => Rgb([random.u8(..), 0, 0].map({
                let grey = random.u8(..);
                move |it| grey.saturating_add(it / 16)
            })),
            (150, _) => Rgb([254; 3]),
            (_, 80) => Rgb([253, 254, 254]),
            (..8, ..8) => Rgb([0x3b, 0x82, 0xf6]),
            (..16, ..8) => Rgb([0x3b, 0x82, 0xf7]),
            _ => Rgb([255; 3]),
        });
        let decoded = image::load_from_memory(&encode(&pixels).unwrap())
            .unwrap()
            .into_rgb8();
        for (x, y, before) in pixels.enumerate_pixels() {
            let contrast = distance(before.0, [255; 3]);
            let allowed = if is_edge(x, y) {
                (contrast / 2 + 1).min(14)
            } else {
                0
            };
            assert!(distance(before.0, decoded[(x, y)].0) <= allowed, "{x},{y}");
        }
    }

    #[test]
    fn a_gradient_or_a_photograph_gets_no_palette() {
        assert!(
            encode(&RgbImage::from_fn(300, 60, |x, _| Rgb([
                x as u8,
                (x / 2) as u8,
                9
            ])))
            .is_none()
        );
        let mut noise = RgbImage::new(40, 40);
        fastrand::Rng::with_seed(1).fill(&mut noise);
        assert!(encode(&noise).is_none());
    }
}
