//! Lines up the rows of two pictures, so that what only shifted does not count as changed.

use std::{collections::HashMap, ops::Range};

use image::RgbImage;
use xxhash_rust::xxh3::xxh3_64;

use crate::measure::common_ends::CommonEnds;

/// Fewer rows in step than this may be chance.
const MIN_ANCHORS: usize = 5;

/// Rows that stand for each other. Where the two are equally many, they do so one by one.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Band {
    pub before: Range<u32>,
    pub after: Range<u32>,
    /// Only empty space grew or shrank.
    pub is_blank: bool,
}

impl Band {
    pub fn is_gap(&self) -> bool {
        self.before.len() != self.after.len()
    }
}

/// They cover both pictures from top to bottom. `columns` must hold all that differs: a sidebar
/// that stays where it is would keep the rows beside it from matching.
pub(super) fn bands(before: &RgbImage, after: &RgbImage, columns: Range<u32>) -> Vec<Band> {
    let hashes = |pixels: &RgbImage| -> Vec<u64> {
        let rows = pixels.chunks(pixels.width() as usize * 3);
        rows.map(|row| xxh3_64(&row[columns.start as usize * 3..columns.end as usize * 3]))
            .collect()
    };
    let (old, new) = rayon::join(|| hashes(before), || hashes(after));
    bands_of(&old, &new)
}

fn bands_of(old: &[u64], new: &[u64]) -> Vec<Band> {
    let end = (old.len(), new.len());
    let mut gaps = Vec::new();
    let mut from = (0, 0);
    for to in anchors(old, new).into_iter().chain([end]) {
        if to.0 - from.0 != to.1 - from.1 {
            gaps.push(gap(old, new, from, to));
        }
        from = (to.0 + 1, to.1 + 1);
    }
    // Then something has moved, and that is better said of the thing than of the space around it.
    if old.len() == new.len() && gaps.iter().all(|gap| gap.is_blank) {
        gaps.clear();
    }

    let mut bands = Vec::new();
    let mut from = (0, 0);
    let level = |from: (u32, u32), to: (u32, u32)| Band {
        before: from.0..to.0,
        after: from.1..to.1,
        is_blank: false,
    };
    for gap in gaps {
        bands.push(level(from, (gap.before.start, gap.after.start)));
        from = (gap.before.end, gap.after.end);
        bands.push(gap);
    }
    bands.push(level(from, (end.0 as u32, end.1 as u32)));
    bands
}

/// Without the rows at either end that are equal.
fn gap(old: &[u64], new: &[u64], from: (usize, usize), to: (usize, usize)) -> Band {
    let old = &old[from.0..to.0];
    let new = &new[from.1..to.1];
    let ends = CommonEnds::of(old, new);
    let differing = [ends.trim(old), ends.trim(new)].concat();
    Band {
        before: (from.0 + ends.head) as u32..(to.0 - ends.tail) as u32,
        after: (from.1 + ends.head) as u32..(to.1 - ends.tail) as u32,
        is_blank: differing.iter().all(|row| *row == differing[0]),
    }
}

/// The most pairs of rows that are unique in their pictures, equal, and in the same order.
fn anchors(old: &[u64], new: &[u64]) -> Vec<(usize, usize)> {
    let in_old = unique_rows(old);
    let in_new = unique_rows(new);
    let pairs = old
        .iter()
        .filter_map(|row| Some(((*in_old.get(row)?)?, (*in_new.get(row)?)?)));
    let pairs: Vec<(usize, usize)> = pairs.collect();
    let rising = longest_rising(&pairs);
    let in_step = rising.chunk_by(|a, b| b.0 - a.0 == b.1 - a.1);
    in_step
        .filter(|run| run.len() >= MIN_ANCHORS)
        .flatten()
        .copied()
        .collect()
}

/// Each row's place, or `None` if it has several.
fn unique_rows(rows: &[u64]) -> HashMap<u64, Option<usize>> {
    let mut places = HashMap::new();
    for (place, &row) in rows.iter().enumerate() {
        places
            .entry(row)
            .and_modify(|it| *it = None)
            .or_insert(Some(place));
    }
    places
}

/// By their second values.
fn longest_rising(pairs: &[(usize, usize)]) -> Vec<(usize, usize)> {
    let mut best_end_by_length: Vec<usize> = Vec::new();
    let mut previous = Vec::new();
    for (index, pair) in pairs.iter().enumerate() {
        let length = best_end_by_length.partition_point(|&end| pairs[end].1 < pair.1);
        previous.push(
            length
                .checked_sub(1)
                .map(|shorter| best_end_by_length[shorter]),
        );
        match best_end_by_length.get_mut(length) {
            Some(end) => *end = index,
            None => best_end_by_length.push(index),
        }
    }
    let backwards = std::iter::successors(best_end_by_length.last().copied(), |&it| previous[it]);
    let mut rising: Vec<_> = backwards.map(|index| pairs[index]).collect();
    rising.reverse();
    rising
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_inserted_anywhere_are_one_gap() {
        let mut random = fastrand::Rng::with_seed(14);
        for _ in 0..300 {
            let mut line = || {
                (0..20)
                    .map(|row| if row < 12 { random.u64(1..) } else { 0 })
                    .collect::<Vec<_>>()
            };
            let lines = [(); 8].map(|()| line());
            let inserted = line();
            let place = random.usize(..=8);
            let new = [lines[..place].concat(), inserted, lines[place..].concat()].concat();
            let gaps: Vec<Band> = bands_of(&lines.concat(), &new)
                .into_iter()
                .filter(Band::is_gap)
                .collect();
            let top = place as u32 * 20;
            assert_eq!(
                gaps,
                [Band {
                    before: top..top,
                    after: top..top + 20,
                    is_blank: false
                }]
            );
        }
    }

    #[test]
    fn the_bands_of_any_two_pictures_cover_both() {
        let mut random = fastrand::Rng::with_seed(15);
        for _ in 0..500 {
            let [old, new] = [(); 2].map(|()| {
                let starts: Vec<u64> = (0..random.usize(1..6))
                    .map(|_| random.u64(..8) * 10)
                    .collect();
                starts
                    .into_iter()
                    .flat_map(|start| start..start + 7)
                    .collect::<Vec<_>>()
            });
            let bands = bands_of(&old, &new);
            assert!(
                bands
                    .iter()
                    .flat_map(|band| band.before.clone())
                    .eq(0..old.len() as u32)
            );
            assert!(
                bands
                    .iter()
                    .flat_map(|band| band.after.clone())
                    .eq(0..new.len() as u32)
            );
        }
    }
}
