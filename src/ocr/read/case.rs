//! Tells `c` from `C`, and the like, by the height of the other letters in the row.

use super::{evidence::SAME_IN_BOTH_CASES, word::Piece};
use crate::{ocr::line::Strip, statistics::median};

const SURELY_SMALL: &str = "aemnr";
const SURELY_TALL: &str = "bdhkABDEFGHKLMNRT";
/// The height of a small letter, in those of a tall one, in most fonts.
const USUAL_RATIO: f32 = 0.73;

pub(super) fn settle(pieces: &mut [&mut Piece], strip: &Strip) {
    // Elsewhere a letter may be paired with its neighbour's ink.
    let Some(grid) = strip.grid else { return };
    let rise = |piece: &Piece| strip.baseline as f32 - piece.area.y as f32;
    let is_one_of = |piece: &Piece, letters: &str| {
        piece.text.len() == 1 && letters.contains(&piece.text) && strip.parts_of(piece.area) <= 1
    };
    let usual_height = |letters: &str| {
        let alike = pieces.iter().filter(|piece| is_one_of(piece, letters));
        median(alike.map(|piece| rise(piece)))
    };
    let (small, tall) = match (usual_height(SURELY_SMALL), usual_height(SURELY_TALL)) {
        (Some(small), Some(tall)) => (small, tall),
        (Some(small), None) => (small, small / USUAL_RATIO),
        (None, Some(tall)) => (tall * USUAL_RATIO, tall),
        // If the row has no tall letter, `cap` is the height of these very ones.
        (None, None) if strip.cap > grid.pitch * 1.1 => (strip.cap * USUAL_RATIO, strip.cap),
        (None, None) => return,
    };
    if tall - small < 1.5 {
        return;
    }
    for piece in pieces
        .iter_mut()
        .filter(|it| is_one_of(it, SAME_IN_BOTH_CASES))
    {
        let above_small = rise(piece) - small;
        match above_small / (tall - small) {
            -0.6..=0.3 => piece.text.make_ascii_lowercase(),
            // Capitals are often lower than `b` and `d`, and a round letter gains a pixel.
            0.5..=1.4 if above_small > 1.0 => piece.text.make_ascii_uppercase(),
            _ => {}
        }
    }
}
