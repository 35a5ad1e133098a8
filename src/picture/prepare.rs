//! The one pipeline from a picture to what is uploaded.

use std::fmt;

use image::{RgbImage, metadata::Orientation};
use rayon::prelude::*;

use super::{
    Picture, Rect, Sequence, Upload, container,
    decode::{Decoded, upright},
    encode::{SMALL_BYTES, acceptable_size, shrink_to},
    slices,
};

use crate::error::Result;

/// Azure's limit, the lowest that we know of.
pub const MAX_UPLOADS_PER_REQUEST: usize = 10;

#[derive(Debug)]
pub struct Prepared {
    /// The whole picture, or its slices in order.
    pub uploads: Vec<Upload>,
    pub notes: Vec<Note>,
    pub is_sliced: bool,
}

/// What a reader must know about what was and was not looked at.
#[derive(Clone, Debug, PartialEq)]
pub enum Note {
    FirstOf(Sequence),
    Sliced(usize),
    LeftOut(Rect),
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::FirstOf(Sequence::Animation) => write!(
                f,
                "This is an animation; only frame 1 (the first frame) was read."
            ),
            Self::FirstOf(Sequence::Pages) => {
                write!(f, "The file has several pages; only page 1 was read.")
            }
            Self::Sliced(slices) => write!(f, "Read in {slices} overlapping slices."),
            Self::LeftOut(rest) => write!(
                f,
                "The rest was left out and not read; ask for the crop {rest} to see it."
            ),
        }
    }
}

pub(super) struct Recipe {
    pub crop: Option<Rect>,
    pub max_edge: u32,
    pub max_slices: usize,
}

impl Recipe {
    /// Decodes no more pixels than the upload will show.
    pub fn decode(&self, picture: &Picture) -> Result<Decoded> {
        let goes_whole =
            self.crop.is_none() && !slices::is_worth_slicing(picture.size, self.max_edge);
        if goes_whole {
            picture.decode_for(self.max_edge)
        } else {
            picture.decode()
        }
    }
}

pub(super) fn prepare(picture: &Picture, decoded: Decoded, recipe: &Recipe) -> Prepared {
    let mut notes = Vec::from_iter(picture.sequence.map(Note::FirstOf));
    if let Some(upload) = untouched(picture, &decoded, recipe) {
        return Prepared {
            uploads: vec![upload],
            notes,
            is_sliced: false,
        };
    }
    let (pixels, orientation) = match recipe.crop {
        Some(crop) => (
            crop.cut_from(&upright(decoded.pixels, picture.orientation)),
            Orientation::NoTransforms,
        ),
        None => (decoded.pixels, picture.orientation),
    };
    let is_sliced =
        recipe.max_slices > 1 && slices::is_worth_slicing(pixels.dimensions(), recipe.max_edge);
    let uploads = if is_sliced {
        slice(&upright(pixels, orientation), recipe, &mut notes)
    } else {
        vec![Upload::of(upright(
            shrink_to(pixels, recipe.max_edge),
            orientation,
        ))]
    };
    Prepared {
        uploads,
        notes,
        is_sliced,
    }
}

/// The file's own compressed pixels, where re-encoding could only make them worse.
fn untouched(picture: &Picture, decoded: &Decoded, recipe: &Recipe) -> Option<Upload> {
    let size = picture.size;
    let is_fine = recipe.crop.is_none()
        && picture.bytes.len() <= SMALL_BYTES
        && picture.orientation == Orientation::NoTransforms
        && !decoded.had_transparency
        && size.0.max(size.1) <= recipe.max_edge
        && acceptable_size(size) == size;
    if !is_fine {
        return None;
    }
    let bytes = container::without_metadata(&picture.bytes, picture.format)?;
    Some(Upload {
        mime: picture.mime(),
        bytes,
    })
}

fn slice(pixels: &RgbImage, recipe: &Recipe, notes: &mut Vec<Note>) -> Vec<Upload> {
    let (width, height) = pixels.dimensions();
    // Where even the short side is over the limit, slices are square and then shrunk.
    let plan = slices::plan(
        pixels,
        recipe.max_edge.max(width.min(height)),
        recipe.max_slices,
    );
    notes.push(Note::Sliced(plan.len()));
    let read = plan
        .iter()
        .copied()
        .reduce(Rect::union)
        .expect("a plan has a slice");
    let rest = if height >= width {
        Rect::between(0, read.bottom(), width, height)
    } else {
        Rect::between(read.right(), 0, width, height)
    };
    if !rest.is_empty() {
        notes.push(Note::LeftOut(rest.in_whole_of(recipe.crop)));
    }
    plan.par_iter()
        .map(|slice| Upload::of(shrink_to(slice.cut_from(pixels), recipe.max_edge)))
        .collect()
}
