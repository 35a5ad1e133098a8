//! Measures a row from its own letters.

use super::ink::Ink;
use crate::{picture::Rect, statistics::percentile};

/// Where the most columns of ink end, among the lower parts of the letters.
pub(super) fn baseline_of(ink: &Ink, letters: &[Rect]) -> Option<u32> {
    let mut ends = vec![0; ink.strength.height() as usize + 2];
    for letter in letters {
        for x in letter.x..letter.right() {
            let lower_part = letter.y + letter.height * 3 / 5..letter.bottom();
            if let Some(lowest) = lower_part.rev().find(|&y| ink.is_solid(x, y)) {
                ends[lowest as usize + 1] += 1;
            }
        }
    }
    // Round letters dip a little below it.
    let baseline = (1..ends.len() - 1).max_by_key(|&y| ends[y] * 2 + ends[y + 1] + ends[y - 1])?;
    (!letters.is_empty()).then_some(baseline as u32)
}

/// Where the tallest of the letters that stand on the baseline start. Icons and brackets do not.
pub(super) fn top_of(ink: &Ink, letters: &[Rect], baseline: u32) -> Option<u32> {
    let mut tops = Vec::new();
    for letter in letters {
        let slack = (letter.height / 12).max(1);
        let standing = (letter.x..letter.right()).filter_map(|x| {
            ink.solid_within(Rect {
                x,
                width: 1,
                ..*letter
            })
        });
        let standing: Vec<u32> = standing
            .filter(|it| it.bottom().abs_diff(baseline) <= slack)
            .map(|it| it.y)
            .collect();
        // One for each letter, of which several may touch.
        let parts = standing.chunks(letter.height as usize);
        let is_one_letter = letter.width * 2 < letter.height * 3;
        if is_one_letter && letter.bottom().abs_diff(baseline) <= slack {
            tops.push(letter.y);
        } else if !is_one_letter {
            tops.extend(parts.filter_map(|part| part.iter().min()));
        }
    }
    if tops.len() * 3 < letters.len() {
        tops = letters.iter().map(|letter| letter.y).collect();
    }
    percentile(tops, 10)
}
