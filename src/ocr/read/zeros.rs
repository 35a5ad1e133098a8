//! Tells `0` from `O` in the fonts of programmers, whose zero has a dot or a stroke in it.

use super::word::Piece;
use crate::ocr::line::{Centre, Strip};

/// A glyph in a cell of a grid that was read as one or the other.
pub(super) struct Ring<'a> {
    piece: &'a mut Piece,
    centre: Centre,
    pitch: f32,
}

impl<'a> Ring<'a> {
    pub fn of(piece: &'a mut Piece, strip: &Strip) -> Option<Self> {
        let pitch = strip.grid?.pitch;
        if !["0", "O"].contains(&piece.text.as_str()) {
            return None;
        }
        let centre = strip.centre_of(piece.area)?;
        Some(Self {
            piece,
            centre,
            pitch,
        })
    }
}

/// Where a font has marked zeros, a hollow ring is a letter.
pub(super) fn settle(rings: Vec<Ring>) {
    let marked = rings.iter().filter(|ring| ring.centre == Centre::Marked);
    let mut pitches: Vec<f32> = marked.map(|ring| (ring.pitch * 2.0).round()).collect();
    pitches.sort_by(f32::total_cmp);
    pitches.dedup();
    for ring in rings {
        let has_marked_zeros = pitches.iter().any(|it| (it - ring.pitch * 2.0).abs() < 0.7);
        match ring.centre {
            Centre::Marked => ring.piece.text = "0".into(),
            Centre::Hollow if has_marked_zeros => ring.piece.text = "O".into(),
            Centre::Hollow => {}
        }
    }
}
