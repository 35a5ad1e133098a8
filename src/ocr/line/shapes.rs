//! Signs that are known by their shape. The recogniser was trained on prose: it drops a lone `-`,
//! loses count of `_` and `^`, and reads `+` as `十` and `|` as `l`.

use super::{Strip, ink::Ink};
use crate::picture::Rect;

/// In a proportional font, in heights of a capital.
const UNDERSCORE_WIDTH: f32 = 0.68;

#[derive(PartialEq)]
pub enum Centre {
    Hollow,
    Marked,
}

#[derive(PartialEq)]
enum Slant {
    Rising,
    Falling,
}

impl Strip {
    fn shape(&self, area: Rect) -> Shape<'_> {
        Shape {
            ink: &self.ink,
            area,
        }
    }

    /// What this glyph can only be: one sign, or underscores that touch.
    pub fn sign(&self, area: Rect) -> Option<String> {
        let shape = self.shape(area);
        let width = area.width as f32 / self.cap;
        let height = area.height as f32 / self.cap;
        // From the baseline up to its lowest pixel.
        let lift = (self.baseline as f32 - area.bottom() as f32) / self.cap;
        let is_on_grid = self.grid.is_some();
        let is_one_cell = is_on_grid || width <= 0.85;
        let is_dash = shape.is_level_stroke() && height <= 0.28;
        if is_dash && lift <= 0.02 && (0.4..3.0).contains(&width) {
            let count = if is_one_cell {
                1.0
            } else {
                width / UNDERSCORE_WIDTH
            };
            return Some("_".repeat(count.round() as usize));
        }
        let floats = lift >= 0.25 || !self.has_letters;
        let sign = match height {
            _ if !is_one_cell => return None,
            _ if is_dash && (0.12..=0.6).contains(&lift) => '-',
            1.12.. if lift <= -0.1 && shape.is_upright_stroke() => '|',
            // An italic `l` leans less.
            0.9..
                if (is_on_grid || width >= height * 0.42)
                    && shape.slant() == Some(Slant::Rising) =>
            {
                '/'
            }
            0.9.. if shape.slant() == Some(Slant::Falling) => '\\',
            0.85..=1.15 if width <= 0.35 && lift.abs() < 0.12 && shape.has_dot_below() => '!',
            // A small asterisk is a cross too, but it floats.
            0.4..=0.92 if (-0.12..0.3).contains(&lift) && shape.is_cross() => '+',
            0.2..=0.7
                if width >= 0.45
                    && width > height
                    && lift > 0.0
                    && shape.is_two_level_strokes() =>
            {
                '='
            }
            0.2..=0.55
                if lift >= 0.45 && self.parts_of(area) == 2 && shape.has_gap_down_the_middle() =>
            {
                '"'
            }
            0.3..=0.8 if floats && shape.is_caret() => '^',
            ..=0.34 if lift >= 0.6 && shape.is_backtick() => '`',
            _ => return None,
        };
        Some(sign.into())
    }

    /// The square bracket that this glyph may be. In small print, `(` and `3` look the same.
    pub fn square_bracket(&self, area: Rect) -> Option<char> {
        let shape = self.shape(area);
        let is_tall = area.height as f32 >= self.cap * 1.08 && area.bottom() > self.baseline;
        let sides = [(area.x, '['), (area.right() - 1, ']')];
        let side = sides.into_iter().find(|(x, _)| shape.is_bracket_along(*x));
        side.filter(|_| is_tall && self.grid.is_some())
            .map(|(_, bracket)| bracket)
    }

    /// Upright and with no serif.
    pub fn is_plain_stem(&self, area: Rect) -> bool {
        area.width * 3 <= area.height && self.shape(area).is_filled()
    }

    /// `None` if the ring is too small or too blurred to tell.
    pub fn centre_of(&self, ring: Rect) -> Option<Centre> {
        let shape = self.shape(ring);
        let points = shape
            .middle_rows()
            .flat_map(|y| shape.middle_columns().map(move |x| (x, y)));
        let strengths: Vec<u32> = points
            .map(|point| self.ink.strength[point][0].into())
            .collect();
        match strengths.iter().sum::<u32>() / strengths.len() as u32 {
            _ if ring.width < 5 => None,
            ..=30 => Some(Centre::Hollow),
            110.. => Some(Centre::Marked),
            _ => None,
        }
    }
}

