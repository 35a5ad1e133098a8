//! Finds the badges whose text leaves too little of them to make a region.

use crate::{
    measure::{Canvas, Colour, Kind, Shape, Text},
    picture::Rect,
};

/// A badge has no longer text.
const MAX_CHARS: usize = 16;

pub(super) fn add(shapes: &mut Vec<Shape>, canvas: &Canvas, texts: &[Text]) {
    let short = texts
        .iter()
        .filter(|it| it.text.chars().count() <= MAX_CHARS);
    let plates: Vec<Shape> = short.filter_map(|text| plate(canvas, text)).collect();
    shapes.extend(plates);
}

/// A text's background, if that ends close to it on every side.
fn plate(canvas: &Canvas, text: &Text) -> Option<Shape> {
    let pixels = &canvas.pixels;
    let noise = if canvas.is_lossy { 8 } else { 0 };
    let is_fill = |(x, y)| Colour::at(pixels, x, y).distance(text.background) <= noise;
    let reach = text.area.height + 2;
    let window = text.area.padded(reach, reach).within(pixels.dimensions());
    // Most text stands on something larger.
    let corners = [
        (window.x, window.y),
        (window.right() - 1, window.bottom() - 1),
    ];
    if corners.into_iter().any(is_fill) {
        return None;
    }
    let filled: Vec<_> = window.points().filter(|&point| is_fill(point)).collect();
    let area = filled
        .iter()
        .map(|&(x, y)| Rect::pixel(x, y))
        .reduce(Rect::union)?;
    let is_apart = area
        .edges()
        .into_iter()
        .zip(window.edges())
        .all(|(inner, outer)| inner != outer);
    let is_plate = is_apart
        && area.height > text.area.height
        && area.height >= super::MIN_BOX_PX
        && filled.len() as u64 * 3 >= area.size();
    // The top row's first whole pixel is about where the corner's arc ends.
    let radius = (filled[0].0 - area.x).min(area.height / 2);
    is_plate.then(|| Shape {
        radius,
        ..Shape::new(Kind::Box, area, text.background)
    })
}
