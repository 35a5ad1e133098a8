//! What there is to read in one file.

use std::path::Path;

use crate::{
    document::Choice,
    error::{Code, Result},
    picture::{Note, Picture, Selection},
    reading::{Context, Subject},
};

pub(super) struct Contents {
    pub subjects: Vec<Subject>,
    /// It has pages or frames that were left out.
    pub has_more: bool,
}

impl Contents {
    /// Blocks.
    pub fn of(path: &Path, choice: &Choice, context: &Context) -> Result<Self> {
        let document = context.open_document(path)?;
        let Selection { pictures, notes } = match Selection::of(&document, choice) {
            // The pages that were named are those of the documents, not of a photo among them.
            Err(failure) if failure.code == Code::BadArgument => {
                let only = Picture::first_of(&document)?;
                if only.page().is_some() {
                    return Err(failure);
                }
                Selection {
                    pictures: vec![only],
                    notes: Vec::new(),
                }
            }
            selection => selection?,
        };
        let views = pictures.into_iter().map(|picture| context.view(picture));
        Ok(Self {
            subjects: views.map(|view| Subject::of(&view, Vec::new())).collect(),
            has_more: notes
                .iter()
                .any(|note| matches!(note, Note::Unseen(_) | Note::Picked { .. })),
        })
    }
}
