//! What is left of a panel between the things that lie across it.

use image::RgbImage;

use crate::{
    measure::{Colour, Kind, Shape},
    picture::Rect,
};

const MAX_INTERRUPTION_PX: u32 = 240;
/// An active item's marker may take this much off one side.
const MAX_NOTCH_PX: u32 = 12;
const SAME_COLOUR: u8 = 6;

/// Joins pieces of one colour, one below the other, unless the page shows between them.
pub(super) fn bridge(shapes: &mut Vec<Shape>, pixels: &RgbImage) {
    let mut pieces: Vec<Shape> = shapes.extract_if(.., |it| it.is_plain()).collect();
    pieces.sort_by_key(|piece| piece.area.y);
    let mut panels: Vec<Shape> = Vec::new();
    for piece in pieces {
        let mut same = panels.iter_mut().rev().filter(|it| it.fill == piece.fill);
        match same.find(|panel| goes_on(panel.area, piece.area, pixels)) {
            Some(panel) => {
                panel.area = panel.area.union(piece.area);
                panel.radius = panel.radius.max(piece.radius);
            }
            None => panels.push(piece),
        }
    }
    shapes.append(&mut panels);
}

fn goes_on(upper: Rect, lower: Rect, pixels: &RgbImage) -> bool {
    let notches = [
        upper.x.abs_diff(lower.x),
        upper.right().abs_diff(lower.right()),
    ];
    let is_in_line = notches.contains(&0) && notches.iter().all(|&it| it <= MAX_NOTCH_PX);
    let between = upper.bottom()..lower.y;
    // The stripes of a table are as far apart as they are high.
    let widest = (upper.height.max(lower.height) / 2).min(MAX_INTERRUPTION_PX);
    if !is_in_line || between.is_empty() || between.len() > widest as usize {
        return false;
    }
    let both = upper.union(lower);
    let sides = [both.x.checked_sub(3), Some(both.right() + 2)]
        .into_iter()
        .flatten();
    let sides: Vec<u32> = sides.filter(|&x| x < pixels.width()).collect();
    let shows_page = |y| {
        let middle = Colour::at(pixels, both.centre().0, y);
        sides
            .iter()
            .any(|&x| Colour::at(pixels, x, y).distance(middle) <= SAME_COLOUR)
    };
    !sides.is_empty() && !between.into_iter().any(shows_page)
}

/// A square patch with the colour of the box around it is only a part of that box.
pub(super) fn drop_unseen(shapes: &mut Vec<Shape>) {
    shapes.sort_by_key(|shape| std::cmp::Reverse(shape.area.size()));
    let mut kept: Vec<Shape> = Vec::new();
    for shape in shapes.drain(..) {
        let around = kept
            .iter()
            .rev()
            .find(|it| it.area.padded(1, 1).holds(shape.area));
        let is_same =
            around.is_some_and(|it| it.kind == Kind::Box && it.fill.distance(shape.fill) <= 1);
        if !(is_same && shape.is_plain() && shape.radius == 0) {
            kept.push(shape);
        }
    }
    *shapes = kept;
}
