//! Proves that a JPEG was encoded from given pixels, by repeating the encoder's work.
//!
//! An encoder rounds each DCT coefficient to a multiple of its step. So what a true copy stores is
//! within half a step of the original's coefficient, everywhere. Any edit breaks that somewhere,
//! unless it was too faint to change the file.

use std::{array, f32::consts::PI, sync::LazyLock};

use image::RgbImage;
use rayon::prelude::*;

use crate::picture::jpeg::{Coefficients, Component};

/// What encoders' own rounding of colours and cosines may add to the half step.
const ROUNDING: f32 = 2.5;

/// JFIF's weights of red, green and blue in brightness, blueness and redness, centred on zero.
const CHANNELS: [Channel; 3] = [
    Channel {
        weights: [0.299, 0.587, 0.114],
        offset: -128.0,
    },
    Channel {
        weights: [-0.168_736, -0.331_264, 0.5],
        offset: 0.0,
    },
    Channel {
        weights: [0.5, -0.418_688, -0.081_312],
        offset: 0.0,
    },
];

/// By frequency, then by place.
static COSINES: LazyLock<[[f32; 8]; 8]> = LazyLock::new(|| {
    array::from_fn(|frequency| {
        let scale = if frequency == 0 {
            0.125_f32.sqrt()
        } else {
            0.5
        };
        array::from_fn(|place| {
            scale * ((2 * place + 1) as f32 * frequency as f32 * PI / 16.0).cos()
        })
    })
});

struct Channel {
    weights: [f32; 3],
    offset: f32,
}

/// `stored` must be of the same size as `pixels`.
pub(super) fn is_made_from(stored: &Coefficients, pixels: &RgbImage) -> bool {
    let has_colour = stored.components.len() == CHANNELS.len();
    if !has_colour && pixels.pixels().any(|pixel| pixel.0 != [pixel[0]; 3]) {
        return false;
    }
    let mut pairs = stored.components.iter().zip(&CHANNELS);
    pairs.all(|(component, channel)| {
        Plane {
            pixels,
            component,
            channel,
        }
        .matches()
    })
}

/// One channel of the original, sampled as one component of the JPEG is.
struct Plane<'a> {
    pixels: &'a RgbImage,
    component: &'a Component,
    channel: &'a Channel,
}

impl Plane<'_> {
    fn matches(&self) -> bool {
        // Encoders fill the blocks that are wholly padding as they like.
        let columns = (self.pixels.width() as usize).div_ceil(8 * self.component.pixels_across);
        let rows = (self.pixels.height() as usize).div_ceil(8 * self.component.pixels_down);
        (0..rows)
            .into_par_iter()
            .all(|row| (0..columns).all(|column| self.block_matches(column, row)))
    }

    fn block_matches(&self, column: usize, row: usize) -> bool {
        let place = row * self.component.blocks_across + column;
        let Some(stored) = self.component.blocks.get(place) else {
            return false;
        };
        let mut samples = [[0.0; 8]; 8];
        for (y, line) in samples.iter_mut().enumerate() {
            *line = array::from_fn(|x| self.sample(column * 8 + x, row * 8 + y));
        }
        let exact = transform_rows(&transform_rows(&samples));
        (0..64).all(|index| {
            let step = f32::from(self.component.steps[index]);
            let error = exact.as_flattened()[index] - f32::from(stored[index]) * step;
            error.abs() <= step / 2.0 + ROUNDING
        })
    }

    /// The mean of the pixels that one sample stands for. Past an edge, the edge repeats.
    fn sample(&self, x: usize, y: usize) -> f32 {
        let Component {
            pixels_across,
            pixels_down,
            ..
        } = *self.component;
        let last_row = (self.pixels.height() as usize - 1) / pixels_down;
        let top = y.min(last_row) * pixels_down;
        let mut sum = 0.0;
        for row in top..top + pixels_down {
            for column in x * pixels_across..(x + 1) * pixels_across {
                sum += self.level(column as u32, row as u32);
            }
        }
        sum / (pixels_across * pixels_down) as f32
    }

    fn level(&self, x: u32, y: u32) -> f32 {
        let x = x.min(self.pixels.width() - 1);
        let y = y.min(self.pixels.height() - 1);
        let colour = self.pixels[(x, y)].0.map(f32::from);
        let level = dot(&colour, &self.channel.weights) + self.channel.offset;
        level.round().min(127.0)
    }
}

/// The DCT of each row, written out as a column. Twice over, that is the DCT of the block.
fn transform_rows(block: &[[f32; 8]; 8]) -> [[f32; 8]; 8] {
    COSINES.map(|cosines| block.map(|row| dot(&row, &cosines)))
}

fn dot<const N: usize>(first: &[f32; N], second: &[f32; N]) -> f32 {
    first.iter().zip(second).map(|(a, b)| a * b).sum()
}
