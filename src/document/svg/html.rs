//! Mermaid, draw.io and other tools write a diagram's labels as HTML, which resvg leaves out. This
//! puts their words back as SVG text.

use resvg::usvg::roxmltree::{Document, Node};

use super::label::Label;

const XHTML: &str = "http://www.w3.org/1999/xhtml";

pub(super) fn as_plain_svg(document: &Document) -> String {
    let source = document.input_text();
    let mut plain = String::new();
    let mut copied = 0;
    for node in document.descendants() {
        // One may be inside another, or come from an entity.
        if node.range().start >= copied
            && let Some(replacement) = replacement_for(node)
        {
            plain.push_str(&source[copied..node.range().start]);
            plain.push_str(&replacement);
            copied = node.range().end;
        }
    }
    plain + &source[copied..]
}

fn replacement_for(node: Node) -> Option<String> {
    if !node.has_tag_name("foreignObject") {
        // It asks whether HTML can be shown, and if not, the file adds a warning.
        let features = node.attribute("requiredFeatures")?;
        let is_probe = features.ends_with("#Extensibility") && !node.has_children();
        return is_probe.then(|| "<g/>".into());
    }
    let label = Label::of(node);
    let is_in_switch = node.parent().is_some_and(|it| it.has_tag_name("switch"));
    let has_html = node
        .children()
        .any(|it| it.tag_name().namespace() == Some(XHTML));
    match node.next_sibling_element().filter(|_| is_in_switch) {
        Some(stand_in) if !has_html || says_all_of(&label, stand_in) => None,
        _ => Some(label.to_svg()),
    }
}

/// A file's own stand-in is drawn best, but its text is often cut short.
fn says_all_of(label: &Label, stand_in: Node) -> bool {
    let texts = stand_in.descendants().filter(Node::is_text);
    let said: String = texts.filter_map(|it| it.text()).collect();
    let without_spaces = |text: &str| String::from_iter(text.split_whitespace());
    stand_in.has_tag_name("image") || without_spaces(&said) == without_spaces(label.words())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts_in(body: &str) -> Vec<String> {
        let source = format!("<svg xmlns='http://www.w3.org/2000/svg'>{body}</svg>");
        let plain = as_plain_svg(&Document::parse(&source).unwrap());
        let document = Document::parse(&plain).unwrap();
        let texts = document.descendants().filter(|it| it.has_tag_name("text"));
        texts.map(|it| it.text().unwrap().to_owned()).collect()
    }

    #[test]
    fn labels_become_text_and_stay_text() {
        let label = "<foreignObject width='90' height='60'><div style='color:\"&lt;'><b>a &lt;g&gt;</b> \
                     &amp; b<br/>one two three four</div></foreignObject>";
        assert_eq!(texts_in(label), ["a <g> & b", "one two", "three four"]);
    }

    #[test]
    fn a_stand_in_gives_way_only_if_it_is_cut_short() {
        let with = |stand_in| {
            let label =
                format!("<foreignObject><div xmlns='{XHTML}'>a<br/>b</div></foreignObject>");
            texts_in(&format!("<switch>{label}<text>{stand_in}</text></switch>"))
        };
        assert_eq!(with("a b"), ["a b"]);
        assert_eq!(with("a..."), ["a", "b", "a..."]);
    }
}
