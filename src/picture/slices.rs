//! Cutting a very tall or wide picture between its lines of text.

use image::RgbImage;

use super::{Rect, colour::luma};

/// A phone screenshot (about 2.2:1) still reads well when shrunk whole.
pub(super) fn is_worth_slicing((width, height): (u32, u32), max_edge: u32) -> bool {
    let long = width.max(height);
    let short = width.min(height);
    long > max_edge && u64::from(long) * 4 > u64::from(short) * 9
}

/// Up to `max_slices` overlapping slices along the long side, in order, each within `max_length`.
pub(super) fn plan(pixels: &RgbImage, max_length: u32, max_slices: usize) -> Vec<Rect> {
    let strip = Strip {
        pixels,
        is_tall: pixels.height() >= pixels.width(),
    };
    let length = pixels.width().max(pixels.height());
    let reach = (max_length / 25).max(2);
    let mut slices = Vec::new();
    let mut start = 0;
    while slices.len() < max_slices {
        if length - start <= max_length {
            slices.push(strip.slice(start, length));
            break;
        }
        let end = strip.quietest_before(start + max_length, reach);
        slices.push(strip.slice(start, end));
        start = strip.quietest_before(end - reach / 2, reach);
    }
    slices
}

/// A picture, measured along its long side.
struct Strip<'a> {
    pixels: &'a RgbImage,
    is_tall: bool,
}

impl Strip<'_> {
    fn slice(&self, start: u32, end: u32) -> Rect {
        if self.is_tall {
            Rect::between(0, start, self.pixels.width(), end)
        } else {
            Rect::between(start, 0, end, self.pixels.height())
        }
    }

    fn quietest_before(&self, limit: u32, reach: u32) -> u32 {
        let places = (limit - reach..=limit).rev();
        places
            .min_by_key(|&along| self.busyness(along))
            .unwrap_or(limit)
    }

    /// How much the brightness changes along a cut at this place.
    fn busyness(&self, along: u32) -> u32 {
        let breadth = self.pixels.width().min(self.pixels.height());
        let changes = (1..breadth).map(|across| {
            self.level(along, across)
                .abs_diff(self.level(along, across - 1))
        });
        changes.map(u32::from).sum()
    }

    fn level(&self, along: u32, across: u32) -> u8 {
        let point = if self.is_tall {
            (across, along)
        } else {
            (along, across)
        };
        luma(self.pixels[point].0)
    }
}
