//! Text as search terms. Chinese and Japanese have no spaces, so they go in overlapping pairs.

use unicode_normalization::UnicodeNormalization;

use crate::text::is_cjk;

const MAX_QUERY_WORDS: usize = 32;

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
    pub any: String,
}

/// `None` if the query has no word.
pub(super) fn for_query(query: &str) -> Option<Expressions> {
    let mut phrases = Vec::new();
    let mut terms = Vec::new();
    for run in runs(query).into_iter().take(MAX_QUERY_WORDS) {
        let parts = match run[..] {
            [first, _, ..] if is_cjk(first) => pairs(&run).take(MAX_QUERY_WORDS).collect(),
            _ => vec![String::from_iter(&run)],
        };
        // One character alone matches each pair that it starts.
        let wildcard = if run.len() == 1 && is_cjk(run[0]) {
            "*"
        } else {
            ""
        };
        phrases.push(format!("\"{}\"{wildcard}", parts.join(" ")));
        terms.extend(parts.iter().map(|part| format!("\"{part}\"{wildcard}")));
    }
    (!phrases.is_empty()).then(|| Expressions {
        all: phrases.join(" AND "),
        any: terms.join(" OR "),
    })
}
