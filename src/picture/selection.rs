//! The pictures of a document that are to be read.

use std::sync::Arc;

use image::ImageFormat;

use super::{Note, Page, Picture, decode::Encoded, decode_base64};
use crate::{
    document::{Budget, Choice, Document, Outline, Pages, Sheet, check_size, upright_size},
    error::Result,
};

pub struct Selection {
    /// In order, and at least one.
    pub pictures: Vec<Arc<Picture>>,
    /// What is left out, and how to get it.
    pub notes: Vec<Note>,
}

impl Selection {
    /// Blocks.
    pub fn of(document: &Arc<Document>, choice: &Choice) -> Result<Self> {
        if let Some((bytes, format)) = document.as_still() {
            Pages::among(choice.pages.as_ref(), 1)?;
            let encoded = Encoded::check(bytes, format, document.format())?;
            let size = upright_size(encoded.size, encoded.orientation);
            check_size(size, document.max_pixels())?;
            let picture = Picture::new(document, Sheet::new(1, size), 1, Some(encoded));
            return Ok(Self {
                pictures: vec![picture],
                notes: Vec::new(),
            });
        }
        let outline = document.outline(choice)?;
        let notes = notes_on(&outline);
        let sheets = outline.sheets.into_iter();
        let pictures = sheets.map(|sheet| picture_of(sheet, outline.count, document));
        Ok(Self {
            pictures: pictures.collect::<Result<_>>()?,
            notes,
        })
    }
}

fn picture_of(mut sheet: Sheet, count: u32, document: &Arc<Document>) -> Result<Arc<Picture>> {
    let Some(base64) = sheet.png.take() else {
        return Ok(Picture::new(document, sheet, count, None));
    };
    let png = decode_base64(base64.as_bytes())?;
    let encoded = Encoded::check(png.into(), ImageFormat::Png, document.format())?;
    Ok(Picture::new(document, sheet, count, Some(encoded)))
}

fn notes_on(outline: &Outline) -> Vec<Note> {
    let mut notes = Vec::from_iter(outline.picked_from.map(|from| Note::Picked {
        read: outline.sheets.len(),
        from,
    }));
    if !outline.unseen.is_empty() {
        notes.push(Note::Unseen(outline.unseen.clone()));
    }
    notes
}

impl Picture {
    /// The only picture of a file, or its first page. Blocks.
    pub fn first_of(document: &Arc<Document>) -> Result<Arc<Self>> {
        let first = Choice {
            pages: Some(Pages::only(1)),
            budget: Budget::UNLIMITED,
        };
        Ok(Selection::of(document, &first)?.pictures.remove(0))
    }

    fn new(
        document: &Arc<Document>,
        sheet: Sheet,
        count: u32,
        encoded: Option<Encoded>,
    ) -> Arc<Self> {
        let Sheet {
            number,
            size,
            millis,
            print,
            gaps,
            ..
        } = sheet;
        Arc::new(Self {
            document: document.clone(),
            page: (count > 1).then_some(Page {
                number,
                count,
                millis,
            }),
            size,
            encoded,
            print,
            gaps: gaps.into(),
        })
    }
}
