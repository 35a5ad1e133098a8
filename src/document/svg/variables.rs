//! resvg knows no CSS variables, and would paint black wherever one is used.

use std::borrow::Cow;

/// One may be defined by another.
const MAX_DEPTH: u32 = 4;
const MAX_VALUE_BYTES: usize = 200;

/// Each `var()` takes its first definition, which is the light theme's, or else its fallback.
pub(super) fn resolved(source: &str) -> Cow<'_, str> {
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

fn substituted(mut text: &str, definitions: &Definitions, depth: u32) -> String {
    let mut done = String::new();
    while depth > 0
        && let Some((before, rest)) = text.split_once("var(")
        && let Some(end) = closing_bracket(rest)
    {
        let (name, fallback) = rest[..end].split_once(',').unwrap_or((&rest[..end], ""));
        done += before;
        match definitions
            .get(name.trim())
            .copied()
            .unwrap_or(fallback.trim())
        {
            "" => done.extend(["var(", &rest[..=end]]),
            value => done += &substituted(value, definitions, depth - 1),
        }
        text = &rest[end + 1..];
    }
    done + text
}

fn closing_bracket(text: &str) -> Option<usize> {
    let mut open = 1;
    text.bytes().take(MAX_VALUE_BYTES).position(|byte| {
        open += i32::from(byte == b'(') - i32::from(byte == b')');
        open == 0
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
    fn text_with_nothing_defined_stays_as_it_is() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let pieces = (0..9).map(|_| random.choice(["var(", "--", "é", ")", "(", ";"]).unwrap());
            let text: String = pieces.collect();
            assert_eq!(resolved(&text), text);
        }
    }
}
