//! Tells a dividing line from a border, an underline and a step of a shadow.

use super::{
    Finder, MAX_RULE_PX, MIN_RULE_LENGTH_PX,
    edges::{LEAST_CONTRAST, Side, is_between},
    regions::Region,
};
use crate::{
    measure::{Kind, Shape},
    picture::Rect,
};

impl Finder<'_> {
    pub(super) fn rule(&self, region: &Region, shapes: &[Shape]) -> Option<Shape> {
        let area = region.area;
        let thickness = area.width.min(area.height);
        if thickness > MAX_RULE_PX
            || area.width.max(area.height) < MIN_RULE_LENGTH_PX * thickness.min(2)
        {
            return None;
        }
        let colour = region.colour(&self.canvas.pixels);
        let sides = if area.width > area.height {
            [Side::Top, Side::Bottom]
        } else {
            [Side::Left, Side::Right]
        };
        let around = self.surroundings(area, 0);
        let before = around.colour(sides[0], 1)?;
        let after = around.colour(sides[1], 1)?;
        let stands_out = before.distance(colour).min(after.distance(colour)) >= LEAST_CONTRAST;
        // Beside a shadow's first step, it goes on fading.
        let is_alone = sides.into_iter().zip([before, after]).all(|(side, next)| {
            around
                .colour(side, 2)
                .is_none_or(|further| further.distance(next) <= next.distance(colour) / 3)
        });
        let is_text = self
            .texts
            .iter()
            .any(|text| text.area.padded(3, 4).holds(area));
        let is_taken = shapes.iter().any(|shape| is_part_of(area, shape));
        let is_rule =
            stands_out && is_alone && !is_between(colour, before, after) && !is_text && !is_taken;
        is_rule.then(|| Shape::new(Kind::Rule, area, colour))
    }
}

/// Whether a line is in a picture, or is a shape's own border or shadow.
fn is_part_of(line: Rect, shape: &Shape) -> bool {
    let area = shape.area;
    if shape.kind == Kind::Picture || !area.padded(3, 3).holds(line) {
        return area.holds(line);
    }
    let side = shape.border_width + 1;
    let inside = Rect::between(
        area.x + side,
        area.y + side,
        area.right().saturating_sub(side),
        area.bottom().saturating_sub(side),
    );
    (shape.border.is_some() || shape.radius > 0) && !inside.overlaps(line)
}
