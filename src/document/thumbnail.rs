//! A frame from a little way off: small enough to compare often, and large enough to show that a
//! digit has changed.

use image::{RgbImage, RgbaImage};

const MAX_CELLS: f64 = 130_000.0;

#[derive(Clone)]
pub(super) struct Thumbnail {
    /// Each colour by itself, so that comparing runs on vectors.
    planes: [Vec<u8>; 3],
    /// How much each cell catches the eye, from 1 up. Text and strong colours do most.
    detail: Vec<u8>,
}

/// How two thumbnails differ.
#[derive(Clone, Copy, Default)]
pub(super) struct Change {
    pub cells: u32,
    /// The detail that each of the two has in those cells.
    pub shown: [u32; 2],
}

impl Thumbnail {
    pub fn of(frame: &RgbaImage) -> Self {
        let rows = frame.as_chunks::<4>().0.chunks(frame.width() as usize);
        let flatten = |row: &[[u8; 4]]| Vec::from_iter(row.iter().map(on_grey)).into_flattened();
        Self::of_rows(frame.dimensions(), rows.map(flatten))
    }

    pub fn of_opaque(frame: &RgbImage) -> Self {
        Self::of_rows(frame.dimensions(), frame.chunks(frame.width() as usize * 3))
    }

    /// Sums down first, since that runs on vectors.
    fn of_rows(size: (u32, u32), mut rows: impl Iterator<Item = impl AsRef<[u8]>>) -> Self {
        let step = step_for(size);
        let mut planes: [Vec<u8>; 3] = Default::default();
        for top in (0..size.1 as usize).step_by(step) {
            let mut columns = vec![0_u16; size.0 as usize * 3];
            for row in rows.by_ref().take(step) {
                for (sum, &level) in columns.iter_mut().zip(row.as_ref()) {
                    *sum += u16::from(level);
                }
            }
            let height = step.min(size.1 as usize - top);
            for cell in columns.as_chunks::<3>().0.chunks(step) {
                for (plane, level) in planes.iter_mut().zip(mean_of(cell, height)) {
                    plane.push(level);
                }
            }
        }
        Self::of_planes(planes)
    }

    fn of_planes(planes: [Vec<u8>; 3]) -> Self {
        // Green stands for brightness.
        let [red, green, blue] = &planes;
        let next = green.iter().skip(1).chain(green.last());
        let edges = green.iter().zip(next).map(|(a, b)| a.abs_diff(*b));
        let colours = green.iter().zip(blue).zip(red);
        let vividness = colours.map(|((g, b), r)| g.abs_diff(*b).max(g.abs_diff(*r)));
        let detail = edges
            .zip(vividness)
            .map(|(edge, vivid)| 1 + edge / 4 + vivid / 4);
        Self {
            detail: detail.collect(),
            planes,
        }
    }

    pub fn len(&self) -> usize {
        self.detail.len()
    }

    /// A difference of up to `noise` levels is none.
    pub fn change_to(&self, other: &Self, noise: u8) -> Change {
        if self.len() != other.len() {
            let all_of = |it: &Self| it.detail.iter().map(|&detail| u32::from(detail)).sum();
            return Change {
                cells: self.len().max(other.len()) as u32,
                shown: [all_of(self), all_of(other)],
            };
        }
        let mut differs = vec![0_u8; self.len()];
        for (ours, theirs) in self.planes.iter().zip(&other.planes) {
            for (differs, (a, b)) in differs.iter_mut().zip(ours.iter().zip(theirs)) {
                *differs |= u8::from(a.abs_diff(*b) > noise);
            }
        }
        let shown_by = |it: &Self| {
            let cells = differs.iter().zip(&it.detail);
            cells
                .map(|(differs, detail)| u32::from(differs * detail))
                .sum()
        };
        Change {
            cells: differs.iter().map(|&it| u32::from(it)).sum(),
            shown: [shown_by(self), shown_by(other)],
        }
    }
}

/// How many pixels, across and down, make a cell. The sum of so many levels fits 16 bits.
fn step_for((width, height): (u32, u32)) -> usize {
    let pixels = f64::from(width) * f64::from(height);
    ((pixels / MAX_CELLS).sqrt().ceil() as usize).min(256)
}

/// `columns` are sums of `height` pixels each.
fn mean_of(columns: &[[u16; 3]], height: usize) -> [u8; 3] {
    let mut sums = [0_u32; 3];
    for column in columns {
        for (sum, &part) in sums.iter_mut().zip(column) {
            *sum += u32::from(part);
        }
    }
    sums.map(|sum| (sum / (columns.len() * height) as u32) as u8)
}

/// On grey, black and white both show.
fn on_grey(&[red, green, blue, alpha]: &[u8; 4]) -> [u8; 3] {
    let alpha = u32::from(alpha);
    [red, green, blue].map(|level| ((u32::from(level) * alpha + 128 * (255 - alpha)) / 255) as u8)
}

#[cfg(test)]
mod tests {
    use image::{Rgb, Rgba};

    use super::*;

    #[test]
    fn a_cell_is_the_mean_of_its_pixels_also_at_the_edges() {
        let frame = RgbImage::from_fn(401, 401, |x, y| {
            Rgb([x as u8 % 2 * 200, y as u8 % 2 * 90, 7])
        });
        let [red, green, blue] = Thumbnail::of_opaque(&frame).planes;
        let colour_of = |cell: usize| [red[cell], green[cell], blue[cell]];
        assert_eq!(red.len(), 201 * 201);
        assert_eq!(colour_of(0), [100, 45, 7]);
        assert_eq!(colour_of(200), [0, 45, 7]);
        assert_eq!(colour_of(200 * 201), [100, 0, 7]);
    }

    #[test]
    fn black_and_white_both_differ_from_nothing() {
        let of = |colour| Thumbnail::of(&RgbaImage::from_pixel(2, 2, Rgba(colour)));
        for ink in [[0, 0, 0, 255], [255; 4]] {
            assert_eq!(of([0; 4]).change_to(&of(ink), 14).cells, 4);
        }
    }
}
