//! Takes what Pi adds out of a message: attached files, skills, and notes on images.

use std::path::Path;

use crate::document::{has_document_extension, has_image_extension};

const TAGS: [&str; 2] = ["file", "skill"];

#[derive(Debug, Default, PartialEq)]
pub struct Unwrapped {
    /// The user's own words. A file that Pi could not attach stands in them as `@"name"`.
    pub words: String,
    /// The files behind the images that `pi -p @file` attached, in order.
    pub attached: Vec<String>,
    /// The files that Pi could not attach as images.
    pub omitted: Vec<String>,
}

/// `<file name="…">…</file>`, or the same for a skill.
struct Element<'a> {
    before: &'a str,
    name: &'a str,
    content: &'a str,
    after: &'a str,
}

pub fn unwrap(text: &str) -> Unwrapped {
    let mut unwrapped = Unwrapped::default();
    let mut rest = text;
    while let Some(Element {
        before,
        name,
        content,
        after,
    }) = first_element(rest)
    {
        unwrapped.words.extend([before, "\n"]);
        // Pi starts a text file's content on a new line, and an image's notes on the same.
        let is_text = content.starts_with('\n');
        let path = Path::new(name);
        let is_ours = has_image_extension(path) || has_document_extension(path);
        if content.starts_with("[Image omitted") || (is_text && is_ours) {
            unwrapped.omitted.push(name.to_owned());
            unwrapped.words.push_str(&format!("@\"{name}\" "));
        } else if !is_text {
            unwrapped.attached.push(name.to_owned());
        }
        rest = after.trim_start();
    }
    unwrapped.words.extend(
        rest.split_inclusive('\n')
            .filter(|line| !is_image_note(line)),
    );
    unwrapped
}

/// It may start anywhere: piped input comes first, with nothing between it and the tags.
fn first_element(text: &str) -> Option<Element<'_>> {
    let (at, tag, rest) = text.match_indices('<').find_map(|(at, _)| {
        let tag = TAGS
            .into_iter()
            .find(|tag| text[at + 1..].starts_with(tag))?;
        Some((
            at,
            tag,
            text[at + 1 + tag.len()..].strip_prefix(" name=\"")?,
        ))
    })?;
    let (name, rest) = rest.split_once("\">")?;
    // A text file's own content may mention the closing tag, but hardly on a line by itself.
    let line_break = if rest.starts_with('\n') { "\n" } else { "" };
    let (content, after) = rest.split_once(&format!("{line_break}</{tag}>"))?;
    // Of an empty text file, only the line break is left.
    let content = if content.is_empty() {
        line_break
    } else {
        content
    };
    Some(Element {
        before: &text[..at],
        name,
        content,
        after,
    })
}

fn is_image_note(line: &str) -> bool {
    line.starts_with("[Image") && line.trim_end().ends_with(']')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(text: &str, words: &str, attached: &[&str]) {
        let unwrapped = unwrap(text);
        assert_eq!(
            unwrapped
                .words
                .split_whitespace()
                .collect::<Vec<_>>()
                .join(" "),
            words
        );
        assert_eq!(unwrapped.attached, attached);
    }

    #[test]
    fn only_the_users_words_are_left() {
        check(
            "piped<file name=\"/a.png\"></file>\nWhy?",
            "piped Why?",
            &["/a.png"],
        );
        check(
            "<file name=\"/a.png\">[Image: original 9x9]</file>\nWhy?",
            "Why?",
            &["/a.png"],
        );
        check(
            "<file name=\"n.txt\">\nsee b.png, or </file>\n</file>\nWhy?",
            "Why?",
            &[],
        );
        check("<file name=\"empty.txt\">\n</file>\nWhy?", "Why?", &[]);
        check(
            "<skill name=\"s\" location=\"x\">\nsee b.png\n</skill>\n\nGo",
            "Go",
            &[],
        );
        check(
            "Why?\n\n[Image: original 9x9, displayed at 3x3.]",
            "Why?",
            &[],
        );
    }

    #[test]
    fn an_image_that_pi_could_not_attach_is_named_for_us_to_read() {
        check(
            "<file name=\"/a.tif\">\nII*\n</file>\nWhy?",
            "@\"/a.tif\" Why?",
            &[],
        );
        check(
            "<file name=\"/a.png\">[Image omitted: too large]</file>",
            "@\"/a.png\"",
            &[],
        );
    }

    #[test]
    fn text_with_no_whole_element_stays_as_it_is() {
        let pieces = [
            "<",
            "file",
            "<file name=\"",
            "\">",
            "</skill>",
            "\n",
            "图",
            " ",
        ];
        let mut random = fastrand::Rng::with_seed(8);
        for _ in 0..2000 {
            let text: String = (0..8).map(|_| random.choice(pieces).unwrap()).collect();
            assert_eq!(
                unwrap(&text),
                Unwrapped {
                    omitted: Vec::new(),
                    words: text,
                    attached: Vec::new()
                }
            );
        }
    }
}
