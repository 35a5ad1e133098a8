//! The one pipeline from a picture to what is uploaded.

use std::fmt;

use image::{RgbImage, metadata::Orientation};
use rayon::prelude::*;

use super::{
    Fit, Picture, Rect, Upload, container,
    decode::{Decoded, upright},
    encode::{SMALL_BYTES, acceptable_size, shrink_to},
    slices,
};
use crate::{
    document::{Gap, Pages, Print},
    error::Result,
};

/// For one picture, or for all that are compared. Azure takes no more in one request.
pub const MAX_SLICES: usize = 10;

#[derive(Debug)]
pub struct Prepared {
    /// The whole picture, or its slices in order.
    pub pieces: Vec<Piece>,
    pub notes: Vec<Note>,
    /// It is a page whose text need not be transcribed.
    pub has_own_text: bool,
}

#[derive(Debug)]
pub struct Piece {
    pub upload: Upload,
    /// What it shows, in the upright original's pixels.
    pub area: Rect,
}

impl Piece {
    pub fn is_shrunk(&self) -> bool {
        self.upload.size != (self.area.width, self.area.height)
    }
}

/// What a reader must know about what was and was not looked at.
#[derive(Clone, Debug, PartialEq)]
pub enum Note {
    Picked {
        read: usize,
        from: usize,
    },
    Unseen(Pages),
    OtherPages,
    Gap(Gap),
    /// Or the model would take that for the picture's own background.
    Darkened,
    /// The size at which it was sent.
    Shrunk((u32, u32)),
    Sliced(usize),
    LeftOut(Rect),
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Picked { read, from } => write!(
                f,
                "Only those that differ most were read, {read} of {from}. For others, give numbers \
                 or a range in pages (--pages)."
            ),
            Self::Unseen(pages) => write!(
                f,
                "Not read: {pages}. To read on, give these numbers as vision_analyze's pages, or --pages."
            ),
            Self::OtherPages => write!(
                f,
                "No other page or frame was looked at. Name one in pages (--pages)."
            ),
            Self::Gap(gap) => gap.fmt(f),
            Self::Darkened => write!(f, "Its transparent parts were shown black or grey."),
            Self::Shrunk((width, height)) => write!(f, "Seen at {width}x{height}."),
            Self::Sliced(slices) => write!(f, "Read in {slices} overlapping slices."),
            Self::LeftOut(rest) => write!(
                f,
                "The rest was left out and not read; ask for the crop {rest} to see it."
            ),
        }
    }
}

#[derive(PartialEq)]
pub(super) struct Recipe {
    pub crop: Option<Rect>,
    pub fit: Fit,
    pub max_slices: usize,
}

impl Recipe {
    /// Decodes no more pixels than the upload will show.
    pub fn decode(&self, picture: &Picture) -> Result<Decoded> {
        if self.crop.is_none() && !self.may_slice(picture) {
            picture.decode_for(self.fit.long_side)
        } else {
            picture.decode()
        }
    }

    fn area(&self, picture: &Picture) -> Rect {
        self.crop.unwrap_or(Rect::whole(picture.size))
    }

    pub fn may_slice(&self, picture: &Picture) -> bool {
        let area = self.area(picture);
        self.max_slices > 1 && slices::may_help((area.width, area.height), self.fit)
    }
}

pub(super) fn prepare(picture: &Picture, decoded: Decoded, recipe: &Recipe) -> Prepared {
    let is_darkened = decoded.background.is_some_and(|grey| grey < u8::MAX);
    let mut prepared = match untouched(picture, &decoded, recipe) {
        Some(upload) => whole(upload.or_smaller(&decoded.pixels), recipe.area(picture)),
        None => encode(picture, decoded.pixels, recipe),
    };
    prepared.notes.extend(is_darkened.then_some(Note::Darkened));
    Prepared {
        has_own_text: recipe.crop.is_none() && picture.print().is_some_and(Print::is_most_text),
        ..prepared
    }
}

fn encode(picture: &Picture, stored: RgbImage, recipe: &Recipe) -> Prepared {
    let mut pixels = picture.cut(stored, recipe.crop);
    let may_slice = recipe.may_slice(picture);
    // Otherwise it is turned after it is shrunk, which is quicker.
    let mut orientation = picture.orientation();
    if may_slice {
        pixels = upright(pixels, orientation);
        orientation = Orientation::NoTransforms;
    }

    if may_slice && !slices::is_panorama(&pixels) {
        return sliced(&pixels, recipe);
    }
    let pixels = upright(shrink_to(pixels, recipe.fit), orientation);
    whole(Upload::of(pixels, recipe.fit.bytes), recipe.area(picture))
}

/// The file's own compressed pixels, where re-encoding could only make them worse.
fn untouched(picture: &Picture, decoded: &Decoded, recipe: &Recipe) -> Option<Upload> {
    let size = picture.size;
    let encoded = picture.encoded.as_ref()?;
    let is_fine = recipe.crop.is_none()
        && encoded.bytes.len() <= SMALL_BYTES.min(recipe.fit.bytes as usize)
        && encoded.orientation == Orientation::NoTransforms
        && decoded.background.is_none()
        && !decoded.is_converted
        && recipe.fit.size_for(size) == size
        && acceptable_size(size) == size;
    if !is_fine {
        return None;
    }
    Some(Upload {
        mime: encoded.format.to_mime_type(),
        bytes: container::without_metadata(&encoded.bytes, encoded.format)?,
        size,
    })
}

fn whole(upload: Upload, area: Rect) -> Prepared {
    let piece = Piece { upload, area };
    let shrunk = piece.is_shrunk().then_some(Note::Shrunk(piece.upload.size));
    Prepared {
        pieces: vec![piece],
        notes: Vec::from_iter(shrunk),
        has_own_text: false,
    }
}

fn sliced(pixels: &RgbImage, recipe: &Recipe) -> Prepared {
    let (width, height) = pixels.dimensions();
    let plan = slices::plan(pixels, recipe.fit, recipe.max_slices);
    let mut notes = vec![Note::Sliced(plan.len())];
    let last = plan.last().expect("a plan has a slice");
    let rest = if height >= width {
        Rect::between(0, last.bottom(), width, height)
    } else {
        Rect::between(last.right(), 0, width, height)
    };
    if !rest.is_empty() {
        notes.push(Note::LeftOut(rest.in_whole_of(recipe.crop)));
    }
    let pieces = plan.par_iter().map(|slice| {
        let pixels = shrink_to(slice.cut_from(pixels), recipe.fit);
        Piece {
            upload: Upload::of(pixels, recipe.fit.bytes),
            area: slice.in_whole_of(recipe.crop),
        }
    });
    Prepared {
        pieces: pieces.collect(),
        notes,
        has_own_text: false,
    }
}
