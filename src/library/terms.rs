//! Text as search terms. Chinese and Japanese have no spaces, so they are indexed as overlapping pairs.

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

pub(super) fn for_index(text: &str) -> String {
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

/// FTS5 expressions for all of the words and for any of them. `None` if the query has no word.
/// They hold only letters and digits inside quotes, so no query can be taken for syntax.
pub(super) fn for_query(query: &str) -> Option<(String, String)> {
    let (mut all, mut any) = (Vec::new(), Vec::new());
    for run in runs(query).into_iter().take(MAX_QUERY_WORDS) {
        let (parts, prefix): (Vec<String>, _) = match run[..] {
            [only] if is_cjk(only) => (vec![only.to_string()], "*"),
            [first, ..] if is_cjk(first) => (pairs(&run).take(MAX_QUERY_WORDS).collect(), ""),
            _ => (vec![String::from_iter(run)], ""),
        };
        all.push(format!("\"{}\"{prefix}", parts.join(" ")));
        any.extend(parts.iter().map(|part| format!("\"{part}\"{prefix}")));
    }
    (!all.is_empty()).then(|| (all.join(" AND "), any.join(" OR ")))
}
