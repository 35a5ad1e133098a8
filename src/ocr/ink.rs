//! The marks on a flat background, found from pixels alone.

use image::{Rgb, RgbImage};

use crate::picture::{Rect, luma, regions::for_each_group};

const MIN_CONTRAST: u8 = 24;
/// No higher, or dim comments beside bright code would be lost.
const MAX_HALO: u8 = 42;

/// Touching pixels that stand out: a glyph, part of one, or several that run together.
#[derive(Clone, Copy, Debug)]
pub(super) struct Mark {
    pub area: Rect,
    pub pixels: usize,
    pub shape: Shape,
}

/// What tells apart the symbols that the recogniser confuses.
#[derive(Clone, Copy, Debug)]
pub(super) struct Shape {
    pub is_hollow: bool,
    /// Some column is inked from top to bottom.
    pub is_straight: bool,
    pub falls_to_the_right: bool,
    /// How many `^` it would be: its peaks, if it also has a foot in each lower corner.
    pub carets: usize,
}

impl Shape {
    fn of(
        bounds: Rect,
        points: impl Iterator<Item = (u32, u32)> + Clone,
        is_inked: impl Fn(u32, u32) -> bool,
    ) -> Self {
        let (left, top, right, bottom) =
            (bounds.x, bounds.y, bounds.right() - 1, bounds.bottom() - 1);
        let middle = |from: u32, to: u32| (from + to) / 2..=(from + to).div_ceil(2);
        let lean: i64 = points
            .map(|(x, y)| {
                (i64::from(2 * x) - i64::from(left + right))
                    * (i64::from(2 * y) - i64::from(top + bottom))
            })
            .sum();
        let foot =
            |x: u32| (bottom.saturating_sub(bounds.height / 5)..=bottom).any(|y| is_inked(x, y));
        let stands_on_feet =
            foot(left) && foot(right) && !is_inked(left, top) && !is_inked(right, top);
        let peaks = (left + 1..=right)
            .filter(|&x| is_inked(x, top) && !is_inked(x - 1, top))
            .count();
        Self {
            is_hollow: !middle(top, bottom).any(|y| middle(left, right).any(|x| is_inked(x, y))),
            is_straight: (left..=right).any(|x| (top..=bottom).all(|y| is_inked(x, y))),
            falls_to_the_right: bounds.width >= bounds.height
                && lean * 48 > (i64::from(bounds.width) * i64::from(bounds.height)).pow(2),
            carets: if stands_on_feet
                && bounds.height >= 3
                && bounds.width * 5 >= bounds.height * 4 * peaks as u32
            {
                peaks
            } else {
                0
            },
        }
    }
}

impl Mark {
    pub fn is_level_stroke(&self) -> bool {
        let Rect { width, height, .. } = self.area;
        width * 2 >= height * 3 && self.pixels as u32 * 4 >= width * height * 3
    }

    pub fn is_upright_stroke(&self) -> bool {
        let Rect { width, height, .. } = self.area;
        width <= (height / 5).max(2)
            && height >= 7
            && self.pixels as u32 * 10 >= (width - 1).max(1) * height * 9
            && self.shape.is_straight
    }
}

/// The commonest brightness in `area`, and whether at least half of the area is near it.
fn background(pixels: &RgbImage, area: Rect) -> (u8, bool) {
    let mut counts = [0u32; 256];
    levels(pixels, area).for_each(|level| counts[usize::from(level)] += 1);
    let commonest = (0..256).max_by_key(|&level| counts[level]).unwrap_or(0);
    let near: u32 = counts[commonest.saturating_sub(8)..(commonest + 9).min(256)]
        .iter()
        .sum();
    (commonest as u8, near * 2 >= area.width * area.height)
}