struct Shape<'a> {
    ink: &'a Ink,
    area: Rect,
}

impl Shape<'_> {
    fn row(&self, y: u32) -> impl Iterator<Item = u32> {
        (self.area.x..self.area.right()).filter(move |&x| self.ink.is_solid(x, y))
    }

    fn column_length(&self, x: u32) -> u32 {
        (self.area.y..self.area.bottom())
            .filter(|&y| self.ink.is_solid(x, y))
            .count() as u32
    }

    fn pixels(&self) -> u32 {
        (self.area.x..self.area.right())
            .map(|x| self.column_length(x))
            .sum()
    }

    fn middle_rows(&self) -> std::ops::RangeInclusive<u32> {
        self.area.y + (self.area.height - 1) / 2..=self.area.y + self.area.height / 2
    }

    fn middle_columns(&self) -> std::ops::RangeInclusive<u32> {
        self.area.x + (self.area.width - 1) / 2..=self.area.x + self.area.width / 2
    }

    fn is_filled(&self) -> bool {
        self.pixels() * 10 >= self.area.width * self.area.height * 8
    }

    fn is_level_stroke(&self) -> bool {
        self.area.width >= 3 && self.area.width * 2 >= self.area.height * 3 && self.is_filled()
    }

    fn is_upright_stroke(&self) -> bool {
        self.area.width * 5 <= self.area.height && self.is_filled()
    }

    /// A stem down one whole side, with a bar at each end.
    fn is_bracket_along(&self, side: u32) -> bool {
        let Rect {
            x,
            y,
            width,
            height,
        } = self.area;
        let far_side = if side == x { x + width - 1 } else { x };
        let has_bar = |rows: [u32; 2]| rows.iter().any(|&y| self.ink.is_solid(far_side, y));
        let between = y + height / 4..y + height * 3 / 4;
        width >= 3
            && self.column_length(side) + 2 >= height
            && has_bar([y, y + 1])
            && has_bar([y + height - 1, y + height - 2])
            && between.into_iter().all(|y| !self.ink.is_solid(far_side, y))
    }

    fn has_dot_below(&self) -> bool {
        let gap = (self.area.y..self.area.bottom()).find(|&y| self.row(y).next().is_none());
        gap.is_some_and(|y| (y - self.area.y) * 10 >= self.area.height * 6)
    }

    fn has_gap_down_the_middle(&self) -> bool {
        self.middle_columns().any(|x| self.column_length(x) == 0)
    }

    fn is_two_level_strokes(&self) -> bool {
        let counts = (self.area.y..self.area.bottom()).map(|y| self.row(y).count() as u32);
        let is_full: Vec<Option<bool>> = counts
            .map(|it| (it == 0 || it + 1 >= self.area.width).then_some(it > 0))
            .collect();
        let bands: Vec<Option<bool>> = is_full
            .chunk_by(|a, b| a == b)
            .map(|band| band[0])
            .collect();
        self.area.width >= 4 && bands == [Some(true), Some(false), Some(true)]
    }

    /// If it is one straight stroke from corner to corner.
    fn slant(&self) -> Option<Slant> {
        let Rect { width, height, .. } = self.area;
        let is_wide_enough = width >= 4 && width * 7 >= height * 2;
        [Slant::Rising, Slant::Falling]
            .into_iter()
            .find(|slant| is_wide_enough && self.follows(slant))
    }

    fn follows(&self, slant: &Slant) -> bool {
        let Rect {
            x,
            y,
            width,
            height,
        } = self.area;
        (0..height).all(|row| {
            let down = (row as f32 + 0.5) / height as f32;
            let across = match slant {
                Slant::Falling => down,
                Slant::Rising => 1.0 - down,
            };
            let expected = x as f32 + across * width as f32;
            self.row(y + row)
                .all(|it| (it as f32 + 0.5 - expected).abs() <= width as f32 * 0.22 + 0.6)
        })
    }

    /// Two strokes through the middle, and four empty corners.
    fn is_cross(&self) -> bool {
        let Rect {
            x,
            y,
            width,
            height,
        } = self.area;
        if width.min(height) < 4 || width.abs_diff(height) * 3 > width.max(height) {
            return false;
        }
        let has_bar = self
            .middle_rows()
            .any(|y| self.row(y).count() as u32 + 1 >= width);
        let has_stem = self
            .middle_columns()
            .any(|x| self.column_length(x) + 1 >= height);
        let corner = Rect {
            x,
            y,
            width: (width / 3).max(1),
            height: (height / 3).max(1),
        };
        let lefts = [x, self.area.right() - corner.width];
        let tops = [y, self.area.bottom() - corner.height];
        let mut corners = lefts
            .into_iter()
            .flat_map(|x| tops.map(|y| Rect { x, y, ..corner }));
        has_bar && has_stem && corners.all(|corner| self.ink.solid_within(corner).is_none())
    }

    /// A peak in the middle, and a foot in each lower corner with nothing between them.
    fn is_caret(&self) -> bool {
        let Rect {
            x,
            y,
            width,
            height,
        } = self.area;
        let bottom = self.area.bottom() - 1;
        let is_central =
            |column: u32| (column - x) * 4 + 2 >= width && (column - x) * 4 + 2 <= width * 3;
        let has_foot =
            |column| (bottom - height / 4..=bottom).any(|y| self.ink.is_solid(column, y));
        let is_open = self
            .middle_columns()
            .all(|column| !self.ink.is_solid(column, bottom));
        let has_peak = self.row(y).all(is_central);
        let is_two_strokes = self
            .middle_columns()
            .any(|column| self.column_length(column) * 3 <= height * 2);
        width >= 4
            && height >= 3
            && has_peak
            && is_open
            && is_two_strokes
            && has_foot(x)
            && has_foot(x + width - 1)
    }

    /// A short stroke that falls to the right. A quote stands upright, or falls to the left.
    fn is_backtick(&self) -> bool {
        let Rect {
            y, width, height, ..
        } = self.area;
        let top: Vec<u32> = self.row(y).collect();
        let bottom: Vec<u32> = self.row(self.area.bottom() - 1).collect();
        let falls = top.first() < bottom.first() && top.last() < bottom.last();
        height >= 2 && width * 5 >= height * 4 && width <= height * 2 && falls
    }
}

