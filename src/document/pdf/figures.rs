//! Tells a page with a figure from one with only text, rules and shading.
//!
//! A look too many costs a call, and a look too few loses the figure, so it leans towards looking.

use hayro::{
    hayro_interpret::{DrawMode, DrawProps, Paint},
    kurbo::{BezPath, ParamCurve, PathSeg, Point, Rect, Shape},
};

/// Smaller pictures are logos and icons.
const MIN_IMAGE_SHARE: f64 = 0.012;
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
const MIN_EMPTY_BOXES: usize = 3;
const MIN_BOX_SIDE_PX: f64 = 10.0;
const MAX_BOXES: usize = 2000;

#[derive(Default)]
pub(super) struct Figures {
    page: Rect,
    is_anything_drawn: bool,
    images: usize,
    image_area: f64,
    curves_px: f64,
    small_curves: usize,
    slanted_paths: usize,
    boxes: Vec<Rect>,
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
        self.images += usize::from(area.width().min(area.height()) >= MIN_BOX_SIDE_PX);
        self.image_area += area.intersect(self.page).area();
    }

    pub fn add_path(&mut self, path: &BezPath, props: &DrawProps, mode: &DrawMode) {
        let is_white =
            matches!(&props.paint, Paint::Color(it) if it.to_rgba().to_rgba8()[..3] == [255; 3]);
        if matches!(mode, DrawMode::Invisible) || (is_white && matches!(mode, DrawMode::Fill(_))) {
            return;
        }
        self.is_anything_drawn = true;
        let path = props.transform * path;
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
        let bounds = path.bounding_box();
        let is_bullet =
            bounds.area() < 400.0 && path.segments().all(|it| !matches!(it, PathSeg::Line(_)));
        if bounds.width().min(bounds.height()) >= MIN_BOX_SIDE_PX
            && !is_bullet
            && self.boxes.len() < MAX_BOXES
        {
            self.boxes.push(bounds);
        }
    }

    /// `words` are the centres of the page's own.
    pub fn need_a_look(&self, words: &[Point]) -> bool {
        // A shaded cell may be empty, but then its row has text in a cell of the same height.
        let holds_text = |area: &&Rect| words.iter().any(|&word| area.contains(word));
        let (with_text, empty): (Vec<&Rect>, Vec<&Rect>) = self.boxes.iter().partition(holds_text);
        let is_cell = |it: &Rect| {
            with_text
                .iter()
                .any(|other| (other.y0 - it.y0).abs() + (other.y1 - it.y1).abs() < 2.0)
        };
        (words.is_empty() && self.is_anything_drawn)
            || self.image_area >= self.page.area() * MIN_IMAGE_SHARE
            || self.images >= MIN_SMALL_IMAGES
            || self.curves_px >= MIN_CURVES_PX
            || self.small_curves >= MIN_SMALL_CURVES
            || self.slanted_paths >= MIN_SLANTED_PATHS
            || empty.into_iter().filter(|it| !is_cell(it)).count() >= MIN_EMPTY_BOXES
    }
}
