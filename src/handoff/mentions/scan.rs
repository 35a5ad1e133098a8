//! Where, going by the text alone, an image's name may start and end.

use crate::{picture::EXTENSIONS, text::is_cjk};

/// These two bounds keep the work for each name constant.
const MAX_NAME_BYTES: usize = 1024;
const MAX_STARTS: usize = 48;
const MAX_SPACES: usize = 12;
const CLIPBOARD_PREFIX: &str = "pi-clipboard-";
const UUID_LEN: usize = 36;

pub(super) struct Ending {
    dot: usize,
    pub end: usize,
    pub is_clipboard: bool,
}

pub(super) struct Name {
    /// Leftmost first.
    pub starts: Vec<usize>,
    /// Set when the text says outright that this is an image, so that a missing file is an error.
    pub marked_start: Option<usize>,
}

pub(super) fn endings(text: &str) -> impl Iterator<Item = Ending> {
    let bytes = text.as_bytes();
    memchr::memchr_iter(b'.', bytes).filter_map(move |dot| {
        let after = &bytes[dot + 1..];
        let matches = |known: &&&str| {
            after
                .get(..known.len())
                .is_some_and(|it| it.eq_ignore_ascii_case(known.as_bytes()))
        };
        let end = dot + 1 + EXTENSIONS.iter().find(matches)?.len();
        let stem = dot
            .checked_sub(CLIPBOARD_PREFIX.len() + UUID_LEN)
            .and_then(|start| text.get(start..dot));
        let uuid = stem.and_then(|stem| stem.strip_prefix(CLIPBOARD_PREFIX));
        let is_clipboard =
            uuid.is_some_and(|uuid| uuid.bytes().all(|c| c.is_ascii_hexdigit() || c == b'-'));
        let goes_on = match bytes[end..] {
            [b'.', next, ..] => next.is_ascii_alphanumeric(),
            [next, ..] => next.is_ascii_alphanumeric() || next == b'_' || next == b'/',
            [] => false,
        };
        // Pi pastes its path with no space after it.
        (is_clipboard || !goes_on).then_some(Ending {
            dot,
            end,
            is_clipboard,
        })
    })
}

/// Looks back from `ending`, but not before `floor`. `None` for a URL.
pub(super) fn name_before(text: &str, floor: usize, ending: &Ending) -> Option<Name> {
    let reach = text
        .ceil_char_boundary(ending.dot.saturating_sub(MAX_NAME_BYTES))
        .max(floor);
    let from = text[reach..ending.dot]
        .rfind(['\n', '\r'])
        .map_or(reach, |at| reach + at + 1);
    let line = &text[from..ending.dot];
    let word_at = last_word(line);
    let word = &line[word_at..];
    let runs_past_reach = word_at == 0 && from == reach && reach > floor;
    if word.is_empty() || (!ending.is_clipboard && (runs_past_reach || is_web_address(word))) {
        return None;
    }
    let only = |start: usize| Name {
        starts: vec![from + start],
        marked_start: Some(from + start),
    };
    if let Some(start) = word.rfind("file:/") {
        return Some(only(word_at + start));
    }
    if let Some(start) = markdown_target(line) {
        let is_local = !is_web_address(&line[start..]) && !line[start..].starts_with("//");
        return is_local.then(|| only(start));
    }
    if let Some(start) = at_sign(line, word_at).filter(|&start| line[..start].ends_with('"')) {
        return Some(only(start));
    }
    let starts = possible_starts(line, ending.is_clipboard)
        .into_iter()
        .map(|start| from + start)
        .collect();
    let marked_start = if ending.is_clipboard {
        Some(word_at + word.find('/').unwrap_or(0))
    } else {
        at_sign(line, word_at)
    };
    Some(Name {
        starts,
        marked_start: marked_start.map(|start| from + start),
    })
}

fn last_word(line: &str) -> usize {
    let ends_word = |&(at, c): &(usize, char)| {
        (c.is_whitespace() && !line[..at].ends_with('\\'))
            || matches!(c, '，' | '。' | '、' | '；' | '：' | '！' | '？')
    };
    line.char_indices()
        .rev()
        .find(ends_word)
        .map_or(0, |(at, c)| at + c.len_utf8())
}

fn is_web_address(word: &str) -> bool {
    let has_other_scheme = word
        .match_indices("://")
        .any(|(at, _)| !word[..at].ends_with("file"));
    has_other_scheme || word.starts_with("www.") || word.contains("data:image/")
}

/// The start of the target in an unclosed `![alt](target`.
fn markdown_target(line: &str) -> Option<usize> {
    let open = line.rfind("](")?;
    let target = &line[open + 2..];
    let is_image = line[..open]
        .rfind('[')
        .is_some_and(|bracket| line[..bracket].ends_with('!'));
    let is_unclosed = target.matches(')').count() <= target.matches('(').count();
    (is_image && is_unclosed).then(|| line.len() - target.trim_start_matches([' ', '<']).len())
}

/// The start of the name in `@name` or `@"name`. Not `icon@2x`, nor a quoted `'@/assets/logo`.
fn at_sign(line: &str, word_at: usize) -> Option<usize> {
    let at = line.rfind('@')?;
    let (before, after) = (line[..at].chars().next_back(), &line[at + 1..]);
    let opens_word = before.is_none_or(|c| c.is_whitespace() || c == '(' || !c.is_ascii());
    match after.strip_prefix('"') {
        Some(quoted) => (opens_word && !quoted.contains('"')).then_some(at + 2),
        None => (opens_word && at >= word_at).then_some(at + 1),
    }
}

fn possible_starts(line: &str, is_clipboard: bool) -> Vec<usize> {
    let is_separator = |c: char| {
        !c.is_alphanumeric() && !matches!(c, '/' | '\\' | '.' | '_' | '-' | '~' | '%' | '+')
    };
    let is_slash = |c: char| matches!(c, '/' | '\\');
    let mut starts = Vec::new();
    let mut in_folder = false;
    let mut previous: Option<char> = None;
    for (at, c) in line.char_indices() {
        let can_start = match previous {
            None => true,
            Some(before) if before.is_whitespace() => {
                !line[..at - before.len_utf8()].ends_with('\\')
            }
            Some(before) if is_separator(before) && !before.is_ascii() => true,
            // Once inside a path, its tail is no path of its own: `gone/a.png` is not `a.png`.
            Some(before) if in_folder => {
                matches!(before, ',' | ';' | '"' | '\'' | '`' | '(' | '=')
                    || (is_clipboard && is_slash(c))
            }
            Some(before) => {
                is_separator(before) || is_cjk(before) || is_cjk(c) || (is_clipboard && is_slash(c))
            }
        };
        let is_drive = is_clipboard && line[at + c.len_utf8()..].starts_with(":\\");
        if (can_start || is_drive) && !c.is_whitespace() {
            starts.push(at);
        }
        in_folder = is_slash(c)
            || (in_folder && !c.is_whitespace() && (c.is_ascii() || c.is_alphanumeric()));
        previous = Some(c);
    }
    let too_wordy = line
        .rmatch_indices(' ')
        .nth(MAX_SPACES)
        .map_or(0, |(at, _)| at);
    let looks_like_path = |&start: &usize| {
        line[start..].starts_with(['/', '~']) || line[..start].ends_with(['"', '\'', '`'])
    };
    starts.retain(|start| *start >= too_wordy || looks_like_path(start));
    starts.split_off(starts.len().saturating_sub(MAX_STARTS))
}
