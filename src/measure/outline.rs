//! A layout as compact text, nested by what holds what.

use std::fmt;

use super::{Icon, Kind, Layout, Shape, Text};
use crate::{
    picture::Rect,
    text::{count, one_line},
};

const LEGEND: &str = "Boxes are x,y,width,height in the picture's pixels; indentation is \
    containment. Boxes and fills are measured. ~ marks an estimate; so are the colours of thin \
    text. A text's box is around its ink.";
const MAX_TEXT_CHARS: usize = 100;
/// For the line that says what was left out.
const RESERVED_CHARS: usize = 200;

struct Entry {
    area: Rect,
    line: String,
    is_container: bool,
    children: Vec<usize>,
    depth: usize,
    /// What is left out first has the least.
    worth: u64,
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { area, fill, .. } = self;
        match self.kind {
            Kind::Box => write!(f, "box {area} {fill}")?,
            Kind::Rule => write!(f, "rule {area} {fill}")?,
            Kind::Gradient => write!(f, "gradient {area} ~{fill}")?,
            Kind::Picture => write!(f, "picture {area} ~{fill}")?,
        }
        if let Some(border) = self.border {
            write!(f, " border {} {border}", self.border_width)?;
        }
        if self.radius > 0 {
            write!(f, " radius ~{}", self.radius)?;
        }
        Ok(())
    }
}

pub fn render(layout: &Layout, max_chars: usize) -> String {
    let colours: Vec<String> = layout
        .palette
        .iter()
        .map(|it| format!("{} {:.0}%", it.color, (it.share * 100.0).max(1.0)))
        .collect();
    let mut lines = vec![
        LEGEND.to_owned(),
        format!("Main colours: {}", colours.join(", ")),
    ];
    let entries = nested(layout);
    let room = max_chars.saturating_sub(lines.concat().len() + RESERVED_CHARS);
    let is_kept = choose(&entries, room);

    let mut pending = entries[0].children.clone();
    pending.reverse();
    while let Some(index) = pending.pop() {
        let entry = &entries[index];
        if is_kept[index] {
            lines.push(format!("{}{}", " ".repeat(entry.depth - 1), entry.line));
        }
        pending.extend(entry.children.iter().rev());
    }
    let left_out = entries
        .iter()
        .zip(is_kept)
        .skip(1)
        .filter(|(_, is_kept)| !is_kept);
    lines.extend(what_is_left_out(
        left_out.map(|(entry, _)| entry.area).collect(),
    ));
    lines.join("\n")
}

/// The first is the root. Each entry's children are in reading order.
fn nested(layout: &Layout) -> Vec<Entry> {
    let mut entries = vec![Entry::new(layout.area, String::new(), true, u64::MAX)];
    let shapes = layout.shapes.iter().map(Entry::of_shape);
    let texts = layout.texts.iter().map(|text| Entry::of_text(text, layout));
    for mut entry in shapes
        .chain(texts)
        .chain(layout.icons.iter().map(Entry::of_icon))
    {
        // Shapes come from large to small, so the last that holds it is the closest.
        let containers = &entries[..entries.len().min(layout.shapes.len() + 1)];
        let parent = containers
            .iter()
            .rposition(|it| it.is_container && it.area.padded(1, 1).holds(entry.area));
        let parent = parent.unwrap_or(0);
        entry.depth = entries[parent].depth + 1;
        let index = entries.len();
        entries[parent].children.push(index);
        entries.push(entry);
    }
    let areas: Vec<Rect> = entries.iter().map(|entry| entry.area).collect();
    for entry in &mut entries {
        sort_for_reading(&mut entry.children, &areas);
    }
    entries
}

/// By rows, in which the tops need not be level.
fn sort_for_reading(indices: &mut [usize], areas: &[Rect]) {
    indices.sort_by_key(|&index| areas[index].y);
    let mut rest = indices;
    while let Some(&first) = rest.first() {
        let limit = areas[first].y + areas[first].height.min(32) / 2;
        let (row, later) =
            rest.split_at_mut(rest.partition_point(|&index| areas[index].y <= limit));
        row.sort_by_key(|&index| areas[index].x);
        rest = later;
    }
}

/// Everything, if it fits. Else the large structure, and then all details from the top down, so
/// that one crop gets the rest.
fn choose(entries: &[Entry], mut room: usize) -> Vec<bool> {
    let mut by_worth: Vec<usize> = (1..entries.len()).collect();
    by_worth.sort_by_key(|&index| std::cmp::Reverse(entries[index].worth));
    let mut from_top = by_worth.clone();
    from_top.sort_by_key(|&index| (entries[index].area.y, entries[index].depth));

    let mut is_kept = vec![false; entries.len()];
    for (order, floor) in [(by_worth, room * 3 / 4), (from_top, 0)] {
        for index in order {
            let cost = entries[index].line.chars().count() + entries[index].depth;
            if !is_kept[index] {
                if room < floor + cost {
                    break;
                }
                room -= cost;
                is_kept[index] = true;
            }
        }
    }
    is_kept
}

fn what_is_left_out(areas: Vec<Rect>) -> Option<String> {
    let around = areas.iter().copied().reduce(Rect::union)?;
    let items = count(areas.len(), "item");
    Some(format!(
        "Left out for length: {items}. To see them, measure again with the crop {around}, or a \
         part of it."
    ))
}

impl Entry {
    fn new(area: Rect, line: String, is_container: bool, worth: u64) -> Self {
        Self {
            area,
            line,
            is_container,
            children: Vec::new(),
            depth: 0,
            worth,
        }
    }

    fn of_shape(shape: &Shape) -> Self {
        Self::new(
            shape.area,
            shape.to_string(),
            shape.kind != Kind::Rule,
            shape.area.size(),
        )
    }

    fn of_text(text: &Text, layout: &Layout) -> Self {
        let Text {
            area,
            color,
            font_size,
            background,
            ..
        } = text;
        let words = one_line(&text.text, MAX_TEXT_CHARS);
        let mut line = format!("{words:?} {area} {color} ~{font_size}px");
        if layout
            .box_around(*area)
            .is_none_or(|shape| shape.fill != *background)
        {
            line += &format!(" on {background}");
        }
        Self::new(*area, line, false, u64::from(font_size * font_size))
    }

    fn of_icon(Icon { area, color }: &Icon) -> Self {
        Self::new(*area, format!("icon {area} {color}"), false, 0)
    }
}
