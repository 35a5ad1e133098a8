//! Tells a page with a figure from one with only text, rules and shading.
//!
//! A look too many costs a call, and a look too few loses the figure, so it leans towards looking.

use hayro::{
    hayro_interpret::Paint,
    kurbo::{BezPath, ParamCurve, PathEl, PathSeg, Point, Rect, Shape},
};

use super::overlay::{colour_of, shapes_in};

/// Smaller pictures are icons.
const MIN_IMAGE_SHARE: f64 = 0.003;
/// At the top and the bottom, where pictures are mostly logos.
const MARGIN_SHARE: f64 = 0.12;
const WEIGHT_OF_LOGOS: f64 = 0.2;
/// In levels between a colour's channels. Shading is paler.
const MIN_VIVIDNESS: u8 = 70;
/// Many small ones are ticks in a table, or formulas.
const MIN_SMALL_IMAGES: usize = 4;
/// Shorter strokes are bullets and round corners.
const MIN_STROKE_PX: f64 = 18.0;
const MIN_CURVES_PX: f64 = 250.0;
/// As in a dense plot, or text that was turned into outlines.
const MIN_SMALL_CURVES: usize = 160;
/// Arrowheads and ticks.
const MIN_SLANTED_PATHS: usize = 2;
/// Bars and check boxes.
const MIN_EMPTY_BOXES: usize = 2;
const MIN_BOX_SIDE_PX: f64 = 10.0;
const MAX_BOXES: usize = 2000;

#[derive(Default)]
pub(super) struct Figures {
    page: Rect,
    is_anything_drawn: bool,
    /// Without rules and specks.
    images: Vec<Rect>,
    /// One that is shaped like a word or a formula.
    has_inline_image: bool,
    image_area: f64,
    curves_px: f64,
    small_curves: usize,
    slanted_paths: usize,
    boxes: Vec<Rect>,
    first_vivid: Option<(Rect, [u8; 4])>,
    /// Such as labelled bars, or dots that give a status.
    has_vivid_marks: bool,
}

impl Figures {
    pub fn within(page: Rect) -> Self {
        Self {
            page,
            ..Self::default()
        }
    }

    pub fn add_image(&mut self, area: Rect) {
        self.is_anything_drawn = true;
        let margin = self.page.height() * MARGIN_SHARE;
        let is_in_margin = area.y1 < margin || area.y0 > self.page.y1 - margin;
        if area.width().min(area.height()) >= MIN_BOX_SIDE_PX && area.overlaps(self.page) {
            self.images.push(area.intersect(self.page));
            self.has_inline_image |= !is_in_margin && area.width() > area.height() * 2.0;
        }
        let weight = if is_in_margin { WEIGHT_OF_LOGOS } else { 1.0 };
        self.image_area += area.intersect(self.page).area() * weight;
    }

    /// `path` is in the page's pixels.
    pub fn add_path(&mut self, path: &BezPath, paint: &Paint) {
        self.is_anything_drawn = true;
        let mut is_slanted = false;
        for segment in path.segments() {
            let chord = segment.end() - segment.start();
            let is_line = matches!(segment, PathSeg::Line(_));
            if is_line && chord.x.abs().min(chord.y.abs()) < 0.5 {
                continue;
            }
            // The mitred corner of a border is slanted too, but tiny.
            is_slanted |= is_line && chord.length() > 6.0;
            if chord.length() >= MIN_STROKE_PX {
                self.curves_px += chord.length();
            } else {
                self.small_curves += 1;
            }
        }
        self.slanted_paths += usize::from(is_slanted);
        for shape in shapes_in(path) {
            self.add_shape(shape, colour_of(paint));
        }
    }

    fn add_shape(&mut self, shape: &[PathEl], colour: Option<[u8; 4]>) {
        let bounds = shape.bounding_box();
        if bounds.width().min(bounds.height()) < MIN_BOX_SIDE_PX || self.boxes.len() >= MAX_BOXES {
            return;
        }
        let is_dot = bounds.area() < 400.0
            && shape
                .iter()
                .any(|it| matches!(it, PathEl::CurveTo(..) | PathEl::QuadTo(..)));
        if !is_dot {
            self.boxes.push(bounds);
        }
        let Some(colour @ [red, green, blue, _]) = colour else {
            return;
        };
        if red.max(green).max(blue) - red.min(green).min(blue) >= MIN_VIVIDNESS {
            // A table's heading is one row, and a list's bullets are all alike.
            let (first, first_colour) = *self.first_vivid.get_or_insert((bounds, colour));
            let is_alike = colour == first_colour
                && (bounds.area() - first.area()).abs() < first.area() * 0.02;
            let is_in_row = are_level(&bounds, &first) && colour == first_colour;
            self.has_vivid_marks |= !is_alike && !is_in_row;
        }
    }

    pub fn images(&self) -> &[Rect] {
        &self.images
    }

    /// `words` are the centres of the page's own.
    pub fn need_a_look(&self, words: &[Point]) -> bool {
        // A shaded cell may be empty, but then its row has text in a cell of the same height.
        let holds_text = |area: &&Rect| words.iter().any(|&word| area.contains(word));
        let (with_text, empty): (Vec<&Rect>, Vec<&Rect>) = self.boxes.iter().partition(holds_text);
        let is_cell = |it: &Rect| with_text.iter().any(|other| are_level(other, it));
        (words.is_empty() && self.is_anything_drawn)
            || self.image_area >= self.page.area() * MIN_IMAGE_SHARE
            || self.has_vivid_marks
            || self.has_inline_image
            || self.images.len() >= MIN_SMALL_IMAGES
            || self.curves_px >= MIN_CURVES_PX
            || self.small_curves >= MIN_SMALL_CURVES
            || self.slanted_paths >= MIN_SLANTED_PATHS
            || empty.into_iter().filter(|it| !is_cell(it)).count() >= MIN_EMPTY_BOXES
    }
}

/// As the cells of one row are.
fn are_level(a: &Rect, b: &Rect) -> bool {
    (a.y0 - b.y0).abs() + (a.y1 - b.y1).abs() < 2.0
}
