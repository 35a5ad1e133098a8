//! Groups blobs into rows: stretches of one line of text, with no wide gap.

use std::cmp::Reverse;

use crate::{
    picture::Rect,
    statistics::{median, percentile},
};

const LEAST_LETTER_PX: u32 = 4;
const MAX_MERGES: usize = 6;

#[derive(Clone, Debug)]
pub struct Row {
    /// From the top of its letters to their bottom. Dots and underscores may lie just outside.
    pub area: Rect,
    pub blobs: Vec<Rect>,
}

/// From top to bottom.
pub fn group_into_rows(blobs: &[Rect], letter_px: u32) -> Vec<Row> {
    let least = LEAST_LETTER_PX.max(letter_px / 2);
    let (letters, specks): (Vec<Rect>, Vec<Rect>) = blobs.iter().partition(|it| it.height >= least);
    let mut rows = runs_of(letters, 150);
    rows.extend(specks.into_iter().map(Row::of));
    // Again and again, since what a row takes in may bring it near the next part.
    for _ in 0..MAX_MERGES {
        let before = rows.len();
        // Long rows first, which know best where their line is.
        rows.sort_by_cached_key(|row| {
            Reverse((
                row.area.height >= least,
                row.letter_count().min(4),
                row.area.width,
            ))
        });
        rows = merge(rows, letter_px);
        if rows.len() == before {
            break;
        }
    }
    rows.retain(|row| row.area.width * row.area.height >= 3);
    rows.sort_by_key(|row| (row.area.centre().1, row.area.x));
    rows
}

/// Chains letters of like height that follow one another, by gaps of up to this share of it.
pub fn runs_of(mut letters: Vec<Rect>, max_gap_percent: u32) -> Vec<Row> {
    letters.sort_by_key(|letter| letter.x);
    let mut closed = Vec::new();
    let mut open: Vec<Row> = Vec::new();
    for (index, letter) in letters.into_iter().enumerate() {
        if index % 64 == 0 {
            closed.extend(
                open.extract_if(.., |row| row.area.right() + row.area.height * 3 < letter.x),
            );
        }
        let fitting = open
            .iter_mut()
            .filter(|row| row.continues_with(letter, max_gap_percent));
        match fitting.max_by_key(|row| (row.area.intersection(letter).height, row.blobs.len())) {
            Some(row) => row.add_letter(letter),
            None => open.push(Row::of(letter)),
        }
    }
    closed.append(&mut open);
    closed.iter_mut().for_each(Row::trim_to_letters);
    closed
}

fn merge(parts: Vec<Row>, letter_px: u32) -> Vec<Row> {
    let mut rows: Vec<Row> = Vec::new();
    // For each band of the page, the rows that reach into it.
    let mut by_band: Vec<Vec<usize>> = Vec::new();
    let band = |y: u32| (y / letter_px) as usize;
    for part in parts {
        let nearby = by_band
            .get(band(part.area.centre().1))
            .into_iter()
            .flatten()
            .copied();
        let hosts = nearby.filter(|&index| rows[index].takes_in(&part, letter_px));
        if let Some(host) = hosts.min_by_key(|&index| rows[index].distance_to(part.area)) {
            rows[host].take_in(part);
            continue;
        }
        let reach = part.area.padded(0, part.area.height.max(letter_px) / 2);
        by_band.resize(by_band.len().max(band(reach.bottom()) + 1), Vec::new());
        for indices in &mut by_band[band(reach.y)..=band(reach.bottom())] {
            indices.push(rows.len());
        }
        rows.push(part);
    }
    rows
}

impl Row {
    fn of(blob: Rect) -> Self {
        Self {
            area: blob,
            blobs: vec![blob],
        }
    }

    /// Letters that run together count for as many as would fit.
    pub fn letter_count(&self) -> u32 {
        let counts = self
            .blobs
            .iter()
            .map(|it| (it.width / it.height.max(LEAST_LETTER_PX)).max(1));
        counts.sum()
    }

    fn continues_with(&self, letter: Rect, max_gap_percent: u32) -> bool {
        let gap = letter.x.saturating_sub(self.area.right());
        if gap * 100 > self.area.height.max(letter.height) * max_gap_percent
            || self.area.intersection(letter).height == 0
        {
            return false;
        }
        let recent = &self.blobs[self.blobs.len().saturating_sub(3)..];
        let usual = median(self.blobs.iter().rev().take(7).map(|blob| blob.height)).unwrap_or(0);
        letter.height * 10 <= usual * 19
            && recent.iter().any(|blob| {
                let low = blob.height.min(letter.height);
                let high = blob.height.max(letter.height);
                high * 10 <= low * 17 && blob.intersection(letter).height * 10 >= low * 7
            })
    }

    fn add_letter(&mut self, letter: Rect) {
        self.area = self.area.union(letter);
        self.blobs.push(letter);
    }

