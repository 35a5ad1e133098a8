//! Says what each differing region held, and what it holds now.

use super::{Difference, Region};
use crate::{
    measure::{Colour, Kind, Layout, Shape, Text},
    picture::Rect,
    text::{count, one_line},
};

const MAX_QUOTED_CHARS: usize = 300;
const MAX_NAME_CHARS: usize = 60;
/// With more, the two are no versions of one screen, and pairing them up would take long.
const MAX_THINGS: usize = 1500;

#[derive(Clone, Copy)]
enum Thing<'a> {
    Text(&'a Text),
    Shape(&'a Shape, &'a Layout),
}

/// One from before, and what it has become.
type Pair<'a> = (Thing<'a>, Thing<'a>);

struct Change {
    /// In the second picture, and in the first.
    areas: (Rect, Rect),
    words: String,
}

/// In pictures of one height, what is put in pushes as much out at the bottom. That is no change of
/// its own.
pub(super) fn without_consequences(difference: &Difference) -> Vec<Region> {
    let mut regions = difference.regions.clone();
    let gaps = regions.iter().filter(|region| region.is_gap()).count();
    if difference.before.area == difference.after.area && gaps > 1 {
        let last = regions
            .iter()
            .rposition(Region::is_gap)
            .expect("there are gaps");
        let Region {
            before,
            after,
            is_blank,
        } = regions[last];
        if is_blank || before.bottom().max(after.bottom()) == difference.after.area.bottom() {
            regions.remove(last);
        }
    }
    regions
}

/// From the top down.
pub(super) fn list(difference: &Difference, before: &Layout, after: &Layout) -> Vec<String> {
    let (gaps, level): (Vec<Region>, Vec<Region>) = without_consequences(difference)
        .into_iter()
        .partition(Region::is_gap);
    let mut changes: Vec<Change> = gaps.iter().map(|gap| of_gap(gap, before, after)).collect();

    let mut old = things_in(before, level.iter().map(|region| region.before).collect());
    let mut new = things_in(after, level.iter().map(|region| region.after).collect());
    let shift_at = |y: u32| {
        let above = gaps.iter().filter(|gap| gap.before.bottom() <= y);
        above
            .map(|gap| i64::from(gap.after.height) - i64::from(gap.before.height))
            .sum::<i64>()
    };
    let offset = |(old, new): Pair| {
        let (from, to) = (old.area(), new.area());
        (
            i64::from(to.x) - i64::from(from.x),
            i64::from(to.y) - i64::from(from.y) - shift_at(from.y),
        )
    };
    let distance = |pair: Pair| offset(pair).0.unsigned_abs() + offset(pair).1.unsigned_abs();

    take_pairs(&mut old, &mut new, |pair| {
        (looks_the_same(pair) && distance(pair) == 0).then_some(0)
    });
    let moved = take_pairs(&mut old, &mut new, |pair| {
        looks_the_same(pair).then(|| distance(pair))
    });
    let mut altered = take_pairs(&mut old, &mut new, |pair| {
        is_in_place(pair, offset(pair)).then(|| distance(pair))
    });
    // What holds an inserted row has grown by it, which is no change of its own.
    altered.retain(|&(old, new)| !has_only_grown(old, new, shift_at));
    changes.extend(of_moves(moved, offset));
    changes.extend(altered.into_iter().filter_map(of_alteration));
    for (things, verb) in [(old, "removed"), (new, "added")] {
        changes.extend(
            outermost(&things).map(|it| Change::at(it.area(), format!("{verb} {}", it.describe()))),
        );
    }
    for region in level {
        let is_told = |it: &Change| {
            it.areas.0.padded(4, 4).overlaps(region.after)
                || it.areas.1.padded(4, 4).overlaps(region.before)
        };
        if !changes.iter().any(is_told) {
            changes.push(of_pixels(region, difference, after));
        }
    }
    changes.sort_by_key(|change| (change.areas.0.y, change.areas.0.x));
    changes
        .into_iter()
        .map(|change| format!("{}: {}", change.areas.0, change.words))
        .collect()
}

fn things_in(layout: &Layout, regions: Vec<Rect>) -> Vec<Thing<'_>> {
    let shapes = layout
        .shapes
        .iter()
        .map(|shape| Thing::Shape(shape, layout));
    let things = shapes.chain(layout.texts.iter().map(Thing::Text));
    things
        .filter(|it| regions.iter().any(|region| region.overlaps(it.area())))
        .take(MAX_THINGS)
        .collect()
}

