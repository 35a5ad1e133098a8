//! Which images go together in one request.

use std::sync::Arc;

use super::limits::{Limits, Load};
use crate::{
    config::ModelChoice,
    picture::{MAX_SLICES, Piece, Prepared},
};

#[derive(Default)]
pub(super) struct Batch<'a> {
    pub images: Vec<Placed<'a>>,
    pub load: Load,
}

/// An upload, and its place among all that the question is about. Places count from 1.
pub(super) struct Placed<'a> {
    pub piece: &'a Piece,
    pub picture: usize,
    pub pictures: usize,
    pub slice: usize,
    pub slices: usize,
    pub has_own_text: bool,
}

impl Placed<'_> {
    /// `None` for a picture that is alone and whole.
    pub fn caption(&self) -> Option<String> {
        let Self {
            picture,
            slice,
            slices,
            ..
        } = self;
        match (self.pictures, slices) {
            (1, 1) => None,
            (_, 1) => Some(format!("Picture {picture}")),
            _ => Some(format!("Picture {picture}, slice {slice} of {slices}")),
        }
    }
}

impl<'a> Batch<'a> {
    /// As few as the limits allow, with every image in its order.
    pub fn pack(pictures: &'a [Arc<Prepared>], limits: &Limits, choice: &ModelChoice) -> Vec<Self> {
        let mut batches: Vec<Self> = Vec::new();
        for (picture, prepared) in (1..).zip(pictures) {
            for (slice, piece) in (1..).zip(&prepared.pieces) {
                let has_room = batches
                    .last()
                    .is_some_and(|last| last.takes(piece, limits, choice));
                if !has_room {
                    batches.push(Self::default());
                }
                batches.last_mut().expect("there is one").add(Placed {
                    piece,
                    picture,
                    pictures: pictures.len(),
                    slice,
                    slices: prepared.pieces.len(),
                    has_own_text: prepared.has_own_text,
                });
            }
        }
        batches
    }

    fn takes(&self, piece: &Piece, limits: &Limits, choice: &ModelChoice) -> bool {
        self.images.len() < MAX_SLICES && limits.allows(self.load_with(piece), choice)
    }

    fn load_with(&self, Piece { upload, .. }: &Piece) -> Load {
        self.load.with(upload.size(), upload.bytes().len() as u64)
    }

    fn add(&mut self, image: Placed<'a>) {
        self.load = self.load_with(image.piece);
        self.images.push(image);
    }

    /// What stands above its answer when there are several.
    pub fn heading(&self) -> String {
        let captions: Vec<String> = self.images.iter().filter_map(Placed::caption).collect();
        match captions.as_slice() {
            [first, .., last] => format!("From {first} to {last}:"),
            _ => format!("{}:", captions.concat()),
        }
    }
}
