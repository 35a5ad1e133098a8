//! Says what each differing region held, and what it holds now.

use super::{
    Difference, Region,
    thing::{
        MAX_NAME_CHARS, Pair, Thing, has_same_letters, looks_the_same, name_of, outermost, quote,
        things_in,
    },
};
use crate::{
    measure::{Colour, Layout, Shape},
    picture::Rect,
    text::{count, one_line},
};

struct Change {
    place: Place,
    words: String,
}

/// Where something is in each picture.
#[derive(Clone, Copy)]
struct Place {
    before: Rect,
    after: Rect,
}

/// In pixels.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Offset {
    right: i64,
    down: i64,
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
        if is_blank || (after.is_empty() && before.bottom() == difference.before.area.bottom()) {
            regions.remove(last);
        }
    }
    regions
}

/// From the top down.
pub(super) fn list(
    difference: &Difference,
    regions: Vec<Region>,
    before: &Layout,
    after: &Layout,
) -> Vec<String> {
    let (gaps, level): (Vec<Region>, Vec<Region>) = regions.into_iter().partition(Region::is_gap);
    let mut changes: Vec<Change> = gaps.iter().map(|gap| of_gap(gap, before, after)).collect();

    let mut old = things_in(before, level.iter().map(|region| region.before).collect());
    let mut new = things_in(after, level.iter().map(|region| region.after).collect());
    let is_lossy = difference.is_lossy();
    let distance = |pair: Pair| Offset::of(pair, &gaps).distance();

    take_pairs(&mut old, &mut new, |pair| {
        (looks_the_same(pair, is_lossy) && distance(pair) == 0).then_some(0)
    });
    let moved = take_pairs(&mut old, &mut new, |pair| {
        looks_the_same(pair, is_lossy).then(|| distance(pair))
    });
    let mut altered = take_pairs(&mut old, &mut new, |pair| {
        is_in_place(pair, &gaps).then(|| distance(pair))
    });
    // What holds an inserted row has grown by it, which is no change of its own.
    altered.retain(|&pair| !has_only_grown(pair, &gaps));
    changes.extend(altered.into_iter().filter_map(of_alteration));
    for (things, verb) in [(old, "removed"), (new, "added")] {
        for thing in outermost(&things) {
            let words = format!("{verb} {}", thing.describe_whole());
            changes.push(Change::at(thing.area(), words));
        }
    }
    // Not the bounds of a whole move: what lies between its things may have changed too.
    let mut told: Vec<Place> = moved.iter().copied().map(Place::of).collect();
    told.extend(changes.iter().map(|change| change.place));
    changes.extend(of_moves(moved, &gaps));
    for region in level {
        if !told.iter().any(|place| place.is_near(region)) {
            changes.push(of_pixels(region, difference, after));
        }
    }
    changes.sort_by_key(|change| (change.place.after.y, change.place.after.x));
    changes
        .into_iter()
        .map(|change| format!("{}: {}", change.place.after, change.words))
        .collect()
}

/// How far down the gaps above it have pushed this row of the first picture.
fn shift_at(y: u32, gaps: &[Region]) -> i64 {
    let above = gaps.iter().filter(|gap| gap.before.bottom() <= y);
    above.map(Region::growth).sum()
}

/// Removes each of `old` that has a counterpart in `new`, together with the nearest one.
fn take_pairs<'a>(
    old: &mut Vec<Thing<'a>>,
    new: &mut Vec<Thing<'a>>,
    distance: impl Fn(Pair<'a>) -> Option<u64>,
) -> Vec<Pair<'a>> {
    let mut pairs = Vec::new();
    old.retain(|&old| {
        let candidates = new.iter().enumerate().filter_map(|(index, &new)| {
            let distance = distance(Pair { old, new })?;
            Some((distance, index))
        });
        let nearest = candidates.min().map(|(_, index)| new.remove(index));
        pairs.extend(nearest.map(|new| Pair { old, new }));
        nearest.is_none()
    });
    pairs
}