/// Removes each of `old` that has a counterpart in `new`, together with the nearest one.
fn take_pairs<'a>(
    old: &mut Vec<Thing<'a>>,
    new: &mut Vec<Thing<'a>>,
    distance: impl Fn(Pair<'a>) -> Option<u64>,
) -> Vec<Pair<'a>> {
    let mut pairs = Vec::new();
    old.retain(|&thing| {
        let candidates = new
            .iter()
            .enumerate()
            .filter_map(|(index, &other)| Some((distance((thing, other))?, index)));
        let nearest = candidates.min().map(|(_, index)| new.remove(index));
        pairs.extend(nearest.map(|other| (thing, other)));
        nearest.is_none()
    });
    pairs
}

fn looks_the_same(pair: Pair) -> bool {
    let (from, to) = (pair.0.area(), pair.1.area());
    let is_same_size = from.width.abs_diff(to.width) <= 1 && from.height.abs_diff(to.height) <= 1;
    is_same_size
        && match pair {
            (Thing::Text(old), Thing::Text(new)) => {
                has_same_letters(old, new) && old.color.distance(new.color) <= 12
            }
            (Thing::Shape(old, _), Thing::Shape(new, _)) => {
                (old.kind, old.fill, old.border) == (new.kind, new.fill, new.border)
                    && old.radius.abs_diff(new.radius) <= 1
            }
            _ => false,
        }
}

/// OCR adds and drops spaces.
fn has_same_letters(old: &Text, new: &Text) -> bool {
    old.text.replace(' ', "") == new.text.replace(' ', "")
}

fn has_only_grown(old: Thing, new: Thing, shift_at: impl Fn(u32) -> i64) -> bool {
    let (Thing::Shape(old, _), Thing::Shape(new, _)) = (old, new) else {
        return false;
    };
    let growth = shift_at(old.area.bottom()) - shift_at(old.area.y);
    let look = |it: &Shape| (it.fill, it.border, it.area.x, it.area.width);
    growth != 0
        && look(old) == look(new)
        && i64::from(new.area.height) - i64::from(old.area.height) == growth
}

fn is_in_place(pair: Pair, (across, down): (i64, i64)) -> bool {
    let (from, to) = (pair.0.area(), pair.1.area());
    let is_level = down.unsigned_abs() < u64::from(from.height.min(to.height));
    let is_alike = match pair {
        (Thing::Text(_), Thing::Text(_)) => true,
        (Thing::Shape(..), Thing::Shape(..)) => {
            from.size().max(to.size()) <= 4 * from.size().min(to.size())
        }
        _ => false,
    };
    is_alike && is_level && (-i64::from(to.width)..i64::from(from.width)).contains(&across)
}

/// A new card is one change, and its own text tells it from others.
fn outermost<'a>(things: &'a [Thing<'a>]) -> impl Iterator<Item = &'a Thing<'a>> {
    let is_inside = move |index: usize| {
        let is_around =
            |it: &Thing| matches!(it, Thing::Shape(..)) && it.area().holds(things[index].area());
        things[..index].iter().any(is_around)
    };
    (0..things.len())
        .filter(move |&index| !is_inside(index))
        .map(|index| &things[index])
}

fn of_gap(gap: &Region, before: &Layout, after: &Layout) -> Change {
    let growth = i64::from(gap.after.height) - i64::from(gap.before.height);
    let what = match (gap.before.is_empty(), gap.after.is_empty()) {
        _ if gap.is_blank => format!(
            "empty space {}",
            if growth > 0 { "added" } else { "removed" }
        ),
        (true, _) => format!("inserted {}", quote(after, gap.after, "rows with no text")),
        (_, true) => format!("removed {}", quote(before, gap.before, "rows with no text")),
        _ => format!(
            "{} → {}",
            quote(before, gap.before, "no text"),
            quote(after, gap.after, "no text")
        ),
    };
    Change::at(
        gap.shown(),
        format!("{what}; all below it moved {}", direction((0, growth))),
    )
}

/// All that moved by the same amount is one change.
fn of_moves(mut pairs: Vec<Pair>, offset: impl Fn(Pair) -> (i64, i64)) -> Vec<Change> {
    pairs.sort_by_key(|&pair| offset(pair));
    let groups = pairs.chunk_by(|&first, &second| offset(first) == offset(second));
    let of_group = |group: &[Pair]| {
        let things: Vec<Thing> = group.iter().map(|pair| pair.1).collect();
        let others = outermost(&things).count() - 1;
        let with = if others > 0 {
            format!(" and {} with it", count(others, "other thing"))
        } else {
            String::new()
        };
        let from = group
            .iter()
            .fold(group[0].0.area(), |all, pair| all.union(pair.0.area()));
        let to = things
            .iter()
            .fold(things[0].area(), |all, it| all.union(it.area()));
        let words = format!(
            "{}{with} moved {}, from {from}",
            things[0].describe(),
            direction(offset(group[0]))
        );
        Change {
            areas: (to, from),
            words,
        }
    };
    groups.map(of_group).collect()
}

