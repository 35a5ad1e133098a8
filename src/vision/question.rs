//! What is asked of a picture.

use crate::{
    config::Language,
    text::{is_han, is_kana, prefix},
};

const MAX_CHARS: usize = 4000;

#[derive(Clone, Debug)]
pub struct Question {
    /// May be empty: then the picture is described in general.
    pub text: String,
    pub language: Language,
    /// Also asks for a summary and tags.
    pub wants_summary: bool,
    pub follows_up: Option<Earlier>,
}

/// An earlier exchange about one picture.
#[derive(Clone, Debug)]
pub struct Earlier {
    pub sha256: String,
    pub page: Option<u32>,
    pub question: String,
    pub answer: String,
}

impl Question {
    /// `language` overrides the one that `text` is written in.
    pub fn new(text: &str, language: Option<Language>) -> Self {
        let text = text.trim();
        Self {
            language: language.unwrap_or_else(|| Self::language_of(text)),
            text: without_long_middle(text),
            wants_summary: false,
            follows_up: None,
        }
    }

    /// English that quotes a Chinese word stays English, and Chinese that quotes an English error
    /// stays Chinese.
    pub fn language_of(text: &str) -> Language {
        let latin_words = text
            .split(|c: char| !c.is_ascii_alphabetic())
            .filter(|word| !word.is_empty());
        let cjk_chars = text.chars().filter(|&c| is_han(c) || is_kana(c));
        let first_letter = text.chars().find(|c| c.is_alphabetic());
        let opens_in_cjk = first_letter.is_some_and(|c| is_han(c) || is_kana(c));
        if !opens_in_cjk && cjk_chars.count() <= latin_words.count() {
            Language::English
        } else if text.chars().any(is_kana) {
            Language::Japanese
        } else {
            Language::Chinese
        }
    }
}

/// A long message is mostly a pasted log, with the question at one end.
fn without_long_middle(text: &str) -> String {
    let is_too_long = prefix(text, MAX_CHARS).len() < text.len();
    match text.char_indices().nth_back(MAX_CHARS / 2) {
        Some((tail, _)) if is_too_long => {
            format!("{}\n[…]\n{}", prefix(text, MAX_CHARS / 2), &text[tail..])
        }
        _ => text.to_owned(),
    }
}