    /// An icon, or a letter that touches the next line, must not make the whole row taller.
    fn trim_to_letters(&mut self) {
        if self.blobs.len() < 5 {
            return;
        }
        let top = percentile(self.blobs.iter().map(|blob| blob.y), 25).unwrap_or(0);
        let bottom = percentile(self.blobs.iter().map(Rect::bottom), 60).unwrap_or(0);
        let slack = (bottom - top) * 2 / 5;
        let tops = self
            .blobs
            .iter()
            .map(|blob| blob.y)
            .filter(|y| y + slack >= top);
        let bottoms = self
            .blobs
            .iter()
            .map(Rect::bottom)
            .filter(|y| *y <= bottom + slack);
        self.area = Rect::between(
            self.area.x,
            tops.min().unwrap_or(top),
            self.area.right(),
            bottoms.max().unwrap_or(bottom),
        );
    }

    fn distance_to(&self, other: Rect) -> u32 {
        // An underscore hangs below its line, so what lies between two belongs to the upper one.
        let (_, y) = other.centre();
        let above = self.area.y.saturating_sub(y) * 2;
        self.area.gap_to(other) / 4 + above + y.saturating_sub(self.area.bottom())
    }

    fn takes_in(&self, part: &Self, letter_px: u32) -> bool {
        let own = self.area.height;
        let other = part.area.height;
        let is_speck = own * 2 < letter_px;
        let height = if is_speck { letter_px } else { own };
        let gap = self.area.gap_to(part.area);
        if gap > height * 2 {
            return false;
        }
        let (_, y) = part.area.centre();
        let is_comma = part.area.width < other && other * 10 <= height * 7 && gap * 3 <= own * 2;
        if is_comma && y > self.area.centre().1 && part.area.y < self.area.bottom() {
            return true;
        }
        if other * 2 <= height {
            // The dots of a headline are as large as other letters, but an icon has none.
            let is_headline = self.blobs.iter().filter(|it| it.height * 2 > own).count() >= 3;
            let is_other_print =
                other * 3 > letter_px * 2 && (!is_headline || part.area.width > own);
            let is_out_of_reach = own > letter_px * 2 && !is_headline && gap > 0;
            let is_level = y + height * 2 / 5 >= self.area.y && y < self.area.bottom() + height / 2;
            return is_level && !is_other_print && !is_out_of_reach;
        }
        // Words with no tall letter are half as high as those with brackets.
        let is_alike = (other * 10 <= own * 15 && own * 10 <= other * 16)
            || (gap * 2 <= own && other <= own * 2 && own <= letter_px * 2);
        let shared = self.area.intersection(part.area).height;
        let is_level = shared * 10 >= own.min(other) * if gap == 0 { 5 } else { 7 };
        // A bracket, or a letter that touches the line below.
        let is_tall_letter = part.letter_count() <= 2 && other <= own * 3 && gap * 2 <= own;
        is_level && (is_alike || is_tall_letter || (part.letter_count() < 4 && other <= own * 2))
    }

    fn take_in(&mut self, mut part: Self) {
        let both = self.area.union(part.area);
        let is_still_one_line = both.height * 10 <= self.area.height * 15;
        let is_speck = part.area.height * 2 <= self.area.height;
        // An icon, or the side of a box.
        let is_ornament = part.area.height * 10 > self.area.height * 13
            && part.letter_count() < 3
            && self.letter_count() >= 4;
        let grows = (is_still_one_line && !is_speck && !is_ornament)
            || (self.letter_count() < 3 && both.height <= self.area.height.max(4) * 3);
        self.area = if grows {
            both
        } else {
            Rect {
                x: both.x,
                width: both.width,
                ..self.area
            }
        };
        self.blobs.append(&mut part.blobs);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn letters(left: u32, top: u32, count: u32) -> impl Iterator<Item = Rect> {
        (0..count).map(move |index| Rect {
            x: left + index * 8,
            y: top,
            width: 6,
            height: 10,
        })
    }

    #[test]
    fn a_leading_dash_joins_its_line_and_a_wide_gap_parts_two() {
        let dash = Rect {
            x: 10,
            y: 25,
            width: 5,
            height: 1,
        };
        let blobs: Vec<Rect> = letters(26, 20, 6)
            .chain(letters(200, 20, 3))
            .chain([dash])
            .collect();
        let spans: Vec<_> = group_into_rows(&blobs, 10)
            .iter()
            .map(|it| (it.area.x, it.area.right()))
            .collect();
        assert_eq!(spans, [(10, 72), (200, 222)]);
    }

    #[test]
    fn letters_that_touch_across_lines_do_not_make_them_one() {
        let both = Rect {
            x: 50,
            y: 20,
            width: 6,
            height: 23,
        };
        let mut blobs = vec![both];
        for top in [20, 33] {
            blobs.extend(letters(2, top, 6).chain(letters(58, top, 6)));
        }
        let areas: Vec<Rect> = group_into_rows(&blobs, 10)
            .iter()
            .map(|row| row.area)
            .collect();
        assert_eq!(
            areas,
            [Rect::between(2, 20, 104, 30), Rect::between(2, 33, 104, 43)]
        );
    }
}
