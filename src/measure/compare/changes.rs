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
        (looks_the_same(pair, difference.is_lossy()) && distance(pair) == 0).then_some(0)
    });
    let moved = take_pairs(&mut old, &mut new, |pair| {
        looks_the_same(pair, difference.is_lossy()).then(|| distance(pair))
    });
    let mut altered = take_pairs(&mut old, &mut new, |pair| {
        is_in_place(pair, offset(pair)).then(|| distance(pair))
    });
    // What holds an inserted row has grown by it, which is no change of its own.
    altered.retain(|&(old, new)| !has_only_grown(old, new, shift_at));
    // What lies between things that moved together has not been told of.
    let mut told: Vec<(Rect, Rect)> = moved
        .iter()
        .map(|(old, new)| (new.area(), old.area()))
        .collect();
    let moves = of_moves(moved, offset);
    changes.extend(altered.into_iter().filter_map(of_alteration));
    for (things, verb) in [(old, "removed"), (new, "added")] {
        changes.extend(
            outermost(&things)
                .map(|it| Change::at(it.area(), format!("{verb} {}", it.describe_whole()))),
        );
    }
    told.extend(changes.iter().map(|change| change.areas));
    changes.extend(moves);
    for region in level {
        let is_told = |(to, from): &(Rect, Rect)| {
            to.padded(4, 4).overlaps(region.after) || from.padded(4, 4).overlaps(region.before)
        };
        if !told.iter().any(is_told) {
            changes.push(of_pixels(region, difference, after));
        }
    }
    changes.sort_by_key(|change| (change.areas.0.y, change.areas.0.x));
    changes
        .into_iter()
        .map(|change| format!("{}: {}", change.areas.0, change.words))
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
        (Thing::Text(_), Thing::Text(_)) | (Thing::Icon(_), Thing::Icon(_)) => true,
        (Thing::Shape(..), Thing::Shape(..)) => {
            from.size().max(to.size()) <= 4 * from.size().min(to.size())
        }
        _ => false,
    };
    is_alike && is_level && (-i64::from(to.width)..i64::from(from.width)).contains(&across)
}

fn of_gap(gap: &Region, before: &Layout, after: &Layout) -> Change {
    let growth = i64::from(gap.after.height) - i64::from(gap.before.height);
    let quotes = [quote(before, gap.before), quote(after, gap.after)];
    let [old, new] = quotes.each_ref().map(Option::as_deref);
    let what = match (gap.before.is_empty(), gap.after.is_empty()) {
        _ if gap.is_blank => format!(
            "empty space {}",
            if growth > 0 { "added" } else { "removed" }
        ),
        (true, _) => format!("inserted {}", new.unwrap_or("rows")),
        (_, true) => format!("removed {}", old.unwrap_or("rows")),
        _ => format!(
            "{} → {}",
            old.unwrap_or("rows"),
            new.unwrap_or("other rows")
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
            format!("{:?}", new.text)
        }
        (Thing::Shape(old, _), Thing::Shape(new, layout)) => {
            let border = |shape: &Shape| {
                shape
                    .border
                    .map_or("none".into(), |it| format!("{} {it}", shape.border_width))
            };
            compare("fill", old.fill.to_string(), new.fill.to_string());
            compare("border", border(old), border(new));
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
            areas: (area, area),
            words,
        }
    }
}
