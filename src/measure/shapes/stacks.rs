//! Puts together a box that its header, its rules or an active item have cut into pieces.

use image::RgbImage;

use crate::{
    measure::{Colour, Kind, Shape},
    picture::Rect,
};

/// A rule between two pieces is no thicker.
const MAX_GAP_PX: u32 = 4;

#[derive(Clone, Copy, PartialEq)]
enum Axis {
    Down,
    Across,
}

impl Axis {
    /// The area with this axis pointing down.
    fn upright(self, area: Rect) -> Rect {
        match self {
            Self::Down => area,
            Self::Across => [area.y, area.x, area.height, area.width].into(),
        }
    }
}

/// Rows first, so that a table's cells make rows, and not columns.
pub(super) fn join(shapes: &mut Vec<Shape>, pixels: &RgbImage) {
    let whole = Rect::whole(pixels.dimensions());
    let mut pieces = Vec::new();
    for axis in [Axis::Across, Axis::Down] {
        let mut containers = Vec::new();

        for stack in stacks(std::mem::take(shapes), axis, pixels) {
            match container(&stack, axis, whole) {
                Some(container) => {
                    let is_plain = |it: &Shape| it.is_plain() && it.fill == container.fill;
                    let was_cut_up =
                        stack.iter().filter(|it| is_plain(it)).count() > 1 || axis == Axis::Across;
                    pieces.extend(stack.into_iter().filter(|it| !(was_cut_up && is_plain(it))));
                    containers.push(container);
                }
                None => shapes.extend(stack),
            }
        }
        shapes.append(&mut containers);
    }
    shapes.append(&mut pieces);
}

/// Shapes that are equally wide, each right below the one before. Most stand alone.
fn stacks(mut shapes: Vec<Shape>, axis: Axis, pixels: &RgbImage) -> Vec<Vec<Shape>> {
    let last_of = |stack: &[Shape]| axis.upright(stack[stack.len() - 1].area);
    shapes.sort_by_key(|shape| axis.upright(shape.area).y);
    let mut open: Vec<Vec<Shape>> = Vec::new();
    let mut closed = Vec::new();
    for shape in shapes {
        let next = axis.upright(shape.area);
        closed.extend(open.extract_if(.., |stack| last_of(stack).bottom() + MAX_GAP_PX < next.y));
        match open
            .iter_mut()
            .find(|stack| follows(last_of(stack), next, axis, pixels))
        {
            Some(stack) => stack.push(shape),
            None => open.push(vec![shape]),
        }
    }
    closed.append(&mut open);
    closed
}

fn follows(last: Rect, next: Rect, axis: Axis, pixels: &RgbImage) -> bool {
    let is_in_line = last.x.abs_diff(next.x) <= 2 && last.right().abs_diff(next.right()) <= 2;
    let colour = |x: Option<u32>, y| {
        let point = axis.upright(Rect::pixel(x?, y));
        pixels.get_pixel_checked(point.x, point.y)
    };
    // Through a gap, unlike a rule, one sees what is beside them too.
    let is_gap = || {
        let between = colour(Some(next.x + next.width / 2), last.bottom());
        let beside = [
            colour(next.x.checked_sub(2), next.y + next.height / 2),
            colour(Some(next.right() + 1), next.y + next.height / 2),
        ];
        next.y > last.bottom() + 1 && beside == [between; 2]
    };
    is_in_line && last.bottom().abs_diff(next.y) <= MAX_GAP_PX && !is_gap()
}

/// `None` for neighbours that merely touch, as a sidebar does a page.
fn container(pieces: &[Shape], axis: Axis, whole: Rect) -> Option<Shape> {
    let [first, .., last] = pieces else {
        return None;
    };
    let area = pieces.iter().map(|piece| piece.area).reduce(Rect::union)?;
    let boxes = || pieces.iter().filter(|piece| piece.kind == Kind::Box);
    let (mut fill, _) = Colour::commonest(boxes().map(|it| (it.fill, it.area.size() as u32)))?;

    let is_interrupted = boxes().filter(|it| it.fill == fill).count() > 1;
    let is_progress_bar = axis == Axis::Across
        && pieces.len() == 2
        && area.width > area.height * 8
        && area.height <= 48;
    let is_free_standing = area.x > 0 && area.right() < whole.right();
    if is_progress_bar && is_free_standing {
        fill = last.fill;
    } else if !is_interrupted && (axis == Axis::Across || !is_free_standing) {
        return None;
    }
    let bordered = pieces.iter().find(|piece| piece.border.is_some());
    Some(Shape {
        border: bordered.and_then(|piece| piece.border),
        border_width: bordered.map_or(0, |piece| piece.border_width),
        radius: first.radius.max(last.radius),
        ..Shape::new(Kind::Box, area, fill)
    })
}
