//! Our failures and notes in the report's language. They are made and stored in English, and a
//! provider's own words stay as they are.

use std::sync::LazyLock;

use crate::{config::Language, text::is_cjk};

/// English, Chinese, Japanese. Each `{}` stands for any text, in the same order in all three.
type Entry = [String; 3];

/// The longest first, since one message may hold the words of a shorter one.
static CATALOGUE: LazyLock<Vec<Entry>> = LazyLock::new(|| {
    let mut entries: Vec<Entry> =
        serde_json::from_str(include_str!("messages.json")).expect("the catalogue is tested");
    entries.sort_by_key(|[english, ..]| std::cmp::Reverse(english.len()));
    entries
});

pub(super) fn translate(message: &str, language: Language) -> String {
    if language == Language::English {
        return message.to_owned();
    }
    let mut text = message.to_owned();
    for entry in CATALOGUE.iter() {
        text = replace_all(&text, &entry[0], &entry[language as usize]);
    }
    with_wide_full_stops(&text)
}

fn replace_all(text: &str, template: &str, translation: &str) -> String {
    let mut done = String::new();
    let mut rest = text;
    while let Some((replaced, after)) = replace_first(rest, template, translation) {
        done += &replaced;
        rest = after;
    }
    done + rest
}

/// The text up to the end of the first match, translated, and what follows it.
fn replace_first<'a>(
    text: &'a str,
    template: &str,
    translation: &str,
) -> Option<(String, &'a str)> {
    let mut replaced = String::new();
    let mut rest = text;
    for (words, translated) in template.split("{}").zip(translation.split("{}")) {
        let (before, after) = rest.split_once(words)?;
        replaced.extend([before, translated]);
        rest = after;
    }
    Some((replaced, rest))
}

fn with_wide_full_stops(text: &str) -> String {
    let mut widened = String::new();
    for sentence in text.split_inclusive(". ") {
        match sentence
            .strip_suffix(". ")
            .filter(|it| it.ends_with(is_cjk))
        {
            Some(words) => widened.extend([words, "。"]),
            None => widened += sentence,
        }
    }
    widened.replace("。 ", "。")
}

#[cfg(test)]
mod tests {
    use regex::Regex;
    use walkdir::WalkDir;

    use super::*;

    /// Those of the files whose failures can reach a report.
    fn source_code() -> Vec<String> {
        let reaches = "src/(error|agents/|config/|document/|net/|ocr/|picture/|reading/|vision/|tools/analyze\
                       |library/(mod|schema)|pi/(logins|message|recall))";
        let reaches = Regex::new(reaches).unwrap();
        let exempt = Regex::new("tests|replays|selftest|json$").unwrap();
        let line_break = Regex::new(r"\\\n *").unwrap();
        let files = WalkDir::new("src").into_iter().flatten();
        let paths = files.map(|it| it.path().display().to_string().replace('\\', "/"));
        paths
            .filter(|path| reaches.is_match(path) && !exempt.is_match(path))
            .filter_map(|path| std::fs::read_to_string(path).ok())
            .map(|code| {
                code.split("#[cfg(test)]\nmod tests {")
                    .next()
                    .unwrap()
                    .to_owned()
            })
            .map(|code| line_break.replace_all(&code, "").into_owned())
            .collect()
    }

    #[test]
    fn every_message_in_the_source_has_a_translation() {
        let literal = r#""((?:[^"\\]|\\.)*)""#;
        let start = r"(?:because\(|with_fix\(|let (?:cause|fix) =|#\[error\(|write!\(\s*f,)";
        let open = r"\s*(?:cause,\s*)?(?:format!\(\s*)?";
        let second = format!(r#"(?:[^";]*?,\s*(?:format!\()?{literal})?"#);
        let message = Regex::new(&format!("{start}{open}{literal}{second}")).unwrap();
        let placeholder = Regex::new(r"\{[^}]*\}").unwrap();
        let mut checked = 0;
        for code in source_code() {
            for found in message.captures_iter(&code) {
                for text in found.iter().skip(1).flatten() {
                    let english = placeholder
                        .replace_all(text.as_str(), "7")
                        .replace("\\\"", "\"");
                    if english.split(' ').filter(|word| word.len() > 2).count() > 1 {
                        assert_ne!(translate(&english, Language::Chinese), english);
                        checked += 1;
                    }
                }
            }
        }
        assert!(checked > 80, "{checked}");
    }

    #[test]
    fn every_translation_is_of_a_message_in_the_source_and_keeps_its_values() {
        let code = source_code().concat().replace("\\\"", "\"");
        for entry in CATALOGUE.iter() {
            let places = entry.each_ref().map(|text| text.matches("{}").count());
            assert_eq!(places, [places[0]; 3], "{entry:?}");
            assert!(
                entry[0]
                    .split("{}")
                    .all(|words| code.contains(words.trim())),
                "{entry:?}"
            );
        }
    }

    #[test]
    fn the_providers_words_stay() {
        let message = "The provider answered HTTP 400: Bad model. Try again, or raise timeout.";
        assert_eq!(
            translate(message, Language::Chinese),
            "服务商返回了 HTTP 400: Bad model. 请重试，或调大 timeout。"
        );
    }
}
