//! Where, going by the text alone, an image's name may start and end.

use crate::{
    document::{DOCUMENT_EXTENSIONS, PICTURE_EXTENSIONS},
    text::is_cjk,
};

/// These bounds keep the work for each name constant.
const MAX_NAME_BYTES: usize = 1024;
const MAX_STARTS: usize = 48;
const MAX_SPACES: usize = 12;
const CLIPBOARD_PREFIX: &str = "pi-clipboard-";
const UUID_LEN: usize = 36;

pub(super) struct Ending {
    pub dot: usize,
    pub end: usize,
    pub is_clipboard: bool,
    pub is_document: bool,
}

pub(super) struct Name {
    /// Leftmost first.
    pub starts: Vec<usize>,
    /// Set when the text says outright that this is an image, so that a missing file is an error.
    pub marked_start: Option<usize>,
}

pub(super) fn endings(text: &str) -> impl Iterator<Item = Ending> {
    memchr::memchr_iter(b'.', text.as_bytes()).filter_map(|dot| ending_at(text, dot))
}

fn ending_at(text: &str, dot: usize) -> Option<Ending> {
    let after = &text.as_bytes()[dot + 1..];
    let extension = PICTURE_EXTENSIONS
        .iter()
        .chain(DOCUMENT_EXTENSIONS)
        .find(|known| {
            after
                .get(..known.len())
                .is_some_and(|it| it.eq_ignore_ascii_case(known.as_bytes()))
        })?;
    let goes_on = match after[extension.len()..] {
        [b'.', next, ..] => next.is_ascii_alphanumeric(),
        [next, ..] => next.is_ascii_alphanumeric() || next == b'_' || next == b'/',
        [] => false,
    };
    // Pi pastes its path with no space after it.
    let is_clipboard = ends_in_clipboard_name(&text[..dot]);
    (is_clipboard || !goes_on).then_some(Ending {
        dot,
        end: dot + 1 + extension.len(),
        is_clipboard,
        is_document: DOCUMENT_EXTENSIONS.contains(extension),
    })
}

fn ends_in_clipboard_name(text: &str) -> bool {
    let Some((before, uuid)) = text.split_at_checked(text.len().saturating_sub(UUID_LEN)) else {
        return false;
    };
    before.ends_with(CLIPBOARD_PREFIX) && uuid.bytes().all(|c| c.is_ascii_hexdigit() || c == b'-')
}

/// The line up to `ending`, as far back as a name could reach but not before `floor`.
fn line_before<'a>(text: &'a str, floor: usize, ending: &Ending) -> &'a str {
    let reach = text
        .ceil_char_boundary(ending.dot.saturating_sub(MAX_NAME_BYTES))
        .max(floor);
    let within_reach = &text[reach..ending.dot];
    let line_break = memchr::memrchr2(b'\n', b'\r', within_reach.as_bytes());
    &within_reach[line_break.map_or(0, |at| at + 1)..]
}

pub(super) fn has_at_sign(text: &str, floor: usize, ending: &Ending) -> bool {
    let line = line_before(text, floor, ending);
    line.contains('@') && at_sign(line, last_word(line)).is_some()
}

/// `None` for a URL.
pub(super) fn name_before(text: &str, floor: usize, ending: &Ending) -> Option<Name> {
    let line = line_before(text, floor, ending);
    let offset = ending.dot - line.len();
    let word_at = last_word(line);
    let word = &line[word_at..];
    let runs_past_reach = word_at == 0 && offset > floor && !text[..offset].ends_with(['\n', '\r']);
    if word.is_empty() || (!ending.is_clipboard && (runs_past_reach || is_web_address(word))) {
        return None;
    }
    if let Some(start) = word.rfind("file:/") {
        return Some(Name::marked_at(offset + word_at + start));
    }
    if let Some(start) = markdown_target(line) {
        let is_local = !is_web_address(&line[start..]) && !line[start..].starts_with("//");
        return is_local.then(|| Name::marked_at(offset + start));
    }
    let marked_start = match at_sign(line, word_at) {
        Some(start) if line[..start].ends_with('"') => {
            return Some(Name::marked_at(offset + start));
        }
        _ if ending.is_clipboard => Some(word_at + word.find('/').unwrap_or(0)),
        start => start,
    };
    let starts = possible_starts(line, ending.is_clipboard);
    Some(Name {
        starts: starts.into_iter().map(|start| offset + start).collect(),
        marked_start: marked_start.map(|start| offset + start),
    })
}

impl Name {
    fn marked_at(start: usize) -> Self {
        Self {
            starts: vec![start],
            marked_start: Some(start),
        }
    }
}

fn last_word(line: &str) -> usize {
    let boundary = line.char_indices().rev().find(|&(at, c)| {
        let is_plain_space = c.is_whitespace() && !line[..at].ends_with('\\');
        is_plain_space || matches!(c, '，' | '。' | '、' | '；' | '：' | '！' | '？')
    });
    boundary.map_or(0, |(at, c)| at + c.len_utf8())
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
    let before = line[..at].chars().next_back();
    let after = &line[at + 1..];
    let opens_word = before.is_none_or(|c| c.is_whitespace() || c == '(' || !c.is_ascii());
    match after.strip_prefix('"') {
        Some(quoted) => (opens_word && !quoted.contains('"')).then_some(at + 2),
        None => (opens_word && at >= word_at).then_some(at + 1),
    }
}

fn is_slash(c: char) -> bool {
    matches!(c, '/' | '\\')
}

fn is_separator(c: char) -> bool {
    !c.is_alphanumeric() && !is_slash(c) && !matches!(c, '.' | '_' | '-' | '~' | '%' | '+')
}

fn possible_starts(line: &str, is_clipboard: bool) -> Vec<usize> {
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
    starts.retain(|&start| {
        let looks_like_path =
            line[start..].starts_with(['/', '~']) || line[..start].ends_with(['"', '\'', '`']);
        start >= too_wordy || looks_like_path
    });
    starts.split_off(starts.len().saturating_sub(MAX_STARTS))
}
