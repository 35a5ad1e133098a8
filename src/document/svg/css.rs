//! Rewrites the CSS that resvg does not know, and would paint black.

use std::collections::HashMap;

use color::{Rgba8, Srgb};
use resvg::usvg::roxmltree::{Document, Node};

/// One may be defined by another.
const MAX_DEPTH: u32 = 16;
const MAX_VALUE_BYTES: usize = 2000;
const QUOTE: &str = "&quot;";
/// `oklab` and `oklch` come before the names that they end in.
const COLOUR_FUNCTIONS: [&str; 6] = ["color(", "oklab(", "oklch(", "lab(", "lch(", "rgb("];

type Definitions<'a> = HashMap<&'a str, &'a str>;

/// The document's source, as in its light theme. The words that it shows stay as they are.
pub(super) fn resolved(document: &Document) -> String {
    let source = document.input_text();
    let definitions = definitions_in(source);
    let is_shown =
        |it: &Node| it.is_text() && !it.parent().is_some_and(|it| it.has_tag_name("style"));
    let mut plain = String::new();
    let mut copied = 0;
    for words in document.descendants().filter(is_shown).map(|it| it.range()) {
        // Those of an entity lie earlier in the file.
        if words.start >= copied {
            plain += &simplified(&source[copied..words.start], &definitions);
            copied = words.end;
            plain += &source[words];
        }
    }
    plain + &simplified(&source[copied..], &definitions)
}

/// Those that are computed from others.
pub(super) fn has_unknown_colours(source: &str) -> bool {
    let functions = [
        "color-mix(",
        "color(from ",
        "rgb(from ",
        "hsl(from ",
        "lch(from ",
    ];
    functions.iter().any(|it| source.contains(it))
}

fn simplified(markup: &str, definitions: &Definitions) -> String {
    let markup = substituted(markup, definitions, MAX_DEPTH);
    let mut markup = expanded(&markup, "light-dark(", |it| Some(split_first(it).0.into()));
    for function in COLOUR_FUNCTIONS {
        markup = expanded(&markup, function, |it| in_hex(&format!("{function}{it})")));
    }
    markup
}

fn in_hex(colour: &str) -> Option<String> {
    let colour = color::parse_color(colour).ok()?.to_alpha_color::<Srgb>();
    let Rgba8 { r, g, b, a } = colour.to_rgba8();
    Some(format!("#{}", hex::encode([r, g, b, a])))
}

/// Each variable's first, which is the light theme's.
fn definitions_in(source: &str) -> Definitions<'_> {
    let mut definitions = Definitions::new();
    for (at, _) in source.match_indices("--") {
        let rest = crate::text::prefix(&source[at..], MAX_VALUE_BYTES);
        let name_end = rest.find(|c: char| !c.is_alphanumeric() && !matches!(c, '-' | '_'));
        let (name, after) = rest.split_at(name_end.unwrap_or(rest.len()));
        if let Some(value) = after.trim_start().strip_prefix(':') {
            definitions.entry(name).or_insert(value_at_start(value));
        }
    }
    definitions
}

/// Up to the end of its declaration, or of the attribute that holds it.
fn value_at_start(text: &str) -> &str {
    let mut end = 0;
    while let Some(at) = text[end..].find([';', '}', '"', '\'', '<', '&']) {
        end += at;
        if !text[end..].starts_with(QUOTE) {
            return text[..end].trim();
        }
        end += QUOTE.len();
    }
    text.trim()
}

fn substituted(text: &str, definitions: &Definitions, depth: u32) -> String {
    expanded(text, "var(", |arguments| {
        let (name, fallback) = split_first(arguments);
        let value = definitions.get(name).copied().unwrap_or(fallback);
        (depth > 0 && !value.is_empty()).then(|| substituted(value, definitions, depth - 1))
    })
}

/// Replaces each call of a function. `value_of` gets what is between its brackets.
fn expanded(mut text: &str, opening: &str, value_of: impl Fn(&str) -> Option<String>) -> String {
    let mut done = String::new();
    while let Some((before, rest)) = text.split_once(opening) {
        done += before;
        let end = find_outside_brackets(rest, b')');
        let replacement = end.and_then(|end| Some((value_of(&rest[..end])?, end + 1)));
        let (value, length) = replacement.unwrap_or((opening.into(), 0));
        done += &value;
        text = &rest[length..];
    }
    done + text
}

/// The first argument, and the rest.
fn split_first(arguments: &str) -> (&str, &str) {
    match find_outside_brackets(arguments, b',') {
        Some(comma) => (arguments[..comma].trim(), arguments[comma + 1..].trim()),
        None => (arguments.trim(), ""),
    }
}

fn find_outside_brackets(text: &str, wanted: u8) -> Option<usize> {
    let mut open = 0;
    text.bytes().take(MAX_VALUE_BYTES).position(|byte| {
        let is_found = open == 0 && byte == wanted;
        open += i32::from(byte == b'(') - i32::from(byte == b')');
        is_found
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What a style sheet becomes. The same characters beside it, as words, must stay.
    fn resolved(css: &str) -> String {
        let source = format!("<svg><text>{css}</text><style>{css}</style></svg>");
        let plain = super::resolved(&Document::parse(&source).unwrap());
        let (before, style) = plain.split_once("<style>").unwrap();
        assert!(source.starts_with(before));
        style.strip_suffix("</style></svg>").unwrap().into()
    }

    #[test]
    fn a_variable_takes_its_first_definition_or_its_fallback() {
        let style = "a{--fg: var(--ink);--ink:#fff} b{--fg:red;--loop:var(--loop)}";
        let source = format!("var(--fg) var(--no, hsl(1,2,3)) var(--loop) var(x) {style}");
        assert!(resolved(&source).starts_with("#fff hsl(1,2,3) var(--loop) var(x) "));
    }

    #[test]
    fn a_theme_may_pass_a_value_down_many_variables() {
        let chain = (0..6).map(|it| format!("--v{it}:var(--theme,var(--v{}));", it + 1));
        let last = "--v6:&quot;Noto Sans&quot;, serif";
        let source = format!("var(--v0) {}{last}", String::from_iter(chain));
        assert!(resolved(&source).starts_with("&quot;Noto Sans&quot;, serif --v0"));
    }

    #[test]
    fn colours_are_the_light_themes_and_in_srgb() {
        for (css, expected) in [
            (
                "light-dark(rgb(1, 2, 3), var(--dark, #121212))",
                "#010203ff",
            ),
            ("light-dark(var(--a, red),tan)", "red"),
            ("color(display-p3 0.3047 0.5035 0.9338)", "#3b82f6ff"),
            ("oklch(0.6231 0.188 259.81)", "#3b82f6ff"),
            ("rgb(59 130 246 / 20%)", "#3b82f633"),
        ] {
            assert_eq!(resolved(css), expected);
        }
    }

    #[test]
    fn text_with_nothing_defined_stays_as_it_is() {
        let mut random = fastrand::Rng::with_seed(1);
        let pieces = ["var(", "--", "é", ")", "(", ";", "lab("];
        for _ in 0..5000 {
            let text: String = (0..9).map(|_| random.choice(pieces).unwrap()).collect();
            assert_eq!(resolved(&text), text);
        }
    }
}