#[cfg(test)]
mod tests {
    use image::{Rgb, RgbImage};

    use crate::ocr::{
        find::{Blobs, group_into_rows},
        line::strips_of,
    };

    /// What the shape is taken for after some letters that are ten pixels tall. The rows of
    /// `drawing` are parted by spaces, and the last is `lift` above the baseline.
    fn sign_of(drawing: &str, lift: i32) -> Option<String> {
        let mut pixels = RgbImage::from_pixel(120, 40, Rgb([255; 3]));
        for (letter, y) in (0..6).flat_map(|letter| (15..25).map(move |y| (letter, y))) {
            let columns: &[u32] = if y == 15 || y == 24 {
                &[0, 1, 2, 3, 4]
            } else {
                &[0]
            };
            columns
                .iter()
                .for_each(|x| pixels[(10 + letter * 7 + x, y)] = Rgb([0; 3]));
        }
        for (up, row) in (0..).zip(drawing.split(' ').rev()) {
            for (x, _) in row.match_indices('#') {
                pixels[(58 + x as u32, (24 - lift - up) as u32)] = Rgb([0; 3]);
            }
        }
        let blobs = Blobs::of(&pixels);
        let rows = group_into_rows(&blobs.areas, blobs.letter_px);
        let strip = strips_of(&pixels, &rows, blobs.letter_px)
            .remove(0)
            .unwrap();
        assert_eq!(strip.glyphs.len(), 7, "{drawing}");
        strip.sign(strip.glyphs[6].area)
    }

    #[test]
    fn signs_are_told_by_shape_and_height() {
        let cross = "..#.. ..#.. ##### ..#.. ..#..";
        let cases = [
            ("#####", 3, Some("-")),
            ("######", -2, Some("_")),
            ("#############", -2, Some("__")),
            ("###### ...... ######", 2, Some("=")),
            (cross, 1, Some("+")),
            (cross, 5, None),
            ("..#.. .#.#. .#.#. #...#", 6, Some("^")),
            ("# # # # # # # . . #", 0, Some("!")),
            ("# . . # # # # # # #", 0, None),
            ("# # # # # # # # # # # # #", -2, Some("|")),
            ("# # # # # # # # # #", 0, None),
        ];
        for (drawing, lift, expected) in cases {
            assert_eq!(sign_of(drawing, lift).as_deref(), expected, "{drawing}");
        }
    }
}
