use std::sync::Arc;

use image::{Rgb, RgbImage};

use super::{compare::Difference, find::find, *};

fn canvas(pixels: RgbImage) -> Canvas {
    Canvas {
        area: Rect::whole(pixels.dimensions()),
        pixels: Arc::new(pixels),
        is_lossy: false,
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
        let words = phrase.split(' ').map(|it| Word {
            text: it.into(),
            area: area_at(phrase.find(it).unwrap(), it),
        });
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
        "Total 1.50",
        "Don't",
        "启用通知",
    ]);
    let found = |label| -> Vec<_> { find(&layout, label).into_iter().map(|it| it.text).collect() };
    assert_eq!(found("save"), ["SAVE", "Save a copy"]);
    assert_eq!(found("Filter"), ["Fi1ter"]);
    assert_eq!(found("Export"), ["Exprt"]);
    for absent in [
        "Row 3",
        "Row 23",
        "Cop",
        "Import",
        "b",
        "50",
        "Total 1",
        "Total 150",
        "Don",
        "禁用通知",
    ] {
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

#[test]
fn compression_is_no_change_and_hides_no_new_fill() {
    let compressed = |fill| {
        let mut pixels = RgbImage::from_pixel(300, 200, Rgb([6, 111, 209]));
        paint(&mut pixels, [41, 43, 200, 100].into(), fill);
        let file = crate::testing::encoded(&pixels, image::ImageFormat::Jpeg);
        let lossy = canvas(image::load_from_memory(&file).unwrap().into_rgb8());
        (
            canvas(pixels),
            Canvas {
                is_lossy: true,
                ..lossy
            },
        )
    };
    let (original, copy) = compressed(Colour([255; 3]));
    assert!(
        Difference::between(original, copy)
            .worth_reading()
            .is_none()
    );
    let [white, grey] = [255, 230].map(|level| compressed(Colour([level; 3])).1);
    assert!(Difference::between(white, grey).worth_reading().is_some());
}

#[test]
fn an_icon_is_told_of_though_the_card_around_it_changed_too() {
    let [before, after] = [([255; 3], [0, 160, 0]), ([245; 3], [200, 0, 0])].map(|(fill, ink)| {
        let mut pixels = RgbImage::from_pixel(300, 200, Rgb([200; 3]));
        paint(&mut pixels, [40, 40, 200, 100].into(), Colour(fill));
        (0..20).for_each(|y| paint(&mut pixels, [80, 80 + y, y + 1, 1].into(), Colour(ink)));
        canvas(pixels)
    });
    let layouts = [&before, &after].map(|it| Layout::of(it, &Transcript::default()));
    let text = Difference::between(before, after)
        .describe(&layouts[0], &layouts[1])
        .text;
    assert!(text.contains("icon: colour #00a000 → #c80000"), "{text}");
}

#[test]
fn a_row_that_scrolls_in_at_the_bottom_is_a_change() {
    let [before, after] = [0, 1].map(|first| {
        canvas(RgbImage::from_fn(200, 180, |x, y| {
            let is_ink = y % 30 >= 20 && x < (first + y / 30) * 20 + y % 30;
            Rgb([if is_ink { 0 } else { 255 }; 3])
        }))
    });
    let nothing = Layout::empty(before.area);
    let text = Difference::between(before, after)
        .describe(&nothing, &nothing)
        .text;
    assert!(
        text.contains("removed rows") && text.contains("inserted rows"),
        "{text}"
    );
}
