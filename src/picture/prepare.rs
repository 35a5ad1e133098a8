//! The one pipeline from a picture to what is uploaded.

use image::{RgbImage, metadata::Orientation};
use rayon::prelude::*;

use super::{
    Picture, Rect, Upload, container,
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
    /// What a reader must know about what was and was not sent.
    pub notes: Vec<String>,
    pub is_sliced: bool,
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
    let mut notes: Vec<String> = picture
        .frames_note()
        .into_iter()
        .map(String::from)
        .collect();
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
    let bytes = is_fine.then(|| container::without_metadata(&picture.bytes, picture.format))??;
    Some(Upload {
        mime: picture.mime(),
        bytes,
    })
}

fn slice(pixels: &RgbImage, recipe: &Recipe, notes: &mut Vec<String>) -> Vec<Upload> {
    let (width, height) = pixels.dimensions();
    // Where even the short side is over the limit, slices are square and then shrunk.
    let plan = slices::plan(
        pixels,
        recipe.max_edge.max(width.min(height)),
        recipe.max_slices,
    );
    notes.push(format!("Read in {} overlapping slices.", plan.len()));
    let read = plan
        .iter()
        .copied()
        .reduce(Rect::union)
        .expect("a plan has a slice");
    let (left, top) = if height >= width {
        (0, read.bottom())
    } else {
        (read.right(), 0)
    };
    let rest = Rect::between(left, top, width, height);
    if !rest.is_empty() {
        let (x, y) = recipe.crop.map_or((0, 0), |crop| (crop.x, crop.y));
        let rest = Rect {
            x: rest.x + x,
            y: rest.y + y,
            ..rest
        };
        notes.push(format!(
            "The rest was left out and not read; ask for the crop {rest} to see it."
        ));
    }
    plan.par_iter()
        .map(|slice| Upload::of(shrink_to(slice.cut_from(pixels), recipe.max_edge)))
        .collect()
}