fn has_only_grown(pair: Pair, gaps: &[Region]) -> bool {
    let (Thing::Shape(old, _), Thing::Shape(new, _)) = (pair.old, pair.new) else {
        return false;
    };
    let growth = shift_at(old.area.bottom(), gaps) - shift_at(old.area.y, gaps);
    let look = |it: &Shape| (it.fill, it.border, it.area.x, it.area.width);
    growth != 0
        && look(old) == look(new)
        && i64::from(new.area.height) - i64::from(old.area.height) == growth
}

fn is_in_place(pair: Pair, gaps: &[Region]) -> bool {
    let Offset { right, down } = Offset::of(pair, gaps);
    let from = pair.old.area();
    let to = pair.new.area();
    let is_level = down.unsigned_abs() < u64::from(from.height.min(to.height));
    let is_alike = match (pair.old, pair.new) {
        (Thing::Text(_), Thing::Text(_)) | (Thing::Icon(_), Thing::Icon(_)) => true,
        (Thing::Shape(..), Thing::Shape(..)) => {
            from.size().max(to.size()) <= 4 * from.size().min(to.size())
        }
        _ => false,
    };
    is_alike && is_level && (-i64::from(to.width)..i64::from(from.width)).contains(&right)
}

fn of_gap(gap: &Region, before: &Layout, after: &Layout) -> Change {
    let growth = gap.growth();
    let old = quote(before, gap.before);
    let new = quote(after, gap.after);
    let what = match (gap.before.is_empty(), gap.after.is_empty()) {
        _ if gap.is_blank => format!(
            "empty space {}",
            if growth > 0 { "added" } else { "removed" }
        ),
        (true, _) => format!("inserted {}", new.as_deref().unwrap_or("rows")),
        (_, true) => format!("removed {}", old.as_deref().unwrap_or("rows")),
        _ => format!(
            "{} → {}",
            old.as_deref().unwrap_or("rows"),
            new.as_deref().unwrap_or("other rows")
        ),
    };
    let offset = Offset {
        right: 0,
        down: growth,
    };
    Change::at(
        gap.shown(),
        format!("{what}; all below it moved {}", offset.describe()),
    )
}

/// All that moved by the same amount is one change.
fn of_moves(mut pairs: Vec<Pair>, gaps: &[Region]) -> Vec<Change> {
    let offset = |pair: Pair| Offset::of(pair, gaps);
    pairs.sort_by_key(|&pair| offset(pair));
    let groups = pairs.chunk_by(|&first, &second| offset(first) == offset(second));
    groups
        .map(|group| of_move(group, offset(group[0])))
        .collect()
}

fn of_move(group: &[Pair], offset: Offset) -> Change {
    let things: Vec<Thing> = group.iter().map(|pair| pair.new).collect();
    let others = outermost(&things).count() - 1;
    let with = if others > 0 {
        format!(" and {} with it", count(others, "other thing"))
    } else {
        String::new()
    };
    let places = group.iter().copied().map(Place::of);
    let place = places.reduce(Place::union).expect("a group has a pair");
    let words = format!(
        "{}{with} moved {}, from {}",
        things[0].describe(),
        offset.describe(),
        place.before
    );
    Change { place, words }
}

