//! Rectangles, and finding them in a mask.

use std::{fmt, str::FromStr};

use image::{RgbImage, metadata::Orientation};
use serde::{Deserialize, Serialize};

use crate::document::upright_size;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(from = "[u32; 4]", into = "[u32; 4]")]
pub struct Rect {
    pub x: u32,
    pub y: u32,
    pub width: u32,
    pub height: u32,
}

impl Rect {
    pub fn whole((width, height): (u32, u32)) -> Self {
        Self {
            x: 0,
            y: 0,
            width,
            height,
        }
    }

    pub fn between(left: u32, top: u32, right: u32, bottom: u32) -> Self {
        Self {
            x: left,
            y: top,
            width: right.saturating_sub(left),
            height: bottom.saturating_sub(top),
        }
    }

    pub fn right(&self) -> u32 {
        self.x.saturating_add(self.width)
    }

    pub fn bottom(&self) -> u32 {
        self.y.saturating_add(self.height)
    }

    /// Its width and its height are each what the two share along that axis.
    pub fn intersection(self, other: Self) -> Self {
        Self::between(
            self.x.max(other.x),
            self.y.max(other.y),
            self.right().min(other.right()),
            self.bottom().min(other.bottom()),
        )
    }

    pub fn overlaps(self, other: Self) -> bool {
        !self.intersection(other).is_empty()
    }

    /// From side to side. 0 if they share a column.
    pub fn gap_to(self, other: Self) -> u32 {
        let after = other.x.saturating_sub(self.right());
        let before = self.x.saturating_sub(other.right());
        after.max(before)
    }

    pub fn pixel(x: u32, y: u32) -> Self {
        Self {
            x,
            y,
            width: 1,
            height: 1,
        }
    }

    pub fn union(self, other: Self) -> Self {
        Self::between(
            self.x.min(other.x),
            self.y.min(other.y),
            self.right().max(other.right()),
            self.bottom().max(other.bottom()),
        )
    }

    pub fn padded(self, across: u32, down: u32) -> Self {
        Self::between(
            self.x.saturating_sub(across),
            self.y.saturating_sub(down),
            self.right() + across,
            self.bottom() + down,
        )
    }

    /// An area of a crop, in the pixels of the picture that the crop was cut from.
    pub fn in_whole_of(self, crop: Option<Self>) -> Self {
        match crop {
            Some(crop) => Self {
                x: self.x + crop.x,
                y: self.y + crop.y,
                ..self
            },
            None => self,
        }
    }

    pub fn size(&self) -> u64 {
        u64::from(self.width) * u64::from(self.height)
    }

    /// Left, top, right and bottom.
    pub fn edges(&self) -> [u32; 4] {
        [self.x, self.y, self.right(), self.bottom()]
    }

    pub fn holds(self, other: Self) -> bool {
        self.union(other) == self
    }

    /// Whether every edge is within `slack` of the other's.
    pub fn is_near(self, other: Self, slack: u32) -> bool {
        let mut pairs = self.edges().into_iter().zip(other.edges());
        pairs.all(|(own, others)| own.abs_diff(others) <= slack)
    }

    /// Row by row.
    pub fn points(self) -> impl Iterator<Item = (u32, u32)> {
        (self.y..self.bottom()).flat_map(move |y| (self.x..self.right()).map(move |x| (x, y)))
    }

    pub fn centre(&self) -> (u32, u32) {
        (self.x + self.width / 2, self.y + self.height / 2)
    }

    pub fn contains(&self, (x, y): (u32, u32)) -> bool {
        (self.x..self.right()).contains(&x) && (self.y..self.bottom()).contains(&y)
    }

    /// The part inside a picture of this size; it may be empty.
    pub fn within(self, (width, height): (u32, u32)) -> Self {
        Self::between(
            self.x,
            self.y,
            self.right().min(width),
            self.bottom().min(height),
        )
    }

    pub fn is_empty(&self) -> bool {
        self.width == 0 || self.height == 0
    }

    /// The same area in a picture that was scaled from one size to another.
    pub fn rescaled(self, from: (u32, u32), to: (u32, u32)) -> Self {
        Self::between(
            scaled_down(self.x, from.0, to.0),
            scaled_down(self.y, from.1, to.1),
            scaled_up(self.right(), from.0, to.0),
            scaled_up(self.bottom(), from.1, to.1),
        )
    }