fn direction((across, down): (i64, i64)) -> String {
    let steps = [(across, "right", "left"), (down, "down", "up")]
        .into_iter()
        .filter(|step| step.0 != 0);
    let words = steps
        .map(|(by, more, less)| format!("{} {} px", if by > 0 { more } else { less }, by.abs()));
    words.collect::<Vec<_>>().join(" and ")
}

/// `None` if the two differ by nothing that can be put into words.
fn of_alteration((old, new): Pair) -> Option<Change> {
    let mut parts = Vec::new();
    let mut compare = |name: &str, old: String, new: String| {
        parts.extend((old != new).then(|| format!("{name} {old} → {new}")))
    };
    let subject = match (old, new) {
        (Thing::Text(old), Thing::Text(new)) if !has_same_letters(old, new) => {
            return Some(Change {
                areas: (new.area, old.area),
                words: format!(
                    "{} → {}",
                    Thing::Text(old).describe(),
                    Thing::Text(new).describe()
                ),
            });
        }
        (Thing::Text(old), Thing::Text(new)) => {
            compare("colour", old.color.to_string(), new.color.to_string());
            compare(
                "size",
                format!("~{}px", old.font_size),
                format!("~{}px", new.font_size),
            );
            format!("{:?}", one_line(&new.text, MAX_QUOTED_CHARS))
        }
        (Thing::Shape(old, _), Thing::Shape(new, layout)) => {
            let border = |shape: &Shape| shape.border.map_or("none".into(), |it| it.to_string());
            compare("fill", old.fill.to_string(), new.fill.to_string());
            compare("border", border(old), border(new));
            compare(
                "radius",
                format!("~{}", old.radius),
                format!("~{}", new.radius),
            );
            compare(
                "size",
                format!("{}x{}", old.area.width, old.area.height),
                format!("{}x{}", new.area.width, new.area.height),
            );
            name_of(new, layout)
        }
        _ => return None,
    };
    (!parts.is_empty()).then(|| Change {
        areas: (new.area(), old.area()),
        words: format!("{subject}: {}", parts.join(", ")),
    })
}

fn of_pixels(region: Region, difference: &Difference, after: &Layout) -> Change {
    let (old, new) = (&difference.before, &difference.after);
    let points = old
        .local(region.before)
        .points()
        .zip(new.local(region.after).points());
    let pairs = points.map(|(from, to)| (Colour(old.pixels[from].0), Colour(new.pixels[to].0)));
    let changed: Vec<_> = pairs
        .filter(|(from, to)| from != to)
        .take(100_000)
        .collect();
    let usual = |side: fn(&(Colour, Colour)) -> Colour| {
        Colour::commonest(changed.iter().map(|it| (side(it), 1)))
            .unwrap_or_default()
            .0
    };
    let near = after
        .texts
        .iter()
        .find(|text| text.area.overlaps(region.after));
    let near = near
        .map(|text| format!(", in {:?}", one_line(&text.text, MAX_NAME_CHARS)))
        .unwrap_or_default();
    Change::at(
        region.after,
        format!("mostly {} → {}{near}", usual(|it| it.0), usual(|it| it.1)),
    )
}

fn quote(layout: &Layout, area: Rect, otherwise: &str) -> String {
    let inside = layout
        .texts
        .iter()
        .filter(|text| area.contains(text.area.centre()));
    let texts: Vec<&str> = inside.map(|text| text.text.as_str()).collect();
    if texts.is_empty() {
        return otherwise.into();
    }
    format!("{:?}", one_line(&texts.join(" | "), MAX_QUOTED_CHARS))
}

fn name_of(shape: &Shape, layout: &Layout) -> String {
    let kind = match shape.kind {
        Kind::Box | Kind::Gradient => "box",
        Kind::Rule => "rule",
        Kind::Picture => "picture",
    };
    let first = layout.texts.iter().find(|text| shape.area.holds(text.area));
    first.map_or(kind.into(), |text| {
        format!("{kind} {:?}", one_line(&text.text, MAX_NAME_CHARS))
    })
}

impl Thing<'_> {
    fn area(&self) -> Rect {
        match self {
            Self::Text(text) => text.area,
            Self::Shape(shape, _) => shape.area,
        }
    }

    fn describe(&self) -> String {
        match self {
            Self::Text(text) => format!(
                "{:?} {}",
                one_line(&text.text, MAX_QUOTED_CHARS),
                text.color
            ),
            Self::Shape(shape, layout) => format!("{} {}", name_of(shape, layout), shape.fill),
        }
    }
}

impl Change {
    fn at(area: Rect, words: String) -> Self {
        Self {
            areas: (area, area),
            words,
        }
    }
}
