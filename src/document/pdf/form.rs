//! What has been filled into a form. Its drawing may be missing, stale, or only a tick.

use std::iter::successors;

use hayro::{
    hayro_syntax::object::Dict,
    kurbo::{Affine, Rect},
};

use super::{
    strings::text_in,
    words::{Drawn, Ink},
};
use crate::document::outline::Word;

const PASSWORD: u32 = 1 << 13;
const PUSH_BUTTON: u32 = 1 << 16;
const DROP_DOWN: u32 = 1 << 17;
/// A damaged file may make a field its own parent.
const MAX_ANCESTORS: usize = 16;

pub(super) struct Field {
    name: String,
    /// In the page's pixels.
    area: Rect,
    value: Value,
}

enum Value {
    Text(String),
    /// From a list that also draws the other options.
    Chosen(String),
    Box {
        is_ticked: bool,
    },
}

impl Field {
    /// `None` if it has no value, or a secret one.
    pub fn of(widget: &Dict, to_pixels: Affine) -> Option<Self> {
        let lineage = successors(Some(widget.clone()), |it| it.get::<Dict>("Parent"));
        let lineage: Vec<Dict> = lineage.take(MAX_ANCESTORS).collect();
        let inherited = |key| lineage.iter().find_map(|it| text_in(it, key));
        let flags = lineage.iter().find_map(|it| it.get::<u32>("Ff"));
        let has_flag = |flag| flags.unwrap_or(0) & flag != 0;
        let value = match inherited("FT").as_deref() {
            _ if has_flag(PASSWORD | PUSH_BUTTON) => return None,
            Some("Btn") => {
                // A group of radio buttons shares its value, so each one's own state comes first.
                let state = text_in(widget, "AS").or_else(|| inherited("V"));
                let is_ticked = state.is_some_and(|it| it != "Off");
                Value::Box { is_ticked }
            }
            Some("Ch") if !has_flag(DROP_DOWN) => Value::Chosen(inherited("V")?),
            _ => Value::Text(inherited("V")?),
        };
        let [x0, y0, x1, y1] = widget.get("Rect")?;
        Some(Self {
            name: inherited("T").unwrap_or_default(),
            area: to_pixels.transform_rect_bbox(Rect::new(x0, y0, x1, y1)),
            value,
        })
    }

    /// Puts a box among the words. Gives a remark for what they still do not say.
    pub fn add_to(&self, words: &mut Vec<Drawn>) -> Option<String> {
        let is_inside = |word: &Drawn| self.area.contains(word.area.center());
        let unsaid = match &self.value {
            Value::Text(text) => {
                let inside = words.iter().filter(|it| is_inside(it));
                let drawn: String = inside.map(|it| bare(&it.word.text)).collect();
                (!drawn.contains(&bare(text))).then_some(text.as_str())
            }
            Value::Chosen(option) => Some(option.as_str()),
            Value::Box { is_ticked } => {
                let mark = if *is_ticked { "[x]" } else { "[ ]" };
                // Its own tick is a letter of a symbol font.
                words.retain(|it| !is_inside(it) || it.word.text.chars().count() > 1);
                let has_label = self.put_beside_label(mark, words).is_some();
                (*is_ticked && !has_label).then_some("ticked")
            }
        };
        unsaid.map(|value| format!("field {}: {value}", self.name))
    }

    /// Also in the order of drawing, which decides its column. `None` if its line has no word.
    fn put_beside_label(&self, mark: &str, words: &mut Vec<Drawn>) -> Option<()> {
        let area = self.area;
        let is_level =
            |it: &Drawn| it.direction == 0 && (area.y0..area.y1).contains(&it.area.center().y);
        let gap_to = |it: &Drawn| (it.area.x0 - area.x1).max(area.x0 - it.area.x1);
        let level = words.iter().enumerate().filter(|(_, it)| is_level(it));
        let (place, label) = level.min_by(|(_, a), (_, b)| gap_to(a).total_cmp(&gap_to(b)))?;
        let drawn = Drawn {
            word: Word {
                text: mark.into(),
                left: area.x0 as f32,
                right: area.x1 as f32,
                pitch: None,
                ..label.word
            },
            area,
            ink: Ink::Plain,
            ..*label
        };
        let is_after = label.area.x0 < area.x0;
        words.insert(place + usize::from(is_after), drawn);
        Some(())
    }
}

/// A viewer may space a value out, or format it.
fn bare(text: &str) -> String {
    text.chars().filter(|c| c.is_alphanumeric()).collect()
}
