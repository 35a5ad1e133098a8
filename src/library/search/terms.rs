//! Text as search terms. Chinese and Japanese have no spaces, so they go in overlapping pairs.

use unicode_normalization::UnicodeNormalization;

use crate::text::{is_cjk, one_line};

const MAX_QUERY_WORDS: usize = 32;
const MIN_PREFIX_CHARS: usize = 4;
const PASSAGE_CHARS: usize = 140;

/// Runs of letters and digits, split where the script changes. All else separates.
fn runs(text: &str) -> Vec<Vec<char>> {
    let chars: Vec<char> = text.nfkc().collect();
    let runs = chars
        .chunk_by(|&a, &b| a.is_alphanumeric() && b.is_alphanumeric() && is_cjk(a) == is_cjk(b));
    runs.filter(|run| run[0].is_alphanumeric())
        .map(<[char]>::to_vec)
        .collect()
}

fn pairs(run: &[char]) -> impl Iterator<Item = String> {
    run.windows(2).map(String::from_iter)
}

pub fn for_index(text: &str) -> String {
    let mut terms = Vec::new();
    for run in runs(text) {
        if is_cjk(run[0]) {
            // The last character alone, so that every character starts some term.
            terms.extend(pairs(&run).chain(run.last().map(char::to_string)));
        } else {
            terms.push(String::from_iter(run));
        }
    }
    terms.join(" ")
}

/// For FTS5. They hold only letters and digits inside quotes, so no query can be taken for syntax.
pub(super) struct Expressions {
    pub all: String,
    /// All the words, each as the start of a longer one too.
    pub all_as_prefixes: String,
    pub any: String,
}

/// `None` if the query has no word.
pub(super) fn for_query(query: &str) -> Option<Expressions> {
    let mut phrases = Vec::new();
    let mut prefixes = Vec::new();
    let mut terms = Vec::new();
    for run in runs(query).into_iter().take(MAX_QUERY_WORDS) {
        let parts = match run[..] {
            [first, _, ..] if is_cjk(first) => pairs(&run).take(MAX_QUERY_WORDS).collect(),
            _ => vec![String::from_iter(&run)],
        };
        // One character alone matches each pair that it starts.
        let is_prefix = (run.len() == 1 && is_cjk(run[0])) || is_camel_case(&run);
        let phrase = parts.join(" ");
        phrases.push(quoted(&phrase, is_prefix));
        prefixes.push(quoted(&phrase, is_prefix || run.len() >= MIN_PREFIX_CHARS));
        terms.extend(parts.iter().map(|part| quoted(part, is_prefix)));
    }
    (!phrases.is_empty()).then(|| Expressions {
        all: phrases.join(" AND "),
        all_as_prefixes: prefixes.join(" AND "),
        any: terms.join(" OR "),
    })
}

fn quoted(phrase: &str, is_prefix: bool) -> String {
    format!("\"{phrase}\"{}", if is_prefix { "*" } else { "" })
}

/// People remember how such a name starts.
fn is_camel_case(word: &[char]) -> bool {
    word.windows(2)
        .any(|pair| pair[0].is_lowercase() && pair[1].is_uppercase())
}

/// The part of the line of `text` that has the most of the query's words.
pub fn passage(text: &str, query: &str) -> Option<String> {
    let words = runs(&query.to_lowercase());
    let words = &words[..words.len().min(MAX_QUERY_WORDS)];
    let matches = text.lines().rev().map(|line| (line, places(line, words)));
    let (line, places) = matches.max_by_key(|(_, places)| places.len())?;
    let skipped = places.into_iter().min()?.saturating_sub(PASSAGE_CHARS / 4);
    let rest: String = line.chars().skip(skipped).take(2 * PASSAGE_CHARS).collect();
    let ellipsis = if skipped > 0 { "…" } else { "" };
    Some(format!("{ellipsis}{}", one_line(&rest, PASSAGE_CHARS)))
}

/// In characters. The index knows stems, so a word's start counts, and the whole word twice.
fn places(line: &str, words: &[Vec<char>]) -> Vec<usize> {
    let line = line.to_lowercase();
    let forms = words
        .iter()
        .flat_map(|word| [&word[..], &word[..word.len().min(MIN_PREFIX_CHARS)]]);
    let found = forms.filter_map(|form| line.find(&String::from_iter(form)));
    found.map(|at| line[..at].chars().count()).collect()
}
