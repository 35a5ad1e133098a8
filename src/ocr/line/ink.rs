//! The ink of one row alone: at full strength whatever its colour, and without the frames,
//! underlines and neighbouring lines that reach into it.

use image::{GrayImage, RgbImage};

use super::background;
use crate::{
    ocr::find::Row,
    picture::{Rect, regions::for_each_group},
};

/// From this strength on, a pixel belongs to a glyph rather than to its soft edge.
pub(super) const SOLID: u8 = 112;
const FAINTEST_CONTRAST: u8 = 16;

pub(super) struct Ink {
    /// Where `strength` lies in the picture.
    pub region: Rect,
    pub strength: GrayImage,
    /// Touching solid pixels, in the coordinates of `strength`, from left to right.
    pub marks: Vec<Rect>,
}

impl Ink {
    /// `size` is how tall the row's letters are, or would be. `None` if the background is not
    /// plain.
    pub fn of(pixels: &RgbImage, found: &Row, size: u32) -> Option<Self> {
        let row = found.area;
        let bounds = pixels.dimensions();
        let band = row
            .padded(size / 3 + 1, size.saturating_sub(row.height) / 2 + 1)
            .within(bounds);
        let region = band.padded(0, size / 2).within(bounds);
        let mut strength = background::contrast(pixels, region, band)?;
        let band = Rect {
            x: 0,
            y: band.y - region.y,
            ..band
        };
        erase_borders(&mut strength, size);
        erase_rules(&mut strength, band, size);
        normalise(&mut strength, band, size);

        let mut ink = Self {
            region,
            strength,
            marks: Vec::new(),
        };
        let letters = Rect {
            x: row.x - region.x,
            y: row.y - region.y,
            ..row
        };
        ink.keep_own_marks(letters, size, &found.blobs);
        Some(ink)
    }

    pub fn is_solid(&self, x: u32, y: u32) -> bool {
        self.strength
            .get_pixel_checked(x, y)
            .is_some_and(|pixel| pixel[0] >= SOLID)
    }

    /// The bounds of the solid pixels in `area`.
    pub fn solid_within(&self, area: Rect) -> Option<Rect> {
        area.points()
            .filter(|&(x, y)| self.is_solid(x, y))
            .map(|(x, y)| Rect::pixel(x, y))
            .reduce(Rect::union)
    }

    fn keep_own_marks(&mut self, letters: Rect, size: u32, blobs: &[Rect]) {
        let (width, height) = self.strength.dimensions();
        let solid = self
            .strength
            .iter()
            .map(|strength| *strength >= SOLID)
            .collect();
        let mut groups = Vec::new();
        for_each_group(solid, width as usize, |mark, cells| {
            groups.push((mark, cells.to_vec()))
        });
        let is_level = |mark: Rect| mark.y + 1 < letters.bottom() && mark.bottom() > letters.y + 1;
        let mut has_letter = vec![false; width as usize];
        for (mark, _) in groups
            .iter()
            .filter(|(it, _)| is_level(*it) && it.height * 3 > size)
        {
            has_letter[mark.x as usize..mark.right() as usize].fill(true);
        }

        let mut is_kept = vec![false; self.strength.len()];
        for (mark, cells) in groups {
            let (x, y) = mark.centre();
            let place = (self.region.x + x, self.region.y + y);
            let is_own_speck = blobs
                .iter()
                .any(|blob| blob.height <= size && blob.contains(place));
            let is_of_next_line = !is_level(mark) && !is_own_speck;
            let covered = has_letter[mark.x as usize..mark.right() as usize]
                .iter()
                .filter(|it| **it);
            let is_low = mark.y > letters.y + letters.height * 2 / 3;
            let is_wavy = !is_level(mark) && cells.len() as u32 * 10 < mark.width * mark.height * 6;
            let is_wide = mark.width >= mark.height * 2 && mark.width * 4 >= size;
            let is_underline =
                is_low && is_wide && (is_wavy || covered.count() as u32 * 5 >= mark.width * 2);
            if is_of_next_line || is_underline {
                continue;
            }
            let Some(own) = own_part(mark, letters, size, (width, height)) else {
                continue;
            };
            self.marks.push(own);
            for cell in cells {
                is_kept[cell] = (own.y..own.bottom()).contains(&(cell as u32 / width));
            }
        }
        self.marks.sort_by_key(|mark| mark.x);

        self.erase_strays(&is_kept, letters);
    }

    /// Soft pixels stay beside what is kept, and between the letters, where a thin stroke may be.
    fn erase_strays(&mut self, is_kept: &[bool], letters: Rect) {
        let width = self.strength.width() as usize;
        for (cell, strength) in self
            .strength
            .iter_mut()
            .enumerate()
            .filter(|(_, it)| **it > 0)
        {
            let mut around = [cell, cell.wrapping_sub(width), cell + width]
                .into_iter()
                .flat_map(|it| [it.wrapping_sub(1), it, it.wrapping_add(1)]);
            let is_amid_letters = *strength < SOLID
                && letters.contains(((cell % width) as u32, (cell / width) as u32));
            if !is_amid_letters && !around.any(|it| is_kept.get(it) == Some(&true)) {
                *strength = 0;
            }
        }
    }
}

