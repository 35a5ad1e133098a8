//! Draws a layout's boxes on its picture, for a person to check.

use image::{Rgb, RgbImage};

use super::{Canvas, Kind, Layout, find::Match};
use crate::picture::Rect;

const BOXES: Rgb<u8> = Rgb([255, 0, 255]);
const TEXTS: Rgb<u8> = Rgb([0, 190, 0]);
const PICTURES: Rgb<u8> = Rgb([255, 140, 0]);
const MATCHES: Rgb<u8> = Rgb([255, 0, 0]);
pub const LEGEND: &str =
    "magenta: boxes and rules; green: text; orange: pictures and icons; red: matches";

pub fn draw(canvas: &Canvas, layout: &Layout, matches: &[Match]) -> RgbImage {
    let shapes = layout.shapes.iter().map(|it| {
        let colour = if it.kind == Kind::Picture {
            PICTURES
        } else {
            BOXES
        };
        (it.area, colour)
    });
    let texts = layout.texts.iter().map(|text| (text.area, TEXTS));
    let icons = layout.icons.iter().map(|icon| (icon.area, PICTURES));
    let points = matches
        .iter()
        .map(|it| Rect::pixel(it.point.0, it.point.1).padded(2, 2));
    let found = matches
        .iter()
        .map(|it| it.area.padded(3, 3))
        .chain(points)
        .map(|area| (area, MATCHES));

    let mut pixels = RgbImage::clone(&canvas.pixels);
    let thickness = 1 + pixels.width() / 2000;
    for (area, colour) in shapes.chain(texts).chain(icons).chain(found) {
        frame(&mut pixels, canvas.local(area), thickness, colour);
    }
    pixels
}

fn frame(pixels: &mut RgbImage, area: Rect, thickness: u32, colour: Rgb<u8>) {
    let [left, top, right, bottom] = area.edges();
    let sides = [
        Rect::between(left, top, right, top + thickness),
        Rect::between(left, bottom.saturating_sub(thickness), right, bottom),
        Rect::between(left, top, left + thickness, bottom),
        Rect::between(right.saturating_sub(thickness), top, right, bottom),
    ];
    for point in sides
        .into_iter()
        .flat_map(|side| side.intersection(area).points())
    {
        pixels[point] = colour;
    }
}
