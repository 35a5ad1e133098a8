//! A frame from a little way off: small enough to compare often, and large enough to show that a
//! digit has changed.

use image::RgbaImage;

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
    /// How many pixels, across and down, make a cell.
    fn step_for((width, height): (u32, u32)) -> u32 {
        (f64::from(width) * f64::from(height) / MAX_CELLS)
            .sqrt()
            .ceil() as u32
    }

    pub fn size_for(frame: (u32, u32)) -> (u32, u32) {
        let step = Self::step_for(frame);
        (frame.0.div_ceil(step), frame.1.div_ceil(step))
    }

    /// The first plane is green, which stands for brightness.
    pub fn of_planes(planes: [Vec<u8>; 3]) -> Self {
        let [green, blue, red] = &planes;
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

    pub fn of(frame: &RgbaImage) -> Self {
        let step = Self::step_for(frame.dimensions()) as usize;
        let width = frame.width() as usize;
        let mut planes: [Vec<u8>; 3] = Default::default();
        for band in frame.as_chunks::<4>().0.chunks(width * step) {
            let mut sums = vec![[0_u32; 4]; width.div_ceil(step)];
            for row in band.chunks(width) {
                for (sum, pixels) in sums.iter_mut().zip(row.chunks(step)) {
                    pixels.iter().for_each(|&pixel| add_on_grey(sum, pixel));
                }
            }
            for (colour, plane) in planes.iter_mut().enumerate() {
                plane.extend(sums.iter().map(|sum| (sum[colour] / sum[3]) as u8));
            }
        }
        Self::of_planes(planes)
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

/// The sums are of green, blue and red, and then the count. On grey, black and white both show.
fn add_on_grey(sum: &mut [u32; 4], [red, green, blue, alpha]: [u8; 4]) {
    let alpha = u32::from(alpha);
    for (sum, level) in sum.iter_mut().zip([green, blue, red]) {
        *sum += (u32::from(level) * alpha + 128 * (255 - alpha)) / 255;
    }
    sum[3] += 1;
}
