//! Keeping other people's text inert and short.

use std::{io, path::Path};

/// Drops what a terminal would act on or a reader could not see. Keeps newlines and tabs.
pub fn printable(text: &str) -> String {
    let hidden = |c| matches!(c, '\u{200b}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}');
    text.chars()
        .map(|c| {
            if matches!(c, '\u{2028}' | '\u{2029}') {
                '\n'
            } else {
                c
            }
        })
        .filter(|&c| matches!(c, '\n' | '\t') || !(c.is_control() || hidden(c)))
        .collect()
}

/// One printable line of at most `max_chars`, plus an ellipsis if it was cut.
pub fn one_line(text: &str, max_chars: usize) -> String {
    let line = printable(text).replace(['\n', '\t'], " ");
    let kept = prefix(line.trim(), max_chars);
    if kept.len() < line.trim().len() {
        format!("{kept}…")
    } else {
        kept.to_owned()
    }
}

pub fn prefix(text: &str, max_chars: usize) -> &str {
    text.char_indices()
        .nth(max_chars)
        .map_or(text, |(end, _)| &text[..end])
}

/// Reads a text file as editors save it: UTF-8, or whatever its byte order mark says.
pub fn read_file(path: &Path) -> io::Result<String> {
    Ok(encoding_rs::UTF_8
        .decode(&std::fs::read(path)?)
        .0
        .into_owned())
}

pub fn is_kana(c: char) -> bool {
    matches!(c, '\u{3041}'..='\u{30ff}' | '\u{ff66}'..='\u{ff9d}')
}

pub fn is_han(c: char) -> bool {
    matches!(c, '\u{3005}' | '\u{3400}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{323af}')
}

/// Scripts whose words touch their neighbours.
pub fn is_cjk(c: char) -> bool {
    is_han(c) || is_kana(c) || matches!(c, '\u{ac00}'..='\u{d7af}')
}

/// Matches a whole name against a pattern in which `*` stands for anything.
pub fn matches_pattern(pattern: &str, name: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else {
        return pattern == name;
    };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inner = name
        .strip_prefix(start)
        .and_then(|name| name.strip_suffix(end));
    inner
        .and_then(|inner| {
            middle
                .split('*')
                .try_fold(inner, |left, part| Some(left.split_once(part)?.1))
        })
        .is_some()
}

/// The current time in RFC 3339, to the millisecond, so that times sort as text.
pub fn now() -> String {
    format!("{:.3}", jiff::Timestamp::now())
}

/// `1 image`, `2 images`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
