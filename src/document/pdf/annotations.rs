//! What a page holds besides its drawing, and a viewer shows by itself or on a click.

use hayro::{
    hayro_syntax::{
        object::{Array, Dict, Name},
        page::Page,
    },
    kurbo::{Affine, Rect},
};

use super::{form::Field, strings::text_in};

/// The flags "hidden" and "no view".
const UNSEEN: u32 = 1 << 1 | 1 << 5;

/// Boxes are in the page's pixels.
#[derive(Default)]
pub(super) struct Annotations {
    pub comments: Vec<String>,
    pub fields: Vec<Field>,
    /// The lines that a viewer would draw for each strike-out.
    pub strikes: Vec<Rect>,
    /// Also what is underlined.
    pub highlights: Vec<Rect>,
}

impl Annotations {
    pub fn of(page: &Page, to_pixels: Affine) -> Self {
        let mut found = Self::default();
        let listed = page.raw().get::<Array>("Annots").unwrap_or_default();
        for annotation in listed.filter_iter::<Dict>() {
            if annotation.get::<u32>("F").unwrap_or(0) & UNSEEN == 0 {
                found.add(&annotation, to_pixels);
            }
        }
        found
    }

    fn add(&mut self, annotation: &Dict, to_pixels: Affine) {
        let kind = annotation.get::<Name>("Subtype");
        let in_pixels = |area| to_pixels.transform_rect_bbox(area);
        let marked = marked_by(annotation).into_iter();
        match kind.as_ref().map(Name::as_str) {
            None | Some("Link" | "Popup") => return,
            Some("FreeText") if annotation.contains_key("AP") => return,
            Some("Widget") => return self.fields.extend(Field::of(annotation, to_pixels)),
            Some("StrikeOut") => self.strikes.extend(marked.map(line_through).map(in_pixels)),
            Some("Highlight" | "Underline" | "Squiggly") => {
                self.highlights.extend(marked.map(in_pixels));
            }
            Some(_) => {}
        }
        self.comments.extend(text_in(annotation, "Contents"));
    }
}

/// A box for each line of text, in the page's points.
fn marked_by(annotation: &Dict) -> Vec<Rect> {
    let corners = annotation.get::<Vec<f64>>("QuadPoints").unwrap_or_default();
    let quads = corners.as_chunks().0.iter();
    quads
        .map(|&[x0, y0, x1, _, _, y2, _, _]| Rect::new(x0, y0, x1, y2).abs())
        .collect()
}

fn line_through(area: Rect) -> Rect {
    let middle = area.y0 + area.height() * 0.43;
    Rect::new(area.x0, middle, area.x1, middle)
}