/// What of a mark belongs to the row, if anything.
fn own_part(mark: Rect, letters: Rect, size: u32, (width, height): (u32, u32)) -> Option<Rect> {
    let touches_top = mark.y == 0 && letters.y > 1;
    let touches_bottom = mark.bottom() == height && letters.bottom() + 1 < height;
    let is_beside = mark.right() <= letters.x || mark.x >= letters.right();
    let runs_on =
        (mark.x == 0 && letters.x > 1) || (mark.right() == width && letters.right() + 1 < width);
    let is_above =
        mark.bottom() + size / 4 <= letters.y || (touches_top && mark.bottom() <= letters.y + 1);
    let is_below = touches_bottom && mark.y + 1 >= letters.bottom() && mark.height * 4 > size;
    if (touches_top && touches_bottom)
        || is_beside
        || (runs_on && mark.height * 4 < size)
        || is_above
        || is_below
    {
        return None;
    }
    // It touches a letter of the next line.
    let top = if touches_top {
        letters.y.saturating_sub(1)
    } else {
        mark.y
    };
    let bottom = if touches_bottom {
        letters.bottom() + 1
    } else {
        mark.bottom()
    };
    Some(Rect::between(mark.x, top, mark.right(), bottom)).filter(|own| !own.is_empty())
}

/// Erases upright lines that run right through the row, and would take a touching letter with them.
fn erase_borders(contrast: &mut GrayImage, size: u32) {
    let (width, height) = contrast.dimensions();
    if height * 10 < size * 17 {
        return;
    }
    for x in 0..width {
        let top = contrast[(x, 0)][0];
        let is_even = [height / 8, height * 7 / 8, height - 1]
            .map(|y| contrast[(x, y)][0].abs_diff(top) <= 6);
        let is_unbroken = || (0..height).all(|y| contrast[(x, y)][0] >= FAINTEST_CONTRAST);
        if is_even == [true; 3] && is_unbroken() {
            (0..height).for_each(|y| contrast[(x, y)][0] = 0);
        }
    }
}

/// Erases long level strokes along the row. Underscores stay, since no letter stands on them.
fn erase_rules(contrast: &mut GrayImage, band: Rect, size: u32) {
    let (width, height) = contrast.dimensions();
    let body = band.y + band.height / 5..band.y + band.height * 3 / 5;
    let has_letter: Vec<bool> = (0..width)
        .map(|x| {
            body.clone()
                .any(|y| contrast[(x, y)][0] >= FAINTEST_CONTRAST * 2)
        })
        .collect();
    let mut rules = Vec::new();
    for y in (0..height).filter(|y| !body.contains(y)) {
        let levels = &contrast.as_raw()[(y * width) as usize..][..width as usize];
        let mut x = 0;
        for run in levels.chunk_by(|a, b| a.abs_diff(*b) <= 6) {
            let span = x..x + run.len();
            x = span.end;
            let is_long = run.len() as u32 >= size * 3 / 2;
            let under_letters =
                || has_letter[span.clone()].iter().filter(|it| **it).count() * 3 > run.len();
            if is_long && run[0] > 10 && (y < body.start || under_letters()) {
                rules.push((y, span, run[0]));
            }
        }
    }
    for (y, span, level) in rules {
        // Also the bits between descenders, which an underline skips.
        let reach = span.start.saturating_sub(size as usize * 2)
            ..(span.end + size as usize * 2).min(width as usize);
        for x in reach {
            let is_stroke = contrast[(x as u32, y)][0].abs_diff(level) <= 8;
            if span.contains(&x) || (is_stroke && y > body.end && is_lone(contrast, x as u32, y)) {
                contrast[(x as u32, y)][0] = 0;
            }
        }
    }
}

/// No stroke of a letter comes down to it.
fn is_lone(contrast: &GrayImage, x: u32, y: u32) -> bool {
    contrast[(x, y - 1)][0] < FAINTEST_CONTRAST
}

/// Brings each letter to full strength, so that dim comments and bright keywords look alike.
fn normalise(contrast: &mut GrayImage, band: Rect, size: u32) {
    let (width, height) = contrast.dimensions();
    let rows = band.y + 1..band.bottom() - 1;
    let peaks: Vec<u8> = (0..width)
        .map(|x| rows.clone().map(|y| contrast[(x, y)][0]).max().unwrap_or(0))
        .collect();
    let noise = noise_level(contrast);
    let reach = (size as usize / 3).max(2);
    for x in 0..peaks.len() {
        let around = &peaks[x.saturating_sub(size as usize)..peaks.len().min(x + size as usize)];
        // JPEG leaves a halo whose strength grows with the contrast nearby.
        let halo = around
            .iter()
            .max()
            .map_or(0, |&most| if noise > 0 { most / 2 } else { most / 5 });
        let left = peaks[..x]
            .iter()
            .rev()
            .take(reach)
            .take_while(|it| **it >= FAINTEST_CONTRAST);
        let right = peaks[x + 1..]
            .iter()
            .take(reach)
            .take_while(|it| **it >= FAINTEST_CONTRAST);
        let full = left
            .chain(right)
            .copied()
            .chain([peaks[x], halo, FAINTEST_CONTRAST * 2])
            .max()
            .unwrap_or(u8::MAX);
        let floor = noise.max(2);
        for y in 0..height {
            let level = &mut contrast[(x as u32, y)][0];
            *level = (u32::from(level.saturating_sub(floor)) * 255 / u32::from(full - floor))
                .min(255) as u8;
        }
    }
}

/// 0 for a clean screenshot.
fn noise_level(contrast: &GrayImage) -> u8 {
    let faint = contrast
        .iter()
        .filter(|level| (2..=8).contains(*level))
        .count();
    let clean = contrast.iter().filter(|level| **level < 2).count();
    if faint * 5 > clean { 8 } else { 0 }
}
