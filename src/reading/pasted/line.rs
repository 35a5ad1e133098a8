//! What one line of a message looks like: a program's output, or a person's words.

use std::{path::Path, sync::LazyLock};

use regex::bytes::{Regex, RegexBuilder};

use crate::{document::has_image_extension, text::is_cjk};

/// A line shows what it is by its start.
const EXAMINED_BYTES: usize = 300;
const LEAST_WORDS_OF_PROSE: usize = 4;

/// Lines that come before a command's output.
const OPENERS: &[&str] = &[
    r"^([$%]|❯|➜|PS [A-Z]:[^>]*>|[\w.-]+@[\w.-]+:\S*[$#]|\[\w+@[^\]]+\][$#]) +\S", // prompts
    r"^[A-Z]:\\[^>]*>\S",
    r"^(sending|receiving|building) (incremental )?file list", // rsync
    r"^(On branch \S+$|Untracked files:|Changes (not staged|to be committed)|Traceback \()",
];

/// Lines that only a program writes.
const CERTAIN: &[&str] = &[
    r"^\W{0,2}(\d{4}[-/]\d\d[-/]\d\d[ T]|[A-Z][a-z]{2} +\d+ )?\d\d:\d\d:\d\d", // logs
    r"^\s*\[(TRACE|DEBUG|INFO|WARN|WARNING|ERROR|FATAL|trace|debug|info|warn|error)\]",
    r"(GET|POST|PUT|HEAD) /\S* (HTTP/|\d{3})",
    r"^(rsync|scp|cp|mv|tar|find|ls)( error)?: |^sent [\d,.]+\w* bytes|^total size is ",
    r"^[<>ch.][fdL][.+a-zT?]{7,9} ", // rsync's changes
    r"^[-dl][-rwxsStT]{9}[ @+.]",    // ls -l
    r"├──|└──|^[| ]*[|`]-- ",        // tree
    r"^\s*(modified|deleted|new file|renamed|both modified):  +\S", // git
    r#"^(\?\?| [MD]|[MADR][ M]) (\S+|".*")$|^\s+\(use "git | \| +Bin |^ (create|delete) mode "#,
    r#"^[\w./-]*[./]\w+:\d+[:-](\S| *\d|  |.*[(="'])"#, // grep and compilers
    r"^(TRACE|DEBUG|INFO|WARNING|ERROR|CRITICAL):\S+:|\b(level|lvl)=\w+ .*\w=", // more logs
    r"^[\w.-]+[-_]\d+ +\| |^(upload|download|copy): \S+ to \S+$|^make(\[\d+\])?: ",
    r"^[0-9a-f]{32,} [ *]\S|^[\d.,]+[KMG]?\t\S", // checksums and sizes
    r#"^\s+(at \S.*[:(]|File ".*", line )"#,     // stack frames
    r"^\s*<([a-zA-Z][^>]*=|!--).*>$",            // HTML
    r#"^\s*"[^"]+": .|^[\[{].*":.*[\]}],?$"#,    // JSON
    r"^\s*(import .* from |from \S+ import |(const|let|var) \w+ ?=)|url\(.*\).*;$", // code
];

/// Lines that a person might write once, but not again and again.
const LIKELY: &[&str] = &[
    r"^(\t|    +[^-*\d ])",
    r"[;{}]$|^\s*[\w.]+ ?= ?\S",
    r"^\W{0,2}(TRACE|DEBUG|INFO|WARN|WARNING|ERROR|FATAL|error|warning|fatal|npm)\b",
    r"\S(\t|  +)\S.*\S(\t|  +)\S|^\S+(\t|  +)\S+$", // columns
    r#"\w\(["'].*\)|^ +(- )?[\w-]+:( \S+)?$"#,      // calls and YAML
    r"\d ?([kKMG]i?B|bytes)\b|\S -> \S*/",
    r"^\s*[A-Za-z]+(ing|ed):? \S*[/.]\w", // "Uploading a/b.png"
    r"^\s*[\w-]+: \S*\w\.\w+: ",
];

static IS_OPENER: LazyLock<Regex> = LazyLock::new(|| any_of(OPENERS));
static IS_CERTAIN: LazyLock<Regex> = LazyLock::new(|| any_of(CERTAIN));
static IS_LIKELY: LazyLock<Regex> = LazyLock::new(|| any_of(LIKELY));

/// Words with which people address an assistant.
const CUES: &str = "i i'm my me we our you please pls this these that here here's why what what's \
                    how which where can could does is see look compare check fix explain describe \
                    read use make match and also but now then attached";