/// `None` if the two differ by nothing that can be put into words.
fn of_alteration(pair: Pair) -> Option<Change> {
    let mut parts = Vec::new();
    let mut compare = |name: &str, old: String, new: String| {
        parts.extend((old != new).then(|| format!("{name} {old} → {new}")))
    };
    let subject = match (pair.old, pair.new) {
        (Thing::Text(old), Thing::Text(new)) if !has_same_letters(old, new) => {
            return Some(Change {
                place: Place::of(pair),
                words: format!("{} → {}", pair.old.describe(), pair.new.describe()),
            });
        }
        (Thing::Text(old), Thing::Text(new)) => {
            compare("colour", old.color.to_string(), new.color.to_string());
            compare(
                "size",
                format!("~{}px", old.font_size),
                format!("~{}px", new.font_size),
            );
            format!("{:?}", new.text)
        }
        (Thing::Shape(old, _), Thing::Shape(new, layout)) => {
            compare("fill", old.fill.to_string(), new.fill.to_string());
            compare("border", describe_border(old), describe_border(new));
            if old.radius.abs_diff(new.radius) > 1 {
                compare(
                    "radius",
                    format!("~{}", old.radius),
                    format!("~{}", new.radius),
                );
            }
            compare(
                "size",
                format!("{}x{}", old.area.width, old.area.height),
                format!("{}x{}", new.area.width, new.area.height),
            );
            name_of(new, layout)
        }
        (Thing::Icon(old), Thing::Icon(new)) => {
            compare("colour", old.color.to_string(), new.color.to_string());
            "icon".into()
        }
        _ => return None,
    };
    (!parts.is_empty()).then(|| Change {
        place: Place::of(pair),
        words: format!("{subject}: {}", parts.join(", ")),
    })
}

fn describe_border(shape: &Shape) -> String {
    match shape.border {
        Some(colour) => format!("{} {colour}", shape.border_width),
        None => "none".into(),
    }
}

fn of_pixels(region: Region, difference: &Difference, after: &Layout) -> Change {
    let old = &difference.before;
    let new = &difference.after;
    let points = old
        .local(region.before)
        .points()
        .zip(new.local(region.after).points());
    let pairs = points.map(|(from, to)| (Colour(old.pixels[from].0), Colour(new.pixels[to].0)));
    let changed: Vec<_> = pairs
        .filter(|(from, to)| from != to)
        .take(100_000)
        .collect();
    let (from, _) = Colour::commonest(changed.iter().map(|it| (it.0, 1))).unwrap_or_default();
    let became = changed.iter().filter(|it| it.0 == from).map(|it| (it.1, 1));
    let (to, _) = Colour::commonest(became).unwrap_or_default();
    let near = after
        .texts
        .iter()
        .find(|text| text.area.overlaps(region.after));
    let near = near
        .map(|text| format!(", in {:?}", one_line(&text.text, MAX_NAME_CHARS)))
        .unwrap_or_default();
    Change::at(region.after, format!("mostly {from} → {to}{near}"))
}

impl Change {
    fn at(area: Rect, words: String) -> Self {
        Self {
            place: Place {
                before: area,
                after: area,
            },
            words,
        }
    }
}

impl Place {
    fn of(pair: Pair) -> Self {
        Self {
            before: pair.old.area(),
            after: pair.new.area(),
        }
    }

    fn union(self, other: Self) -> Self {
        Self {
            before: self.before.union(other.before),
            after: self.after.union(other.after),
        }
    }

    fn is_near(self, region: Region) -> bool {
        self.after.padded(4, 4).overlaps(region.after)
            || self.before.padded(4, 4).overlaps(region.before)
    }
}

impl Offset {
    /// How far a thing has moved, beyond what the gaps above it explain.
    fn of(pair: Pair, gaps: &[Region]) -> Self {
        let from = pair.old.area();
        let to = pair.new.area();
        Self {
            right: i64::from(to.x) - i64::from(from.x),
            down: i64::from(to.y) - i64::from(from.y) - shift_at(from.y, gaps),
        }
    }

    fn distance(self) -> u64 {
        self.right.unsigned_abs() + self.down.unsigned_abs()
    }

    fn describe(self) -> String {
        let mut steps = Vec::new();
        for (by, more, less) in [(self.right, "right", "left"), (self.down, "down", "up")] {
            if by != 0 {
                let direction = if by > 0 { more } else { less };
                steps.push(format!("{direction} {} px", by.abs()));
            }
        }
        steps.join(" and ")
    }
}
