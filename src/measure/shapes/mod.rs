//! Finds the boxes, rules, pictures and icons of an interface.
//!
//! A box is a region of one colour with the outline of a rounded rectangle. A second, tolerant
//! split takes in shadows and gradients, and what neither explains is a picture or an icon.

mod edges;
mod fragments;
mod leftovers;
mod plates;
mod regions;
mod rules;
mod silhouette;
mod stacks;

use edges::{SIDES, Surroundings};
use leftovers::Leftovers;
use regions::Region;

use super::{Canvas, Colour, Icon, Kind, Shape, Text};
use crate::picture::Rect;

/// The steps of a shadow or a gradient, and those of JPEG's noise.
const GENTLE_STEP: u8 = 2;
const LOSSY_STEP: u8 = 3;
const MAX_RULE_PX: u32 = 4;
const MIN_RULE_LENGTH_PX: u32 = 24;
const MIN_BOX_PX: u32 = 10;
const MAX_SHADOW_PX: u32 = 64;
/// A picture with more is a texture, and comparing them all with each other would take minutes.
const MAX_SHAPES: usize = 3000;

struct Finder<'a> {
    canvas: &'a Canvas,
    texts: &'a [Text],
    /// The regions that take in gentle changes, the largest first.
    smooth: Vec<Region>,
    /// For each of those, how many of its pixels are in a box.
    in_boxes: Vec<u32>,
}

/// A background that the things on it have left with no outline, or cut up with their shadows.
struct Backdrop {
    shape: Shape,
    smooth: Option<usize>,
}

pub(super) struct Found {
    /// The larger first.
    pub shapes: Vec<Shape>,
    pub icons: Vec<Icon>,
}

pub(super) fn find(canvas: &Canvas, texts: &[Text]) -> Found {
    let pixels = &canvas.pixels;
    let split = |step| largest_first(regions::split(pixels, step));
    let (flat, smooth) = if canvas.is_lossy {
        // Its noise is greater than a gentle step, so there is only one split to make.
        let regions = split(LOSSY_STEP);
        (regions.clone(), regions)
    } else {
        rayon::join(|| split(0), || split(GENTLE_STEP))
    };
    let mut finder = Finder {
        canvas,
        texts,
        in_boxes: vec![0; smooth.len()],
        smooth,
    };
    let mut leftovers = Leftovers::new(pixels);
    let mut shapes = finder.boxes(&flat, &mut leftovers);
    finder.add_gradients(&mut shapes, &mut leftovers);
    finder.add_pictures(&mut shapes, &mut leftovers);
    fragments::bridge(&mut shapes, pixels);
    stacks::join(&mut shapes, pixels);
    plates::add(&mut shapes, canvas, texts);
    let mut shapes = each_once(shapes);
    fragments::drop_unseen(&mut shapes);
    let rules: Vec<Shape> = flat
        .iter()
        .filter_map(|it| finder.rule(it, &shapes))
        .take(MAX_SHAPES)
        .collect();
    shapes.extend(rules);
    shapes.sort_by_key(|shape| std::cmp::Reverse(shape.area.size()));

    for shape in &shapes {
        leftovers.explain_outline(shape);
    }
    for text in texts {
        leftovers.explain(text.area.padded(3, 3));
    }
    Found {
        shapes,
        icons: leftovers.icons(),
    }
}

fn largest_first(mut regions: Vec<Region>) -> Vec<Region> {
    regions.sort_by_key(|region| std::cmp::Reverse(region.pixels));
    regions
}

/// Of two in one place, the earlier stays.
fn each_once(shapes: Vec<Shape>) -> Vec<Shape> {
    let mut kept: Vec<Shape> = Vec::new();
    for shape in shapes {
        if !kept.iter().any(|other| other.area.is_near(shape.area, 2)) {
            kept.push(shape);
        }
    }
    kept
}

