//! Positions, sizes and colours, taken from the pixels of a screenshot.
//!
//! `texts` measures what OCR has read, and `shapes` finds the boxes around it. The rest are uses of
//! the [`Layout`] that they make.

mod colour;
mod common_ends;
pub mod compare;
pub mod drawing;
pub mod find;
pub mod glance;
pub mod outline;
mod shapes;
mod texts;

#[cfg(test)]
mod tests;

use std::sync::Arc;

pub use colour::Colour;
use image::RgbImage;
use serde::Serialize;

use crate::{
    error::Result,
    ocr::Transcript,
    picture::{Rect, View},
};

/// A colour with less of the picture than this is no main one.
const LEAST_SHARE: f32 = 0.002;
const MAX_MAIN_COLOURS: usize = 8;

/// Boxes are in the pixels of the upright original.
#[derive(Debug, Serialize)]
pub struct Layout {
    /// What was measured: the whole picture, or a crop.
    #[serde(skip)]
    pub area: Rect,
    /// In reading order.
    pub texts: Vec<Text>,
    /// The larger first.
    pub shapes: Vec<Shape>,
    pub icons: Vec<Icon>,
    pub palette: Vec<Share>,
}

/// Words that stand together in one line, in one colour.
#[derive(Clone, Debug, Serialize)]
pub struct Text {
    pub text: String,
    /// Around its ink.
    #[serde(rename = "box")]
    pub area: Rect,
    pub color: Colour,
    pub background: Colour,
    /// An estimate, in pixels.
    pub font_size: u32,
    /// Its line's index in the transcript.
    #[serde(skip)]
    line: usize,
    #[serde(skip)]
    words: Vec<Word>,
}

#[derive(Clone, Debug)]
struct Word {
    text: String,
    area: Rect,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Shape {
    pub kind: Kind,
    /// With its border.
    #[serde(rename = "box")]
    pub area: Rect,
    /// The commonest colour, where there are several.
    pub fill: Colour,
    pub border: Option<Colour>,
    pub border_width: u32,
    /// An estimate.
    pub radius: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Box,
    Gradient,
    Rule,
    Picture,
}

#[derive(Clone, Debug, Serialize)]
pub struct Icon {
    #[serde(rename = "box")]
    pub area: Rect,
    pub color: Colour,
}

#[derive(Debug, Serialize)]
pub struct Share {
    pub color: Colour,
    /// From 0 to 1.
    pub share: f32,
}

/// What is measured.
pub struct Canvas {
    pub pixels: Arc<RgbImage>,
    /// Where the pixels are in the original.
    pub area: Rect,
    /// Compression has blurred its edges and colours.
    pub is_lossy: bool,
}

impl Canvas {
    pub async fn of(view: &View) -> Result<Self> {
        let pixels = view.pixels().await?;
        Ok(Self {
            pixels: pixels.rgb.into(),
            area: view.area(),
            is_lossy: view.picture().is_lossy(),
        })
    }

    /// `area` is in the original's pixels.
    pub fn cut(&self, area: Rect) -> RgbImage {
        self.local(area).cut_from(&self.pixels)
    }

    /// An area of the original, in these pixels.
    fn local(&self, area: Rect) -> Rect {
        let inside = area.intersection(self.area);
        Rect {
            x: inside.x - self.area.x,
            y: inside.y - self.area.y,
            ..inside
        }
    }
}

impl Layout {
    pub fn empty(area: Rect) -> Self {
        Self {
            area,
            texts: Vec::new(),
            shapes: Vec::new(),
            icons: Vec::new(),
            palette: Vec::new(),
        }
    }

    pub fn of(canvas: &Canvas, transcript: &Transcript) -> Self {
        let mut texts = texts::measure(canvas, transcript);
        let shapes::Found {
            mut shapes,
            mut icons,
        } = shapes::find(canvas, &texts);
        texts.retain(|text| !shapes.iter().any(|shape| text.is_corner_of(shape)));
        let areas = texts.iter_mut().flat_map(|text| {
            let of_words = text.words.iter_mut().map(|word| &mut word.area);
            of_words.chain([&mut text.area])
        });
        let areas = areas
            .chain(shapes.iter_mut().map(|shape| &mut shape.area))
            .chain(icons.iter_mut().map(|icon| &mut icon.area));
        for area in areas {
            *area = area.in_whole_of(Some(canvas.area));
        }
        Self {
            area: canvas.area,
            palette: palette(&canvas.pixels),
            texts,
            shapes,
            icons,
        }
    }

    /// The smallest box around an area.
    fn box_around(&self, area: Rect) -> Option<&Shape> {
        let mut smallest_first = self.shapes.iter().rev();
        smallest_first.find(|shape| shape.kind != Kind::Rule && shape.area.holds(area))
    }
}

impl Text {
    /// OCR reads a round corner as a letter.
    fn is_corner_of(&self, shape: &Shape) -> bool {
        let [left, top, right, bottom] = shape.area.edges();
        let corners = [(left, top), (right, top), (left, bottom), (right, bottom)];
        let near = self.area.padded(3, 3);
        self.text.chars().count() == 1
            && shape.radius > 0
            && corners.into_iter().any(|it| near.contains(it))
    }
}

impl Shape {
    /// A box with no border.
    fn is_plain(&self) -> bool {
        self.kind == Kind::Box && self.border.is_none()
    }

    fn new(kind: Kind, area: Rect, fill: Colour) -> Self {
        Self {
            kind,
            area,
            fill,
            border: None,
            border_width: 0,
            radius: 0,
        }
    }
}

fn palette(pixels: &RgbImage) -> Vec<Share> {
    // Odd, so that it does not fall in step with a layout's grid.
    let step = (pixels.len() / 3 / 50_000).isqrt() | 1;
    let rows = pixels.rows().step_by(step);
    let samples: Vec<_> = rows
        .flat_map(|row| row.step_by(step))
        .map(|it| (Colour(it.0), 1))
        .collect();
    let total = samples.len() as f32;
    let mut main: Vec<Share> = Vec::new();
    for (color, count) in Colour::ranked(samples) {
        let share = count as f32 / total;
        if share < LEAST_SHARE || main.len() == MAX_MAIN_COLOURS {
            break;
        }
        // The steps of a shadow.
        if main
            .iter()
            .all(|known| known.color.distance(color) > 3 || share > 0.05)
        {
            main.push(Share { color, share });
        }
    }
    main
}