    /// Copies this area, which must lie inside `pixels`.
    pub fn cut_from(&self, pixels: &RgbImage) -> RgbImage {
        let rows = pixels
            .as_raw()
            .chunks_exact(pixels.width() as usize * 3)
            .skip(self.y as usize);
        let columns = self.x as usize * 3..self.right() as usize * 3;
        let rows: Vec<&[u8]> = rows
            .take(self.height as usize)
            .map(|row| &row[columns.clone()])
            .collect();
        RgbImage::from_raw(self.width, self.height, rows.concat())
            .expect("the area lies inside the picture")
    }

    /// The same as `cut_from`, in the memory of the whole.
    pub(super) fn cut_out_of(&self, whole: RgbImage) -> RgbImage {
        let stride = whole.width() as usize * 3;
        let length = self.width as usize * 3;
        let mut samples = whole.into_raw();
        for row in 0..self.height as usize {
            let start = (self.y as usize + row) * stride + self.x as usize * 3;
            samples.copy_within(start..start + length, row * length);
        }
        samples.truncate(length * self.height as usize);
        samples.shrink_to_fit();
        RgbImage::from_raw(self.width, self.height, samples).expect("it has all its rows")
    }

    /// Where this part of an upright picture of `size` was, before `orientation` was applied.
    pub fn before(self, orientation: Orientation, size: (u32, u32)) -> Self {
        use Orientation::*;
        let Self {
            mut x,
            mut y,
            width,
            height,
        } = self;
        if matches!(
            orientation,
            FlipHorizontal | Rotate180 | Rotate90 | Rotate270FlipH
        ) {
            x = size.0.saturating_sub(self.right());
        }
        if matches!(
            orientation,
            FlipVertical | Rotate180 | Rotate270 | Rotate270FlipH
        ) {
            y = size.1.saturating_sub(self.bottom());
        }
        let (x, y) = upright_size((x, y), orientation);
        let (width, height) = upright_size((width, height), orientation);
        Self {
            x,
            y,
            width,
            height,
        }
    }
}

impl From<Rect> for [u32; 4] {
    fn from(rect: Rect) -> Self {
        [rect.x, rect.y, rect.width, rect.height]
    }
}

impl From<[u32; 4]> for Rect {
    fn from([x, y, width, height]: [u32; 4]) -> Self {
        Self {
            x,
            y,
            width,
            height,
        }
    }
}

fn scaled_down(at: u32, from: u32, to: u32) -> u32 {
    (u64::from(at) * u64::from(to) / u64::from(from)) as u32
}

fn scaled_up(at: u32, from: u32, to: u32) -> u32 {
    (u64::from(at) * u64::from(to)).div_ceil(u64::from(from)) as u32
}

impl fmt::Display for Rect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{},{},{},{}", self.x, self.y, self.width, self.height)
    }
}

impl FromStr for Rect {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers: Result<Vec<u32>, _> = text
            .split([',', '，'])
            .map(|number| number.trim().parse())
            .collect();
        match numbers.as_deref() {
            Ok(&[x, y, width, height]) if width > 0 && height > 0 => Ok(Self {
                x,
                y,
                width,
                height,
            }),
            _ => Err("a crop is X,Y,WIDTH,HEIGHT in pixels, with a width and height above 0"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Point(pub u32, pub u32);

impl fmt::Display for Point {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{},{}", self.0, self.1)
    }
}

impl FromStr for Point {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (x, y) = text.split_once([',', '，']).unwrap_or_default();
        match (x.trim().parse(), y.trim().parse()) {
            (Ok(x), Ok(y)) => Ok(Self(x, y)),
            _ => Err("a point is X,Y in whole pixels, counted from 0"),
        }
    }
}

/// Visits each group of touching `true` cells, in reading order, with the cells' indices.
pub fn for_each_group(mut mask: Vec<bool>, width: usize, mut visit: impl FnMut(Rect, &[usize])) {
    let height = mask.len() / width;
    let mut cells = Vec::new();
    for seed in 0..mask.len() {
        if !std::mem::take(&mut mask[seed]) {
            continue;
        }
        cells.clear();
        cells.push(seed);
        let mut bounds = Rect::pixel((seed % width) as u32, (seed / width) as u32);
        let mut visited = 0;
        while let Some(&cell) = cells.get(visited) {
            visited += 1;
            let x = cell % width;
            let y = cell / width;
            bounds = bounds.union(Rect::pixel(x as u32, y as u32));
            for row in y.saturating_sub(1)..(y + 2).min(height) {
                let neighbours =
                    (x.saturating_sub(1)..(x + 2).min(width)).map(|column| row * width + column);
                cells.extend(neighbours.filter(|&neighbour| std::mem::take(&mut mask[neighbour])));
            }
        }
        visit(bounds, &cells);
    }
}
