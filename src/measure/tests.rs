use std::sync::Arc;

use image::{Rgb, RgbImage};

use super::{compare::Difference, find::find, *};

fn canvas(pixels: RgbImage) -> Canvas {
    Canvas {
        area: Rect::whole(pixels.dimensions()),
        pixels: Arc::new(pixels),
        is_lossy: false,
        had_transparency: false,
    }
}

fn paint(pixels: &mut RgbImage, area: Rect, colour: Colour) {
    area.points()
        .for_each(|point| pixels[point] = Rgb(colour.0));
}

/// One phrase to a line, in letters 10 px wide.
fn layout_of(phrases: &[&str]) -> Layout {
    let mut layout = Layout::empty([0, 0, 1000, 50 * phrases.len() as u32].into());
    for (line, phrase) in phrases.iter().enumerate() {
        let area_at = |start: usize, word: &str| {
            Rect::from([
                start as u32 * 10,
                line as u32 * 50,
                word.len() as u32 * 10,
                12,
            ])
        };
        let words = phrase
            .split(' ')
            .map(|it| (it.into(), area_at(phrase.find(it).unwrap(), it)));
        layout.texts.push(Text {
            text: (*phrase).into(),
            area: area_at(0, phrase),
            color: Colour([0; 3]),
            background: Colour([255; 3]),
            font_size: 16,
            line,
            words: words.collect(),
        });
    }
    layout
}

#[test]
fn a_box_is_found_with_its_fill_and_border() {
    let mut random = fastrand::Rng::with_seed(14);
    for _ in 0..60 {
        let mut pixels = RgbImage::from_pixel(200, 150, Rgb([250; 3]));
        let inner = Rect::from([
            random.u32(20..60),
            random.u32(20..50),
            random.u32(20..110),
            random.u32(20..70),
        ]);
        let width = random.u32(0..4);
        let fill = Colour([random.u8(..), random.u8(100..200), random.u8(..)]);
        let border = Colour([random.u8(..), random.u8(..60), random.u8(..)]);
        paint(&mut pixels, inner.padded(width, width), border);
        paint(&mut pixels, inner, fill);

        let layout = Layout::of(&canvas(pixels), &Transcript::default());
        let expected = Shape {
            border: (width > 0).then_some(border),
            border_width: width,
            ..Shape::new(Kind::Box, inner.padded(width, width), fill)
        };
        assert_eq!(layout.shapes[1..], [expected]);
    }
}

#[test]
fn a_photograph_is_one_region() {
    let mut random = fastrand::Rng::with_seed(2);
    let mut pixels = RgbImage::from_pixel(400, 300, Rgb([255; 3]));
    let photo = Rect::from([37, 41, 203, 150]);
    photo
        .points()
        .for_each(|point| pixels[point] = Rgb([0; 3].map(|_| random.u8(..200))));
    let layout = Layout::of(&canvas(pixels), &Transcript::default());
    let found: Vec<_> = layout.shapes[1..]
        .iter()
        .map(|it| (it.kind, it.area))
        .collect();
    assert_eq!(
        (found, layout.icons.len()),
        (vec![(Kind::Picture, photo)], 0)
    );
}

#[test]
fn no_size_or_pattern_is_too_odd() {
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..150 {
        let width = random.u32(1..90);
        let [before, after] = [0; 2].map(|_| {
            let mut pixels = RgbImage::new(width, random.u32(1..90));
            for _ in 0..random.u32(..12) {
                let area = Rect::from([0; 4].map(|_| random.u32(..70))).within(pixels.dimensions());
                paint(&mut pixels, area, Colour([random.u8(..4) * 80; 3]));
            }
            canvas(pixels)
        });
        let layouts = [&before, &after].map(|it| Layout::of(it, &Transcript::default()));
        assert!(
            layouts[0]
                .shapes
                .iter()
                .all(|it| before.area.holds(it.area))
        );
        let are_equal = before.pixels == after.pixels;
        let difference = Difference::between(before, after);
        assert_eq!(difference.worth_reading().is_none(), are_equal);
        difference.describe(&layouts[0], &layouts[1]);
    }
}

#[test]
fn find_allows_one_slip_and_invents_nothing() {
    let layout = layout_of(&[
        "Save a copy",
        "SAVE",
        "Sale",
        "Unsaved",
        "Fi1ter",
        "Row 2",
        "Exprt",
    ]);
    let found = |label| -> Vec<_> { find(&layout, label).into_iter().map(|it| it.text).collect() };
    assert_eq!(found("save"), ["SAVE", "Save a copy"]);
    assert_eq!(found("Filter"), ["Fi1ter"]);
    assert_eq!(found("Export"), ["Exprt"]);
    for absent in ["Row 3", "Row 23", "Cop", "Import", "b"] {
        assert_eq!(found(absent), [""; 0], "{absent}");
    }
    let copy = &find(&layout, "copy")[0];
    assert_eq!((copy.area, copy.point.0), ([70, 0, 40, 12].into(), 90));
}

#[test]
fn an_outline_keeps_its_limit_and_names_the_crop_for_the_rest() {
    let outline = outline::render(&layout_of(&["Twenty letters here"; 400]), 6000);
    let shown = outline.matches("Twenty").count();
    let rest = Rect::between(0, shown as u32 * 50, 190, 399 * 50 + 12);
    assert!((5000..=6000).contains(&outline.chars().count()));
    assert!(
        outline.contains(&format!("{} items", 400 - shown)),
        "{outline}"
    );
    assert!(outline.contains(&format!("crop {rest}")), "{outline}");
}