impl Finder<'_> {
    fn surroundings(&self, area: Rect, radius: u32) -> Surroundings<'_> {
        Surroundings {
            pixels: &self.canvas.pixels,
            area,
            radius,
            noise: if self.canvas.is_lossy { 8 } else { 1 },
        }
    }

    fn boxes(&mut self, flat: &[Region], leftovers: &mut Leftovers) -> Vec<Shape> {
        let whole = Rect::whole(self.canvas.pixels.dimensions());
        let mut shapes = Vec::new();
        let mut backdrops: Vec<Backdrop> = Vec::new();
        for region in flat
            .iter()
            .filter(|it| is_big_enough(it.area))
            .take(4 * MAX_SHAPES)
        {
            let shape = self.to_box(region);
            // A background is one, whatever outline the things on it have left it with.
            if shape.is_none() && u64::from(region.pixels) * 20 < whole.size() {
                continue;
            }
            leftovers.explain_region(region);
            let around = self.smooth_around(region);
            if let Some(index) = around {
                self.in_boxes[index] += region.pixels;
            }
            let fill = region.colour(&self.canvas.pixels);
            let is_plain = shape
                .as_ref()
                .is_none_or(|it| it.is_plain() && it.radius == 0);
            let same = backdrops
                .iter_mut()
                .find(|it| is_plain && it.smooth == around && it.shape.fill == fill);
            match (same, shape) {
                (Some(backdrop), _) => backdrop.shape.area = backdrop.shape.area.union(region.area),
                (None, Some(shape)) => shapes.push(self.under_shadows(shape, around)),
                (None, None) => backdrops.push(Backdrop {
                    shape: Shape::new(Kind::Box, region.area, fill),
                    smooth: around,
                }),
            }
        }
        let reaching = backdrops
            .into_iter()
            .map(|it| self.widened(it.shape, it.smooth, [true; 4]));
        shapes.extend(reaching.filter(|it| sides_at_edge(it.area, whole) >= 2));
        for (region, &in_boxes) in self.smooth.iter().zip(&self.in_boxes) {
            if in_boxes * 3 >= region.pixels {
                leftovers.explain_region(region);
            }
        }
        shapes.truncate(MAX_SHAPES);
        shapes
    }

    fn smooth_around(&self, region: &Region) -> Option<usize> {
        let run = region.runs[region.runs.len() / 2];
        let mut large_enough = self
            .smooth
            .iter()
            .take_while(|it| it.pixels * 2 >= region.pixels);
        large_enough.position(|it| it.area.contains((run.start, run.y)) && it.has(run.start, run.y))
    }

    fn to_box(&self, region: &Region) -> Option<Shape> {
        let area = region.area;
        let slack = if self.canvas.is_lossy { 3 } else { 0 };
        let radius = silhouette::corner_radius(region, slack)?;
        let fill = region.colour(&self.canvas.pixels);
        let around = self.surroundings(area, radius);
        let [left, top, right, bottom] = self.soft_sides(&around, fill);
        let is_band_of_gradient = (left && right) || (top && bottom);
        // A thick border, or one step of a shadow.
        let perimeter = 2 * (area.width + area.height);
        let is_ring = region.pixels < perimeter * 5 && u64::from(region.pixels) * 3 < area.size();
        if is_band_of_gradient || is_ring || self.is_in_letter(area) {
            return None;
        }
        let shape = Shape {
            radius,
            ..Shape::new(Kind::Box, area, fill)
        };
        Some(with_border(shape, &around)).filter(|shape| !self.is_part_of_icon(shape.area))
    }

    fn has_text(&self, area: Rect) -> bool {
        self.texts.iter().any(|text| area.holds(text.area))
    }

    /// A small box stands clear of other ink, or has text in it.
    fn is_part_of_icon(&self, area: Rect) -> bool {
        if area.width.max(area.height) >= silhouette::SMALL_PX || self.has_text(area) {
            return false;
        }
        let pixels = &self.canvas.pixels;
        let inner = area.padded(1, 1);
        let ring = area
            .padded(3, 3)
            .within(pixels.dimensions())
            .points()
            .filter(|&it| !inner.contains(it));
        let colours: Vec<Colour> = ring.map(|(x, y)| Colour::at(pixels, x, y)).collect();
        let (usual, _) = Colour::commonest(colours.iter().map(|&it| (it, 1))).unwrap_or_default();
        let inked = colours.iter().filter(|it| it.distance(usual) > 24);
        inked.count() * 8 > colours.len()
    }

    fn soft_sides(&self, around: &Surroundings, fill: Colour) -> [bool; 4] {
        SIDES.map(|side| {
            let steps =
                [1, 2, 3].map(|distance| Some(around.colour(side, distance)?.distance(fill)));
            steps[0].is_some_and(|first| first <= GENTLE_STEP)
                && steps.iter().flatten().all(|&it| it <= 3 * GENTLE_STEP)
        })
    }

    /// A stroke, or the hole in an O.
    fn is_in_letter(&self, area: Rect) -> bool {
        self.texts
            .iter()
            .any(|text| text.area.padded(1, 1).holds(area))
    }

    /// A neighbour's shadow darkens the rim of a panel, which still goes on beneath it.
    fn under_shadows(&self, shape: Shape, smooth: Option<usize>) -> Shape {
        let soft = self.soft_sides(&self.surroundings(shape.area, shape.radius), shape.fill);
        let smooth = smooth.filter(|_| shape.border.is_none());
        self.widened(shape, smooth, soft)
    }

    /// Moves each soft side out to that of the smooth region.
    fn widened(&self, mut shape: Shape, smooth: Option<usize>, soft: [bool; 4]) -> Shape {
        let Some(region) = smooth.map(|index| &self.smooth[index]) else {
            return shape;
        };
        let mut edges = shape.area.edges();
        for ((edge, outer), is_soft) in edges.iter_mut().zip(region.area.edges()).zip(soft) {
            if is_soft && edge.abs_diff(outer) <= MAX_SHADOW_PX {
                *edge = outer;
            }
        }
        let [left, top, right, bottom] = edges;
        shape.area = Rect::between(left, top, right, bottom);
        shape
    }

    fn add_gradients(&self, shapes: &mut Vec<Shape>, leftovers: &mut Leftovers) {
        let unexplained = self
            .smooth
            .iter()
            .zip(&self.in_boxes)
            .filter(|(it, in_boxes)| **in_boxes * 3 < it.pixels);
        for (region, _) in unexplained.take(MAX_SHAPES) {
            let area = region.area;
            let is_filled = u64::from(region.pixels) * 5 >= area.size() * 2;
            if area.width.min(area.height) < 2 * MIN_BOX_PX || !is_filled || self.is_in_letter(area)
            {
                continue;
            }
            let Some(radius) = silhouette::corner_radius(region, 0) else {
                continue;
            };
            leftovers.explain_region(region);
            // Its first and last bands have only one soft side, and so have passed for boxes.
            shapes.retain(|it| {
                !(area.holds(it.area)
                    && region.has(it.area.x + it.area.width / 2, it.area.y + it.border_width))
            });
            let fill = region.colour(&self.canvas.pixels);
            let shape = Shape {
                radius,
                ..Shape::new(Kind::Gradient, area, fill)
            };
            shapes.push(with_border(shape, &self.surroundings(area, radius)));
        }
    }

    /// A flat patch of a photograph is no box, unless there is text on it.
    fn add_pictures(&self, shapes: &mut Vec<Shape>, leftovers: &mut Leftovers) {
        let mut pictures = leftovers.pictures();
        pictures.retain(|picture| !self.is_in_letter(picture.area));
        for picture in &pictures {
            leftovers.explain(picture.area);
            let around = picture.area.padded(2, 2);
            shapes.retain(|shape| !around.holds(shape.area) || self.has_text(shape.area));
        }
        shapes.extend(pictures);
    }
}

fn sides_at_edge(area: Rect, whole: Rect) -> usize {
    area.edges()
        .into_iter()
        .zip(whole.edges())
        .filter(|(ours, outer)| ours == outer)
        .count()
}

/// A bar may be thin, if it is long.
fn is_big_enough(area: Rect) -> bool {
    let thickness = area.width.min(area.height);
    thickness >= MIN_BOX_PX
        || (thickness > MAX_RULE_PX && area.width.max(area.height) >= 2 * MIN_RULE_LENGTH_PX)
}

fn with_border(shape: Shape, around: &Surroundings) -> Shape {
    let Some(border) = around.border(shape.fill) else {
        return shape;
    };
    Shape {
        area: border.outer,
        border: Some(border.colour),
        border_width: border.width,
        radius: if shape.radius > 0 {
            shape.radius + border.width
        } else {
            0
        },
        ..shape
    }
}
