//! What lies just outside each side of an area: a border, a shadow, or simply something else.

use image::RgbImage;

use crate::{measure::Colour, picture::Rect};

const MAX_BORDER_PX: u32 = 8;
const SAMPLES: u32 = 9;
/// The least by which a line stands out from what is beside it.
pub(super) const LEAST_CONTRAST: u8 = 4;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Side {
    Left,
    Top,
    Right,
    Bottom,
}

pub(super) const SIDES: [Side; 4] = [Side::Left, Side::Top, Side::Right, Side::Bottom];

pub(super) struct Border {
    pub colour: Colour,
    pub width: u32,
    /// With the border.
    pub outer: Rect,
}

pub(super) struct Surroundings<'a> {
    pub pixels: &'a RgbImage,
    pub area: Rect,
    pub radius: u32,
    /// Colours this close are one.
    pub noise: u8,
}

impl Surroundings<'_> {
    /// The middle colour along a side, `distance` pixels out from 1. `None` beyond the picture.
    pub fn colour(&self, side: Side, distance: u32) -> Option<Colour> {
        let area = self.area;
        let (across, along, length) = match side {
            Side::Left => (area.x.checked_sub(distance)?, area.y, area.height),
            Side::Top => (area.y.checked_sub(distance)?, area.x, area.width),
            Side::Right => (area.right() - 1 + distance, area.y, area.height),
            Side::Bottom => (area.bottom() - 1 + distance, area.x, area.width),
        };
        let corner = self.radius.min(length / 2);
        let straight = length - 2 * corner;
        let mut samples = Vec::new();
        for step in 1..=SAMPLES {
            let at = along + corner + straight * step / (SAMPLES + 1);
            let (x, y) = match side {
                Side::Left | Side::Right => (across, at),
                Side::Top | Side::Bottom => (at, across),
            };
            samples.push(Colour(self.pixels.get_pixel_checked(x, y)?.0));
        }
        samples.sort_unstable();
        Some(samples[samples.len() / 2])
    }

    /// Each side must have a line or be cut off by the picture's edge, but a shadow may blur one.
    pub fn border(&self, fill: Colour) -> Option<Border> {
        let is_shown = SIDES.map(|side| self.colour(side, 1).is_some());
        let found = SIDES.map(|side| self.line(side, fill));
        let lines: Vec<(Colour, u32)> = found.into_iter().flatten().collect();
        let narrowest = lines.iter().map(|(_, width)| *width).min()?;
        let (colour, agreeing) = Colour::commonest(lines.iter().map(|(colour, _)| (*colour, 1)))?;
        let mut widths = [0; 4];
        for index in (0..4).filter(|&index| is_shown[index]) {
            let is_blurred = || {
                self.colour(SIDES[index], narrowest)
                    .is_some_and(|it| it.distance(colour) <= LEAST_CONTRAST)
            };
            widths[index] = found[index]
                .map(|(_, width)| width)
                .or_else(|| is_blurred().then_some(narrowest))?;
        }
        // A wide band is a border only if it is the same all round; else it is a gap or a neighbour.
        let is_plausible = lines.len() >= 3 && (narrowest <= 4 || agreeing == 4);
        let [left, top, right, bottom] = widths;
        let area = self.area;
        is_plausible.then(|| Border {
            colour,
            width: narrowest,
            outer: Rect::between(
                area.x - left,
                area.y - top,
                area.right() + right,
                area.bottom() + bottom,
            ),
        })
    }

    /// A shadow starts as a line does, but fades in even steps.
    fn line(&self, side: Side, fill: Colour) -> Option<(Colour, u32)> {
        let band: Vec<Colour> = (1..=MAX_BORDER_PX + 3)
            .map_while(|it| self.colour(side, it))
            .collect();
        // On a round end, or inside an inner shadow, the first pixel is a blend.
        let starts_blended = matches!(band[..], [blend, line, next, ..]
            if is_between(blend, fill, line) && (line == next || !is_between(line, fill, next)));
        let first = usize::from(starts_blended);
        let colour = *band.get(first)?;
        let end = first
            + band[first..]
                .iter()
                .take_while(|it| it.distance(colour) <= self.noise)
                .count();
        if colour.distance(fill) < LEAST_CONTRAST || end as u32 > MAX_BORDER_PX {
            return None;
        }
        let Some(&beyond) = band.get(end) else {
            return Some((colour, end as u32));
        };
        let step = beyond.distance(colour);
        let next_step = band
            .get(end + 1)
            .map_or(0, |further| further.distance(beyond));
        let is_sharp = step >= LEAST_CONTRAST && step / 2 > next_step;
        // The blended edge of a round shape lies between its fill and its background.
        let is_rim = end == 1
            && self.radius * 2 + 4 >= self.area.width.min(self.area.height)
            && is_between(colour, fill, beyond);
        (is_sharp && !is_rim).then_some((colour, end as u32))
    }
}

/// Strictly, and in every channel.
pub(super) fn is_between(middle: Colour, first: Colour, last: Colour) -> bool {
    let is_in_range = (0..3).all(|channel| {
        let ends = [first.0[channel], last.0[channel]];
        (ends[0].min(ends[1])..=ends[0].max(ends[1])).contains(&middle.0[channel])
    });
    is_in_range && middle != first && middle != last
}