/// The colour of a picture's background.
pub(super) fn paper(pixels: &RgbImage) -> Rgb<u8> {
    let level = background(pixels, Rect::whole(pixels.dimensions())).0;
    pixels
        .pixels()
        .copied()
        .find(|pixel| luma(pixel.0) == level)
        .unwrap_or(Rgb([level; 3]))
}

fn levels(pixels: &RgbImage, area: Rect) -> impl Iterator<Item = u8> {
    let all = pixels.as_raw().as_chunks::<3>().0;
    let row = move |y: u32| {
        &all[y as usize * pixels.width() as usize..][area.x as usize..area.right() as usize]
    };
    (area.y..area.bottom())
        .flat_map(row)
        .map(|pixel| luma(*pixel))
}

/// The marks in `area`, judging the background afresh in each tile of the given size. Busy tiles have none.
pub(super) fn marks(
    pixels: &RgbImage,
    area: Rect,
    (tile_width, tile_height): (u32, u32),
) -> Vec<Mark> {
    let width = area.width as usize;
    let mut mask = vec![false; width * area.height as usize];
    for y in (area.y..area.bottom()).step_by(tile_height as usize) {
        for x in (area.x..area.right()).step_by(tile_width as usize) {
            let tile = Rect {
                x,
                y,
                width: tile_width,
                height: tile_height,
            }
            .within((area.right(), area.bottom()));
            let (paper, true) = background(pixels, tile) else {
                continue;
            };
            // JPEG leaves a halo whose strength grows with the contrast.
            let strongest = levels(pixels, tile)
                .map(|level| level.abs_diff(paper))
                .max()
                .unwrap_or(0);
            let threshold = (strongest / 4).clamp(MIN_CONTRAST, MAX_HALO);
            for row in tile.y..tile.bottom() {
                let cells = &mut mask[(row - area.y) as usize * width + (x - area.x) as usize..];
                for (cell, level) in cells.iter_mut().zip(levels(
                    pixels,
                    Rect {
                        y: row,
                        height: 1,
                        ..tile
                    },
                )) {
                    *cell = level.abs_diff(paper) >= threshold;
                }
            }
        }
    }
    let mut marks = Vec::new();
    for_each_group(mask.clone(), width, |bounds, cells| {
        let points = cells
            .iter()
            .map(|cell| ((cell % width) as u32, (cell / width) as u32));
        let shape = Shape::of(bounds, points, |x, y| mask[y as usize * width + x as usize]);
        let area = Rect {
            x: bounds.x + area.x,
            y: bounds.y + area.y,
            ..bounds
        };
        marks.push(Mark {
            area,
            pixels: cells.len(),
            shape,
        });
    });
    marks
}

/// Whether a divider, or a change of background, runs down nearly all of `gutter`.
pub(super) fn is_divided(pixels: &RgbImage, gutter: Rect) -> bool {
    let has_edge = |&y: &u32| {
        let row: Vec<u8> = levels(
            pixels,
            Rect {
                y,
                height: 1,
                ..gutter
            },
        )
        .collect();
        row.windows(2).any(|pair| pair[0].abs_diff(pair[1]) >= 4)
    };
    (gutter.y..gutter.bottom()).filter(has_edge).count() as u32 * 100 >= gutter.height * 97
}

/// The smallest area outside which the picture is one flat colour. Empty if all of it is.
pub(super) fn content(pixels: &RgbImage) -> Rect {
    let whole = Rect::whole(pixels.dimensions());
    let paper = background(pixels, whole).0;
    let extent = |y: u32| {
        let inked = levels(
            pixels,
            Rect {
                y,
                height: 1,
                ..whole
            },
        )
        .zip(0..)
        .filter(|(level, _)| level.abs_diff(paper) > 12);
        inked
            .map(|(_, x)| Rect {
                x,
                y,
                width: 1,
                height: 1,
            })
            .reduce(Rect::union)
    };
    (0..whole.height)
        .filter_map(extent)
        .reduce(Rect::union)
        .unwrap_or(Rect::whole((0, 0)))
}
