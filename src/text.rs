//! Keeping other people's text inert and short.

use std::fmt::Write;

use serde::Serialize;

/// Whether a terminal would act on a character, or a reader could not see it.
fn is_unprintable(c: char) -> bool {
    match c {
        '\n' | '\t' => false,
        '\u{200b}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}' => true,
        c => c.is_control(),
    }
}

/// Drops what is unprintable. Keeps line breaks and tabs.
pub fn printable(text: &str) -> String {
    let mut text = text.replace(['\u{2028}', '\u{2029}'], "\n");
    text.retain(|c| !is_unprintable(c));
    text
}

/// One printable line of at most `max_chars`, plus an ellipsis if it was cut.
pub fn one_line(text: &str, max_chars: usize) -> String {
    let line = printable(text).replace(['\n', '\t'], " ");
    let line = line.trim();
    let kept = prefix(line, max_chars);
    if kept.len() < line.len() {
        format!("{kept}…")
    } else {
        kept.to_owned()
    }
}

pub fn prefix(text: &str, max_chars: usize) -> &str {
    match text.char_indices().nth(max_chars) {
        Some((end, _)) => &text[..end],
        None => text,
    }
}

/// JSON that is safe to show: whatever is unprintable is escaped, and so nothing is lost.
pub fn to_json(value: &impl Serialize) -> String {
    let json = serde_json::to_string(value).expect("our own types serialise");
    if json.bytes().all(|byte| byte < 0x7f) {
        return json;
    }
    let mut escaped = String::with_capacity(json.len());
    for c in json.chars() {
        if is_unprintable(c) {
            let _ = write!(escaped, "\\u{:04x}", u32::from(c));
        } else {
            escaped.push(c);
        }
    }
    escaped
}

/// Hebrew, Arabic and their neighbours.
pub fn is_right_to_left(c: char) -> bool {
    matches!(c, '\u{590}'..='\u{8ff}') && !c.is_numeric()
}

pub fn is_kana(c: char) -> bool {
    matches!(c, '\u{3041}'..='\u{30ff}' | '\u{ff66}'..='\u{ff9d}')
}

pub fn is_han(c: char) -> bool {
    let is_rare = matches!(c, '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{323af}');
    is_rare || matches!(c, '\u{3005}' | '\u{3400}'..='\u{9fff}')
}

/// Scripts whose words touch their neighbours.
pub fn is_cjk(c: char) -> bool {
    is_han(c) || is_kana(c) || matches!(c, '\u{ac00}'..='\u{d7af}')
}

/// Whether a whole name matches any of the patterns, in which `*` stands for anything.
pub fn matches_any(patterns: &[String], name: &str) -> bool {
    type StarsOnly = wildmatch::WildMatchPattern<'*', '\0'>;
    patterns
        .iter()
        .any(|pattern| StarsOnly::new(pattern).matches(name))
}

/// The current time in RFC 3339, to the millisecond, so that times sort as text.
pub fn now() -> String {
    format!("{:.3}", jiff::Timestamp::now())
}

/// `1 image`, `2 images`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn json_escapes_what_a_terminal_would_act_on_and_reads_back_the_same() {
        let name = "a\u{9b}31m\u{202e}\u{7f}\u{1b}图.png";
        let json = to_json(&name);
        assert_eq!(json, r#""a\u009b31m\u202e\u007f\u001b图.png""#);
        assert_eq!(serde_json::from_str::<String>(&json).unwrap(), name);
    }
}
