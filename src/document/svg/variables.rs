//! resvg knows neither CSS variables nor `light-dark()`, and would paint black for them.

use std::borrow::Cow;

/// One may be defined by another.
const MAX_DEPTH: u32 = 4;
const MAX_VALUE_BYTES: usize = 200;

/// As in the light theme.
pub(super) fn resolved(source: &str) -> String {
    expanded(&without_variables(source), "light-dark(", |light, _| {
        Some(light.into())
    })
}

/// Each takes its first definition, which is the light theme's, or else its fallback.
fn without_variables(source: &str) -> Cow<'_, str> {
    if !source.contains("var(--") {
        return source.into();
    }
    let mut definitions = Definitions::new();
    for (at, _) in source.match_indices("--") {
        let rest = crate::text::prefix(&source[at..], MAX_VALUE_BYTES);
        let name_end = rest.find(|c: char| !c.is_alphanumeric() && !matches!(c, '-' | '_'));
        let (name, after) = rest.split_at(name_end.unwrap_or(rest.len()));
        if let Some(value) = after.trim_start().strip_prefix(':') {
            let value = value
                .split([';', '}', '"', '\'', '<', '&'])
                .next()
                .unwrap_or("");
            definitions.entry(name).or_insert(value.trim());
        }
    }
    substituted(source, &definitions, MAX_DEPTH).into()
}

type Definitions<'a> = std::collections::HashMap<&'a str, &'a str>;

fn substituted(text: &str, definitions: &Definitions, depth: u32) -> String {
    expanded(text, "var(", |name, fallback| {
        let value = definitions.get(name).copied().unwrap_or(fallback);
        (depth > 0 && !value.is_empty()).then(|| substituted(value, definitions, depth - 1))
    })
}

/// Replaces each call of a function. `value_of` gets its first argument, and the rest.
fn expanded(
    mut text: &str,
    opening: &str,
    value_of: impl Fn(&str, &str) -> Option<String>,
) -> String {
    let mut done = String::new();
    while let Some((before, rest)) = text.split_once(opening) {
        done += before;
        let replacement = find_outside_brackets(rest, b')').and_then(|end| {
            let arguments = &rest[..end];
            let comma = find_outside_brackets(arguments, b',').unwrap_or(end);
            let others = arguments.get(comma + 1..).unwrap_or("");
            Some((value_of(arguments[..comma].trim(), others.trim())?, end + 1))
        });
        let (value, length) = replacement.unwrap_or((opening.into(), 0));
        done += &value;
        text = &rest[length..];
    }
    done + text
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
    use super::resolved;

    #[test]
    fn a_variable_takes_its_first_definition_or_its_fallback() {
        let style = "a{--fg: var(--ink);--ink:#fff} b{--fg:red;--loop:var(--loop)}";
        let source = format!("var(--fg) var(--no, rgb(1,2,3)) var(--loop) var(x) {style}");
        assert!(resolved(&source).starts_with("#fff rgb(1,2,3) var(--loop) var(x) "));
    }

    #[test]
    fn a_colour_for_two_themes_is_the_light_one() {
        let source =
            "light-dark(rgb(1, 2, 3), var(--dark, #121212)); light-dark(var(--a, red),tan)";
        assert_eq!(resolved(source), "rgb(1, 2, 3); red");
    }

    #[test]
    fn text_with_nothing_defined_stays_as_it_is() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let pieces = (0..9).map(|_| random.choice(["var(", "--", "é", ")", "(", ";"]).unwrap());
            let text: String = pieces.collect();
            assert_eq!(resolved(&text), text);
        }
    }
}
