//! One HTML label as SVG text, in about its place, size and colour.

use resvg::usvg::roxmltree::Node;
use unicode_width::UnicodeWidthStr;

const DEFAULT_FONT_PX: f32 = 14.0;
/// In ems.
const LINE_HEIGHT: f32 = 1.25;
const LETTER_WIDTH: f32 = 0.5;

pub(super) struct Label<'a> {
    /// With a line break for each block.
    words: String,
    font_px: f32,
    colour: &'a str,
    background: Option<&'a str>,
    transform: &'a str,
    place: Place,
    /// Of the node in its file, which makes an id.
    offset: usize,
}

struct Place {
    x: f32,
    y: f32,
    /// How far across and down the text that point is, from 0 to 1.
    across: f32,
    down: f32,
    /// At which lines wrap.
    width: Option<f32>,
}

impl<'a> Label<'a> {
    pub fn of(object: Node<'a, '_>) -> Self {
        let has_words = |it: &Node| it.is_text() && !it.text().unwrap_or("").trim().is_empty();
        let first = object.descendants().find(has_words).unwrap_or(object);
        let around = || first.ancestors().take_while(|it| *it != object);
        let font_px = around().find_map(|it| pixels(style(it, "font-size")?));
        let font_px = font_px.filter(|&it| it >= 1.0).unwrap_or(DEFAULT_FONT_PX);
        let colour = around().find_map(|it| style(it, "color").or(it.attribute("color")));
        let background = around().find_map(|it| style(it, "background-color"));
        let is_paint = |it: &&str| !matches!(*it, "initial" | "transparent" | "inherit" | "none");
        Self {
            words: words_of(object),
            font_px,
            colour: colour.unwrap_or("#000"),
            // A style sheet may give its colour, so it gets a ground on which black is legible.
            background: background
                .filter(is_paint)
                .or(colour.is_none().then_some("#fff")),
            transform: object.attribute("transform").unwrap_or(""),
            place: Place::by_margins(object).unwrap_or_else(|| Place::within(object, font_px)),
            offset: object.range().start,
        }
    }

    pub fn words(&self) -> &str {
        &self.words
    }

    pub fn to_svg(&self) -> String {
        let Self {
            font_px, offset, ..
        } = *self;
        let Place {
            x,
            y,
            across,
            down,
            width,
        } = self.place;
        let letters = width.map_or(usize::MAX, |it| (it / (font_px * LETTER_WIDTH)) as usize);
        let lines = wrapped(&self.words, letters);
        let step = font_px * LINE_HEIGHT;
        let top = y - step * lines.len() as f32 * down;
        let anchor = ["start", "middle", "end"][(across * 2.0) as usize];

        let mut svg = format!("<g transform=\"{}\">", escaped(self.transform));
        let mut style = format!(
            "font:{font_px}px sans-serif;text-anchor:{anchor};stroke:none;fill:{}",
            escaped(self.colour)
        );
        if let Some(background) = self.background {
            svg += &format!(
                "<filter id=\"ground-{offset}\" x=\"-0.02\" y=\"0\" width=\"1.04\" height=\"1\" \
                 color-interpolation-filters=\"sRGB\">\
                 <feFlood flood-color=\"{}\"/><feComposite in=\"SourceGraphic\"/></filter>",
                escaped(background)
            );
            style += &format!(";filter:url(#ground-{offset})");
        }
        for (index, line) in lines.iter().enumerate() {
            let baseline = top + step * index as f32 + font_px;
            let line = escaped(line);
            svg += &format!("<text x=\"{x}\" y=\"{baseline}\" style=\"{style}\">{line}</text>");
        }
        svg + "</g>"
    }
}

impl Place {
    /// In the middle of the object's own box.
    fn within(object: Node, font_px: f32) -> Self {
        let [x, y, width, height] = ["x", "y", "width", "height"]
            .map(|name| object.attribute(name).and_then(pixels).unwrap_or(0.0));
        Self {
            x: x + width / 2.0,
            y: y + height / 2.0,
            across: 0.5,
            down: 0.5,
            width: (height >= font_px * LINE_HEIGHT * 2.0).then_some(width),
        }
    }

    /// draw.io's object is the whole drawing, and margins move a flat box to its place.
    fn by_margins(object: Node) -> Option<Self> {
        let holder = object.first_element_child()?;
        let length = |property| pixels(style(holder, property)?);
        let share = |property| match style(holder, property).unwrap_or("") {
            value if value.ends_with("start") => 0.0,
            value if value.ends_with("end") => 1.0,
            _ => 0.5,
        };
        let width = length("width")?;
        let across = share("justify-content");
        Some(Self {
            x: length("margin-left")? + width * across,
            y: length("padding-top")?,
            across,
            down: share("align-items"),
            width: (width > 1.0).then_some(width),
        })
    }
}

/// From the node's own `style` attribute.
fn style<'a>(node: Node<'a, '_>, property: &str) -> Option<&'a str> {
    let declarations = node.attribute("style")?.rsplit(';');
    let mut pairs = declarations.filter_map(|it| it.split_once(':'));
    let (_, value) = pairs.find(|(name, _)| name.trim() == property)?;
    Some(value.trim_end_matches("!important").trim())
}

fn pixels(value: &str) -> Option<f32> {
    value.trim_end_matches("px").parse().ok()
}

fn words_of(object: Node) -> String {
    let is_block = |it: Node| matches!(it.tag_name().name(), "br" | "p" | "div" | "li" | "tr");
    let mut words = String::new();
    for node in object.descendants() {
        let is_code = node
            .parent()
            .is_some_and(|it| matches!(it.tag_name().name(), "style" | "script"));
        if is_block(node) || node.prev_sibling().is_some_and(is_block) {
            words.push('\n');
        }
        if node.is_text() && !is_code {
            words += &node.text().unwrap_or("").replace('\n', " ");
        }
    }
    words
}

fn wrapped(text: &str, letters: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for paragraph in text.lines() {
        let mut room = None;
        for word in paragraph.split_whitespace() {
            let length = word.width();
            room = room.and_then(|room: usize| room.checked_sub(length + 1));
            match lines.last_mut().filter(|_| room.is_some()) {
                Some(line) => line.extend([" ", word]),
                None => {
                    lines.push(word.into());
                    room = Some(letters.saturating_sub(length));
                }
            }
        }
    }
    lines
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('"', "&quot;")
}

#[cfg(test)]
mod tests {
    use resvg::usvg::roxmltree::Document;

    use super::*;

    #[test]
    fn a_label_that_margins_place_keeps_its_place_size_and_colour() {
        let source = "<foreignObject width='100%'><div style='align-items: unsafe flex-start; \
            justify-content: unsafe center; width: 100px; padding-top: 40px; margin-left: 200px'>\
            <div style='font-size: 0; color: red'><div style='font-size: 20px; color: #fff'>\
            first words wrap</div></div></div></foreignObject>";
        let svg = Label::of(Document::parse(source).unwrap().root_element()).to_svg();
        let drawn = Document::parse(&svg).unwrap();
        let lines = drawn.root_element().children().map(|line| {
            let [x, y] = ["x", "y"].map(|name| line.attribute(name).unwrap());
            [x, y, style(line, "fill").unwrap(), line.text().unwrap()]
        });
        assert_eq!(
            Vec::from_iter(lines),
            [
                ["250", "60", "#fff", "first"],
                ["250", "85", "#fff", "words wrap"]
            ]
        );
    }
}
