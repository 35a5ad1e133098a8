//! One item of a layout, and what to call it.

use crate::{
    measure::{Icon, Kind, Layout, Shape, Text},
    picture::Rect,
    text::one_line,
};

pub(super) const MAX_NAME_CHARS: usize = 60;
/// With more, the two are no versions of one screen, and pairing them up would take long.
const MAX_THINGS: usize = 1500;

#[derive(Clone, Copy)]
pub(super) enum Thing<'a> {
    Text(&'a Text),
    Shape(&'a Shape, &'a Layout),
    Icon(&'a Icon),
}

/// One from before, and what it has become.
#[derive(Clone, Copy)]
pub(super) struct Pair<'a> {
    pub old: Thing<'a>,
    pub new: Thing<'a>,
}

pub(super) fn things_in(layout: &Layout, regions: Vec<Rect>) -> Vec<Thing<'_>> {
    let shapes = layout
        .shapes
        .iter()
        .map(|shape| Thing::Shape(shape, layout));
    let things = shapes
        .chain(layout.texts.iter().map(Thing::Text))
        .chain(layout.icons.iter().map(Thing::Icon));
    things
        .filter(|it| regions.iter().any(|region| region.overlaps(it.area())))
        .take(MAX_THINGS)
        .collect()
}

pub(super) fn looks_the_same(pair: Pair, is_lossy: bool) -> bool {
    let from = pair.old.area();
    let to = pair.new.area();
    let slack = if is_lossy { 5 } else { 1 };
    if from.width.abs_diff(to.width) > slack || from.height.abs_diff(to.height) > slack {
        return false;
    }
    match (pair.old, pair.new) {
        (Thing::Text(old), Thing::Text(new)) => {
            has_same_letters(old, new) && old.color.distance(new.color) <= 12
        }
        // Compression blurs borders and corners, and shifts colours a little.
        (Thing::Shape(old, _), Thing::Shape(new, _)) if is_lossy => {
            old.fill.distance(new.fill) <= 4
        }
        (Thing::Shape(old, _), Thing::Shape(new, _)) => {
            let look = |it: &Shape| (it.kind, it.fill, it.border, it.border_width);
            look(old) == look(new) && old.radius.abs_diff(new.radius) <= 1
        }
        (Thing::Icon(old), Thing::Icon(new)) => old.color.distance(new.color) <= 24,
        _ => false,
    }
}

/// OCR adds and drops spaces.
pub(super) fn has_same_letters(old: &Text, new: &Text) -> bool {
    old.text.replace(' ', "") == new.text.replace(' ', "")
}

/// A new card is one change, and its own text tells it from others.
pub(super) fn outermost<'a>(things: &'a [Thing<'a>]) -> impl Iterator<Item = &'a Thing<'a>> {
    let is_inside = move |index: usize| {
        let is_around =
            |it: &Thing| matches!(it, Thing::Shape(..)) && it.area().holds(things[index].area());
        things[..index].iter().any(is_around)
    };
    (0..things.len())
        .filter(move |&index| !is_inside(index))
        .map(|index| &things[index])
}

pub(super) fn quote(layout: &Layout, area: Rect) -> Option<String> {
    let inside = layout
        .texts
        .iter()
        .filter(|text| area.contains(text.area.centre()));
    let texts: Vec<&str> = inside.map(|text| text.text.as_str()).collect();
    (!texts.is_empty()).then(|| format!("{:?}", texts.join(" | ")))
}

fn kind_of(shape: &Shape) -> &'static str {
    match shape.kind {
        Kind::Box | Kind::Gradient => "box",
        Kind::Rule => "rule",
        Kind::Picture => "picture",
    }
}

pub(super) fn name_of(shape: &Shape, layout: &Layout) -> String {
    let kind = kind_of(shape);
    let first = layout.texts.iter().find(|text| shape.area.holds(text.area));
    first.map_or(kind.into(), |text| {
        format!("{kind} {:?}", one_line(&text.text, MAX_NAME_CHARS))
    })
}

impl Thing<'_> {
    pub fn area(&self) -> Rect {
        match self {
            Self::Text(text) => text.area,
            Self::Shape(shape, _) => shape.area,
            Self::Icon(icon) => icon.area,
        }
    }

    pub fn describe(&self) -> String {
        match self {
            Self::Text(text) => format!("{:?} {}", text.text, text.color),
            Self::Shape(shape, layout) => format!("{} {}", name_of(shape, layout), shape.fill),
            Self::Icon(icon) => format!("icon {}", icon.color),
        }
    }

    /// With all the text in it, for one that has come or gone.
    pub fn describe_whole(&self) -> String {
        let Self::Shape(shape, layout) = self else {
            return self.describe();
        };
        let mut words = format!("{} {}", kind_of(shape), shape.fill);
        words.extend(quote(layout, shape.area).map(|text| format!(" with {text}")));
        words
    }
}
