//! Cutting a very tall or wide picture between its lines of text.

use image::RgbImage;

use super::{Rect, decode::luma};

/// A phone screenshot (about 2.2:1) still reads well when shrunk whole.
pub(super) fn is_worth_slicing((width, height): (u32, u32), max_edge: u32) -> bool {
    let (long, short) = (width.max(height), width.min(height));
    long > max_edge && u64::from(long) * 4 > u64::from(short) * 9
}

/// Up to `max_slices` overlapping slices along the long side, in order, each at most `max_length` long.
pub(super) fn plan(pixels: &RgbImage, max_length: u32, max_slices: usize) -> Vec<Rect> {
    let (width, height) = pixels.dimensions();
    let is_tall = height >= width;
    let (length, breadth) = if is_tall {
        (height, width)
    } else {
        (width, height)
    };
    let busyness = |along: &u32| -> u32 {
        let level = |across| {
            luma(
                pixels[if is_tall {
                    (across, *along)
                } else {
                    (*along, across)
                }]
                .0,
            )
        };
        (1..breadth)
            .map(|across| u32::from(level(across).abs_diff(level(across - 1))))
            .sum()
    };
    let reach = (max_length / 25).max(2);
    let quietest_before = |limit: u32| {
        (limit - reach..=limit)
            .rev()
            .min_by_key(busyness)
            .unwrap_or(limit)
    };

    let mut slices = Vec::new();
    let mut start = 0;
    while slices.len() < max_slices {
        let end = if length - start <= max_length {
            length
        } else {
            quietest_before(start + max_length)
        };
        slices.push(if is_tall {
            Rect {
                x: 0,
                y: start,
                width,
                height: end - start,
            }
        } else {
            Rect {
                x: start,
                y: 0,
                width: end - start,
                height,
            }
        });
        if end == length {
            break;
        }
        start = quietest_before(end - reach / 2);
    }
    slices
}
