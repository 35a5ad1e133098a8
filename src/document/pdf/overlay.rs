//! What is drawn over and under a page's words: it may strike them out, or hide them.

use std::collections::BTreeSet;

use hayro::{
    hayro_interpret::{BlendMode, DrawMode, DrawProps, Paint},
    kurbo::{BezPath, PathEl, PathSeg, Rect, Shape},
};

use super::words::{Drawn, Ink};

/// Of each kind. A page with more is a drawing, and is looked at anyway.
const MAX_MARKS: usize = 5000;
const MAX_RULE_PX: f64 = 5.0;

#[derive(Default)]
pub(super) struct Overlay {
    boxes: Vec<Cover>,
    pictures: Vec<Cover>,
    rules: Vec<Rect>,
    /// All that white or invisible text could stand on.
    grounds: Vec<Rect>,
    /// The clips and groups that are open.
    openings: Vec<Opening>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Visibility {
    Shown,
    /// A picture or a drawing shows in its place, as on a scan with its scanner's OCR.
    Behind,
    Hidden,
}

/// Something opaque.
struct Cover {
    area: Rect,
    /// How many were drawn before it.
    glyphs: usize,
}

impl Cover {
    fn hides(&self, word: &Drawn) -> bool {
        let covered = self.area.intersect(word.area);
        self.glyphs >= word.last_glyph && covered.area() > word.area.area() * 0.8
    }
}

struct Opening {
    /// Nothing shows outside this.
    bounds: Rect,
    /// Where it lets a box be drawn as it is.
    clear: Rect,
}

pub(super) fn colour_of(paint: &Paint) -> Option<[u8; 4]> {
    match paint {
        Paint::Color(colour) => Some(colour.to_rgba().to_rgba8()),
        _ => None,
    }
}

pub(super) fn is_white(paint: &Paint) -> bool {
    colour_of(paint).is_some_and(|it| it[..3] == [u8::MAX; 3])
}

/// The separate shapes of a path.
pub(super) fn shapes_in(path: &BezPath) -> impl Iterator<Item = &[PathEl]> {
    path.elements()
        .chunk_by(|_, next| !matches!(next, PathEl::MoveTo(_)))
}

/// `None` for any other shape.
fn as_box(path: &BezPath) -> Option<Rect> {
    let bounds = path.bounding_box();
    let is_straight = path.segments().all(|it| matches!(it, PathSeg::Line(_)));
    let fills_bounds = path.area().abs() >= bounds.area() * 0.99;
    (is_straight && fills_bounds && shapes_in(path).count() == 1).then_some(bounds)
}

impl Overlay {
    pub fn open_clip(&mut self, path: &BezPath) {
        self.openings.push(Opening {
            bounds: path.bounding_box(),
            clear: as_box(path).unwrap_or_default(),
        });
    }

    pub fn open_group(&mut self, is_opaque: bool) {
        let everywhere = Rect::new(0.0, 0.0, f64::MAX, f64::MAX);
        self.openings.push(Opening {
            bounds: everywhere,
            clear: if is_opaque { everywhere } else { Rect::ZERO },
        });
    }

    pub fn close(&mut self) {
        self.openings.pop();
    }

    /// The part of `page` in which something that is drawn now can show.
    pub fn unclipped(&self, page: Rect) -> Rect {
        self.openings
            .iter()
            .fold(page, |area, it| area.intersect(it.bounds))
    }

    pub fn add_ground(&mut self, area: Rect) {
        match self.grounds.get_mut(MAX_MARKS) {
            Some(rest) => *rest = rest.union(area),
            None => self.grounds.push(area),
        }
    }

    pub fn add_rule(&mut self, area: Rect) {
        if self.rules.len() < MAX_MARKS {
            self.rules.push(area);
        }
    }

    /// `path` is in the page's pixels.
    pub fn add_path(&mut self, path: &BezPath, props: &DrawProps, mode: &DrawMode, glyphs: usize) {
        if !is_white(&props.paint) {
            self.add_ground(path.bounding_box());
            let bounds = shapes_in(path).map(|shape| shape.bounding_box());
            bounds
                .filter(|it| it.height() <= MAX_RULE_PX)
                .for_each(|it| self.add_rule(it));
        }
        let is_opaque = colour_of(&props.paint).is_some_and(|it| it[3] == u8::MAX)
            && props.soft_mask.is_none()
            && props.blend_mode == BlendMode::Normal;
        let is_filled = matches!(mode, DrawMode::Fill(_) | DrawMode::FillAndStroke(..));
        if is_opaque
            && is_filled
            && glyphs > 0
            && self.boxes.len() < MAX_MARKS
            && let Some(area) = as_box(path)
        {
            self.boxes.push(self.cover(area, glyphs));
        }
    }

    pub fn add_opaque_picture(&mut self, area: Rect, glyphs: usize) {
        if glyphs > 0 && self.pictures.len() < MAX_MARKS {
            self.pictures.push(self.cover(area, glyphs));
        }
    }

    fn cover(&self, area: Rect, glyphs: usize) -> Cover {
        let openings = self.openings.iter();
        Cover {
            area: openings.fold(area, |area, it| area.intersect(it.clear)),
            glyphs,
        }
    }

    pub fn visibility_of(&self, word: &Drawn) -> Visibility {
        let has_ground = || self.grounds.iter().any(|it| it.overlaps(word.area));
        let is_under = |covers: &[Cover]| covers.iter().any(|it| it.hides(word));
        if is_under(&self.boxes) || (word.ink != Ink::Plain && !has_ground()) {
            Visibility::Hidden
        } else if word.ink == Ink::Invisible || is_under(&self.pictures) {
            Visibility::Behind
        } else {
            Visibility::Shown
        }
    }

    /// The indices of the words that are struck out.
    pub fn struck_among(&self, words: &[Drawn]) -> BTreeSet<usize> {
        let mut struck = BTreeSet::new();
        for rule in &self.rules {
            let crossed: Vec<usize> = (0..words.len())
                .filter(|&it| crosses(rule, &words[it]))
                .collect();
            let areas = crossed.iter().map(|&it| words[it].area);
            // A chart's grid line runs on past its labels.
            if areas
                .reduce(|all, it| all.union(it))
                .is_some_and(|all| rule.width() < all.width() + all.height() * 4.0)
            {
                struck.extend(crossed);
            }
        }
        struck
    }
}

/// Through the middle of the word's small letters, along most of it.
fn crosses(rule: &Rect, word: &Drawn) -> bool {
    let area = word.area;
    let depth = (rule.center().y - area.y0) / area.height();
    let shared_width = rule.x1.min(area.x1) - rule.x0.max(area.x0);
    word.direction == 0 && (0.35..0.8).contains(&depth) && shared_width > area.width() * 0.6
}
