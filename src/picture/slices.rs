//! Cutting a very tall or wide picture between its lines of text.

use image::RgbImage;

use super::{Fit, Rect, colour::luma, encode::is_photograph};

/// Phones and ultrawide monitors stay under this, and their text survives being shrunk whole.
const MAX_SCREEN_RATIO: f64 = 2.5;
const MAX_PANORAMA_RATIO: u32 = 8;
/// Slices cost more than one picture, so they must show it this much larger.
const LEAST_GAIN: f64 = 1.15;

/// As far as the size alone can tell.
pub(super) fn may_help((width, height): (u32, u32), fit: Fit) -> bool {
    let length = width.max(height);
    let breadth = width.min(height);
    let slice = (breadth, fit.slice_length(breadth).min(length));
    let gain = fit.scale_for(slice) / fit.scale_for((width, height));
    f64::from(length) > f64::from(breadth) * MAX_SCREEN_RATIO && gain >= LEAST_GAIN
}

/// A panorama is one scene. A tall photograph is more likely a receipt, or a page saved as JPEG.
pub(super) fn is_panorama(pixels: &RgbImage) -> bool {
    let (width, height) = pixels.dimensions();
    (height..=height * MAX_PANORAMA_RATIO).contains(&width) && is_photograph(pixels)
}

/// Where unshrunk slices would not reach the end, they grow, up to the longest that may be sent.
fn slice_length((width, height): (u32, u32), fit: Fit, max_slices: usize) -> u32 {
    let breadth = width.min(height);
    // Neighbours overlap by up to a tenth.
    let needed = (width.max(height) / max_slices as u32) * 9 / 8;
    let longest = fit.long_side.max(breadth);
    fit.slice_length(breadth).max(needed.min(longest))
}

/// Up to `max_slices` overlapping slices along the long side, in order.
pub(super) fn plan(pixels: &RgbImage, fit: Fit, max_slices: usize) -> Vec<Rect> {
    let max_length = slice_length(pixels.dimensions(), fit, max_slices);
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
