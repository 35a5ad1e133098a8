//! Draws large digits, for proving that a model sees.

use std::{f32::consts::TAU, io::Cursor, sync::Arc};

use image::{GrayImage, ImageFormat, Luma, imageops};

use super::Picture;
use crate::{config::Limits, document::Opener};

type Point = (f32, f32);

const ADVANCE_PX: u32 = 76;
const STROKE_RADIUS_PX: f32 = 5.5;

/// Black on white, in a picture close enough to square that no model stretches it badly.
pub fn draw(digits: &str) -> Arc<Picture> {
    to_picture(&lettered(digits))
}

/// Below rows of faint noise, which is about as hard to compress as text.
pub fn draw_at_end_of_page(digits: &str, (width, height): (u32, u32)) -> Arc<Picture> {
    let sign = lettered(digits);
    let scale = (width / 2 / sign.width()).max(2);
    let sign = GrayImage::from_fn(sign.width() * scale, sign.height() * scale, |x, y| {
        sign[(x / scale, y / scale)]
    });
    let mut page = GrayImage::from_fn(width, height, |x, y| {
        let is_in_row = y % 40 < 16 && (40..width * 3 / 4).contains(&x);
        let is_speck = is_in_row && fastrand::bool();
        Luma([if is_speck { 190 } else { 255 }])
    });
    let left = (width - sign.width()) / 2;
    imageops::replace(
        &mut page,
        &sign,
        left.into(),
        (height - sign.height()).into(),
    );
    to_picture(&page)
}

fn lettered(digits: &str) -> GrayImage {
    let mut canvas =
        GrayImage::from_pixel(ADVANCE_PX * digits.len() as u32 + 110, 320, Luma([255]));
    for (place, digit) in digits.chars().enumerate() {
        let origin = ((64 + place as u32 * ADVANCE_PX) as f32, 110.0);
        for stroke in strokes(digit) {
            let points: Vec<Point> = stroke
                .iter()
                .map(|(x, y)| (origin.0 + x, origin.1 + y))
                .collect();
            points
                .windows(2)
                .for_each(|ends| line(&mut canvas, ends[0], ends[1]));
        }
    }
    canvas
}

fn to_picture(canvas: &GrayImage) -> Arc<Picture> {
    let mut png = Cursor::new(Vec::new());
    canvas
        .write_to(&mut png, ImageFormat::Png)
        .expect("encoding to memory cannot fail");
    let opener = Opener::new(Limits::default(), &Default::default());
    let document = opener.check(png.into_inner().into());
    document
        .and_then(|it| Picture::first_of(&it))
        .expect("a PNG within the limits")
}

/// Pen strokes in a box 54 wide and 96 tall.
fn strokes(digit: char) -> Vec<Vec<Point>> {
    match digit {
        '0' => vec![arc((27., 48.), (27., 48.), 0., 1.)],
        '1' => vec![
            vec![(8., 16.), (30., 0.), (30., 96.)],
            vec![(6., 96.), (52., 96.)],
        ],
        '2' => vec![
            [
                arc((27., 25.), (25., 25.), 0.53, 1.1),
                vec![(1., 96.), (54., 96.)],
            ]
            .concat(),
        ],
        '3' => vec![
            arc((25., 22.), (25., 22.), 0.57, 1.25),
            arc((25., 70.), (28., 26.), 0.74, 1.43),
        ],
        '4' => vec![vec![(42., 96.), (42., 0.), (0., 67.), (56., 67.)]],
        '5' => vec![
            [
                vec![(50., 0.), (8., 0.), (5., 44.)],
                arc((25., 66.), (29., 30.), 0.63, 1.41),
            ]
            .concat(),
        ],
        '6' => vec![
            arc((27., 66.), (27., 30.), 0., 1.),
            arc((34., 58.), (34., 58.), 0.47, 0.81),
        ],
        '7' => vec![vec![(0., 0.), (54., 0.), (18., 96.)]],
        '8' => vec![
            arc((27., 22.), (23., 22.), 0., 1.),
            arc((27., 70.), (27., 26.), 0., 1.),
        ],
        '9' => strokes('6')
            .iter()
            .map(|stroke| upside_down(stroke))
            .collect(),
        _ => Vec::new(),
    }
}

/// Part of an ellipse, clockwise from three o'clock, in turns.
fn arc(centre: Point, radii: Point, from: f32, to: f32) -> Vec<Point> {
    let angles = (0..=32).map(|step| (from + (to - from) * step as f32 / 32.0) * TAU);
    angles
        .map(|angle| {
            (
                centre.0 + radii.0 * angle.cos(),
                centre.1 + radii.1 * angle.sin(),
            )
        })
        .collect()
}

fn upside_down(stroke: &[Point]) -> Vec<Point> {
    stroke.iter().map(|(x, y)| (54. - x, 96. - y)).collect()
}

fn line(canvas: &mut GrayImage, from: Point, to: Point) {
    let across = to.0 - from.0;
    let down = to.1 - from.1;
    let steps = across.hypot(down).ceil().max(1.0);
    for step in 0..=steps as u32 {
        let along = step as f32 / steps;
        dot(canvas, (from.0 + across * along, from.1 + down * along));
    }
}

fn dot(canvas: &mut GrayImage, (pen_x, pen_y): Point) {
    let reach = STROKE_RADIUS_PX as u32 + 2;
    for y in pen_y as u32 - reach..=pen_y as u32 + reach {
        for x in pen_x as u32 - reach..=pen_x as u32 + reach {
            let distance = (x as f32 - pen_x).hypot(y as f32 - pen_y);
            let outside = (distance - STROKE_RADIUS_PX).clamp(0.0, 1.0);
            let level = &mut canvas[(x, y)].0[0];
            *level = (*level).min((outside * 255.0) as u8);
        }
    }
}
