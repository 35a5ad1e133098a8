//! Mermaid and other tools write a diagram's labels as HTML, which resvg leaves out. This puts
//! their words back as SVG text, in the middle of the same box.

use std::borrow::Cow;

use resvg::usvg::roxmltree::{Document, Node, ParsingOptions};

const MAX_FONT_PX: f32 = 14.0;
/// In ems.
const LINE_HEIGHT: f32 = 1.4;
const LETTER_WIDTH: f32 = 0.5;

pub(super) fn as_plain_svg(source: &str) -> Cow<'_, str> {
    let options = ParsingOptions {
        allow_dtd: true,
        ..ParsingOptions::default()
    };
    let parsed = source
        .contains("<foreignObject")
        .then(|| Document::parse_with_options(source, options));
    let Some(Ok(document)) = parsed else {
        return source.into();
    };
    let mut plain = String::new();
    let mut copied = 0;
    for node in document.descendants().filter(is_label) {
        // One may be inside another, or come from an entity.
        if node.range().start >= copied {
            plain.push_str(&source[copied..node.range().start]);
            plain.push_str(&as_text(node));
            copied = node.range().end;
        }
    }
    (plain + &source[copied..]).into()
}

/// Inside a `switch`, the file has its own stand-in.
fn is_label(node: &Node) -> bool {
    let has_stand_in = node.parent().is_some_and(|it| it.has_tag_name("switch"))
        && node.next_sibling_element().is_some();
    node.has_tag_name("foreignObject") && !has_stand_in
}

fn as_text(label: Node) -> String {
    let [x, y, width, height] =
        ["x", "y", "width", "height"].map(|name| pixels_in(label, name).unwrap_or(0.0));
    let letters_in_a_line = match (width / (MAX_FONT_PX * LETTER_WIDTH)) as usize {
        _ if height < MAX_FONT_PX * LINE_HEIGHT * 2.0 => usize::MAX,
        letters => letters.max(1),
    };
    let lines = wrapped(&words_of(label), letters_in_a_line);
    let step = MAX_FONT_PX * LINE_HEIGHT;
    let top = y + (height - step * lines.len() as f32) / 2.0;
    let mut text = format!(
        "<g transform=\"{}\">",
        escaped(label.attribute("transform").unwrap_or(""))
    );
    for (index, line) in lines.iter().enumerate() {
        // The HTML's colour is not known, so an outline keeps it legible on any background.
        text += &format!(
            "<text x=\"{}\" y=\"{}\" style=\"font:{MAX_FONT_PX}px sans-serif;\
             text-anchor:middle;fill:#000;\
             stroke:#fff;stroke-width:2px;paint-order:stroke\">{}</text>",
            x + width / 2.0,
            top + step * index as f32 + MAX_FONT_PX,
            escaped(line)
        );
    }
    text + "</g>"
}

fn pixels_in(node: Node, attribute: &str) -> Option<f32> {
    let value = node.attribute(attribute)?;
    value.trim_end_matches("px").parse().ok()
}

/// With a line break for each block.
fn words_of(label: Node) -> String {
    let mut words = String::new();
    for node in label.descendants() {
        let is_code = node
            .parent()
            .is_some_and(|it| matches!(it.tag_name().name(), "style" | "script"));
        match node.tag_name().name() {
            "br" | "p" | "div" | "li" | "tr" => words.push('\n'),
            _ if node.is_text() && !is_code => {
                words += &node.text().unwrap_or("").replace('\n', " ")
            }
            _ => {}
        }
    }
    words
}

fn wrapped(text: &str, letters: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for paragraph in text.lines() {
        let mut room = None;
        for word in paragraph.split_whitespace() {
            let length = word.chars().count();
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
    use super::*;

    fn texts_in(body: &str) -> Vec<String> {
        let source = format!("<svg xmlns='http://www.w3.org/2000/svg'>{body}</svg>");
        let plain = as_plain_svg(&source);
        let document = Document::parse(&plain).unwrap();
        let texts = document.descendants().filter(|it| it.has_tag_name("text"));
        texts.map(|it| it.text().unwrap().to_owned()).collect()
    }

    #[test]
    fn labels_become_text_and_stay_text() {
        let label = "<foreignObject width='90' height='60'><div><b>a &lt;g&gt;</b> &amp; b<br/>\
                     one two three four</div></foreignObject>";
        assert_eq!(texts_in(label), ["a <g> & b", "one two", "three four"]);
        assert_eq!(
            texts_in(&format!("<switch>{label}<text>own</text></switch>")),
            ["own"]
        );
    }
}