/// Programs seldom trouble with these.
const SMALL_WORDS: &str = "the a an should like of it its der die das le la les el los";
const CJK_CUES: [&str; 16] = [
    "看",
    "请",
    "請",
    "这",
    "這",
    "什么",
    "怎么",
    "帮",
    "对比",
    "比较",
    "参考",
    "見て",
    "ください",
    "これ",
    "この",
    "なぜ",
];

fn any_of(patterns: &[&str]) -> Regex {
    RegexBuilder::new(&patterns.join("|"))
        .unicode(false)
        .build()
        .expect("the patterns are tested")
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Evidence {
    /// It reads as a person's.
    Sentence,
    None,
    Likely,
    Certain,
    /// Certain, and what follows is its output.
    Opener,
}

impl Evidence {
    pub fn is_certain(self) -> bool {
        matches!(self, Self::Certain | Self::Opener)
    }
}

/// How sure it is that a program wrote the line.
pub(super) fn evidence(line: &str) -> Evidence {
    let start = &line[..line.floor_char_boundary(EXAMINED_BYTES)];
    if is_request(line) {
        Evidence::Sentence
    } else if IS_OPENER.is_match(start.as_bytes()) {
        Evidence::Opener
    } else if IS_CERTAIN.is_match(start.as_bytes()) {
        Evidence::Certain
    } else if IS_LIKELY.is_match(start.as_bytes()) || is_other_file(line) {
        Evidence::Likely
    } else if is_addressed(line) || is_prose(start) {
        Evidence::Sentence
    } else {
        Evidence::None
    }
}

/// Several plain words, in any language.
fn is_prose(line: &str) -> bool {
    let words = line
        .split(' ')
        .map(|word| word.trim_end_matches([',', '.', '!']));
    let plain: Vec<&str> = words
        .filter(|it| !it.is_empty() && it.chars().all(char::is_alphabetic))
        .collect();
    let has_small_word = plain.iter().any(|word| is_among(SMALL_WORDS, word));
    let has_cjk_words = line.split(' ').any(|part| {
        !part.contains('/') && part.chars().filter(|c| is_cjk(*c)).count() >= LEAST_WORDS_OF_PROSE
    });
    has_cjk_words || plain.len() + usize::from(has_small_word) >= LEAST_WORDS_OF_PROSE
}

/// It opens with a cue, or asks something.
fn is_request(line: &str) -> bool {
    let first_word = line.split(' ').next().unwrap_or_default();
    let is_program = first_word.ends_with(':');
    (is_cue(first_word) && !is_program)
        || (line.ends_with(['?', '？']) && !line.starts_with(char::is_whitespace))
}

/// Whether a line beside a paste reads as the user's own.
pub(super) fn is_addressed(line: &str) -> bool {
    line.contains(['?', '？'])
        || line.ends_with([':', '：'])
        || line.split(' ').any(is_cue)
        || CJK_CUES.iter().any(|cue| line.contains(cue))
}

fn is_cue(word: &str) -> bool {
    let word = word.trim_end_matches([',', '.', ':', '!']);
    is_among(CUES, word)
}

fn is_among(list: &str, word: &str) -> bool {
    let may_be_listed = word.len() <= 8 && word.starts_with(|c: char| c.is_ascii_alphabetic());
    may_be_listed && list.split(' ').any(|it| it.eq_ignore_ascii_case(word))
}

/// An image's name, and nothing more.
pub(super) fn is_one_name(line: &str) -> bool {
    let has_words_before = line.contains(" /") || line.contains(" ~/") || line.contains(": ");
    names_image(line) && !has_words_before && evidence(line) == Evidence::None
}

/// It ends in the name of an image.
pub(super) fn names_image(line: &str) -> bool {
    has_image_extension(Path::new(line.trim_end_matches(['\'', '"'])))
}

/// As a terminal types a file that is dropped on it, or Pi one that is copied.
pub(super) fn is_absolute_path(line: &str) -> bool {
    let path = line.trim_start_matches(['\'', '"']);
    path.starts_with('/') || path.get(1..3) == Some(":\\") || path.starts_with("file:/")
}

/// A relative path alone, of a folder or of a file that is no image.
fn is_other_file(line: &str) -> bool {
    let is_path =
        line.is_ascii() && !line.contains(' ') && line.trim_end_matches('.').contains(['/', '.']);
    is_path && !names_image(line) && !is_absolute_path(line)
}
