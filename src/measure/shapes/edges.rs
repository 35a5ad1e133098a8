//! What lies just outside each side of an area: a border, a shadow, or simply something else.

use image::RgbImage;

use crate::{measure::Colour, picture::Rect, statistics::median};

const MAX_BORDER_PX: u32 = 8;
const MAX_FADE_PX: usize = 6;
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

struct Line {
    colour: Colour,
    width: u32,
    /// From the fill to its outer edge.
    reach: u32,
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
        median(samples)
    }

    /// Each side must have a line or be cut off by the picture's edge, but a shadow may blur one.
    pub fn border(&self, fill: Colour) -> Option<Border> {
        let found = SIDES.map(|side| self.line(side, fill));
        let lines = || found.iter().flatten();
        let narrowest = lines().map(|line| line.width).min()?;
        let (colour, agreeing) = Colour::commonest(lines().map(|line| (line.colour, 1)))?;
        let mut reaches = [0; 4];
        for ((side, line), reach) in SIDES.into_iter().zip(&found).zip(&mut reaches) {
            *reach = match (line, self.colour(side, narrowest)) {
                (Some(line), _) => line.reach,
                (None, None) => 0,
                (None, Some(blurred)) if blurred.distance(colour) <= LEAST_CONTRAST => narrowest,
                (None, Some(_)) => return None,
            };
        }
        // A wide band is a border only if it is the same all round; else it is a gap or a
        // neighbour.
        let is_plausible = lines().count() >= 3 && (narrowest <= 4 || agreeing == 4);
        let [left, top, right, bottom] = reaches;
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
    fn line(&self, side: Side, fill: Colour) -> Option<Line> {
        let band: Vec<Colour> = (1..=MAX_BORDER_PX + 3)
            .map_while(|it| self.colour(side, it))
            .collect();
        // On a round end, or inside an inner shadow, the fill fades into the line.
        let mut previous = fill;
        let fading = band.windows(2).take(MAX_FADE_PX).take_while(|pair| {
            let is_step = is_between(pair[0], previous, pair[1]);
            previous = pair[0];
            is_step
        });
        let first = fading.count();
        self.line_from(first, &band, fill)
            .or_else(|| self.line_from(0, &band, fill))
    }

    fn line_from(&self, first: usize, band: &[Colour], fill: Colour) -> Option<Line> {
        let colour = *band.get(first)?;
        let end = first
            + band[first..]
                .iter()
                .take_while(|it| it.distance(colour) <= self.noise)
                .count();
        if colour.distance(fill) < LEAST_CONTRAST || end as u32 > MAX_BORDER_PX {
            return None;
        }
        let line = Line {
            colour,
            width: (end - first) as u32,
            reach: end as u32,
        };
        let Some(&beyond) = band.get(end) else {
            return Some(line);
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
        (is_sharp && !is_rim).then_some(line)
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
