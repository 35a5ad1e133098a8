//! Finds the logs, diffs, listings, code and documents that a user has pasted into a message.
//!
//! Pasting a log is not consent to upload what it names. Pi does not say what was pasted, so it is
//! told from the text. In doubt a line counts as pasted: the agent can still ask for that picture,
//! whereas an upload cannot be taken back.

mod line;

use std::ops::Range;

use line::Evidence;

const LIKELY_LINES_OF_A_PASTE: usize = 3;
/// Nobody types more names than this in a list, or drops more files than that.
const MAX_TYPED_NAMES: usize = 12;
const MAX_DROPPED_FILES: usize = 40;
const MAX_TYPED_MARKDOWN_IMAGES: usize = 8;
const DIFF_LINE_STARTS: [&str; 14] = [
    " ",
    "+",
    "-",
    "\\",
    "@@",
    "diff ",
    "index ",
    "new file",
    "deleted file",
    "old mode",
    "new mode",
    "similarity ",
    "rename ",
    "Binary files ",
];

#[derive(Debug)]
pub struct Paste {
    /// Whole lines of the text.
    pub span: Range<usize>,
    /// A fence or a diff shows exactly where it ends, so nothing in it can be the user's own.
    pub is_delimited: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Author {
    User,
    Pasted { is_delimited: bool },
}

const PASTED: Author = Author::Pasted {
    is_delimited: false,
};
const DELIMITED: Author = Author::Pasted { is_delimited: true };

struct Line<'a> {
    /// Without white space at its end.
    text: &'a str,
    span: Range<usize>,
    author: Author,
}

/// In order. Takes time linear in the text.
pub fn find(text: &str) -> Vec<Paste> {
    let mut lines = split_lines(text);
    mark_fences(&mut lines);
    mark_diffs(&mut lines);
    mark_document(&mut lines);
    mark_output(&mut lines);

    let mut pastes = Vec::new();
    for run in lines.chunk_by(|a, b| a.author == b.author) {
        if let Author::Pasted { is_delimited } = run[0].author {
            let span = run[0].span.start..run[run.len() - 1].span.end;
            pastes.push(Paste { span, is_delimited });
        }
    }
    pastes
}

fn split_lines(text: &str) -> Vec<Line<'_>> {
    let mut lines = Vec::new();
    let mut start = 0;
    for line in text.split_inclusive('\n') {
        let span = start..start + line.len();
        start = span.end;
        lines.push(Line {
            text: line.trim_end(),
            span,
            author: Author::User,
        });
    }
    lines
}

fn mark(lines: &mut [Line], author: Author) {
    for line in lines.iter_mut().filter(|line| line.author == Author::User) {
        line.author = author;
    }
}

fn mark_fences(mut lines: &mut [Line]) {
    while let Some(start) = lines
        .iter()
        .position(|line| opening_fence(line.text).is_some())
    {
        let fence = opening_fence(lines[start].text).unwrap_or_default();
        let inside = &lines[start + 1..];
        let Some(length) = inside
            .iter()
            .position(|it| it.text.trim_start().starts_with(fence))
        else {
            return mark(&mut lines[start + 1..], PASTED);
        };
        // People also fence a single name, to set it off.
        let is_one_name = length == 1
            && line::names_image(inside[0].text)
            && line::evidence(inside[0].text) == Evidence::None;
        if !is_one_name {
            mark(&mut lines[start + 1..=start + length], DELIMITED);
        }
        lines = &mut lines[start + length + 2..];
    }
}

/// Words may stand before it, as in "here is the log: ```".
fn opening_fence(line: &str) -> Option<&str> {
    let from_fence = &line[line.find("```").or_else(|| line.find("~~~"))?..];
    let mark = from_fence.chars().next()?;
    let language = from_fence.trim_start_matches(mark);
    let is_opening = !language.contains(mark) && !language.trim().contains(' ');
    is_opening.then(|| &from_fence[..from_fence.len() - language.len()])
}

fn mark_diffs(lines: &mut [Line]) {
    let mut is_in_diff = false;
    for index in 0..lines.len() {
        let text = lines[index].text;
        let next = lines.get(index + 1).map_or("", |line| line.text);
        let starts_diff = text.starts_with("diff --git ")
            || text.starts_with("@@ -")
            || (text.starts_with("--- ") && next.starts_with("+++ "));
        // An empty line of context has often lost its space.
        let judged = if text.is_empty() && !next.starts_with("- ") {
            next
        } else {
            text
        };
        is_in_diff =
            starts_diff || (is_in_diff && DIFF_LINE_STARTS.iter().any(|it| judged.starts_with(it)));
        if is_in_diff {
            mark(&mut lines[index..=index], DELIMITED);
        }
    }
}

/// A pasted README, as against a request that the user has written in Markdown.
fn mark_document(lines: &mut [Line]) {
    let own = lines
        .iter()
        .enumerate()
        .filter(|(_, line)| line.author == Author::User);
    let headings: Vec<usize> = own
        .clone()
        .filter(|(_, it)| is_heading(it.text))
        .map(|(at, _)| at)
        .collect();
    let images: Vec<usize> = own
        .flat_map(|(at, it)| it.text.matches("![").map(move |_| at))
        .collect();
    let has_title_after_words = headings
        .first()
        .is_some_and(|&at| at > 0 && lines[at].text.starts_with("# "));
    let is_document = match headings.len() {
        0 => images.len() > MAX_TYPED_MARKDOWN_IMAGES,
        1 => has_title_after_words || images.len() > 2,
        _ => has_title_after_words || !images.is_empty(),
    };
    let places = headings.iter().chain(&images).copied();
    let Some((first, last)) = places
        .clone()
        .min()
        .zip(places.max())
        .filter(|_| is_document)
    else {
        return;
    };
    let rest = &lines[last + 1..];
    let tail = rest
        .iter()
        .position(|it| line::is_addressed(it.text))
        .unwrap_or(rest.len());
    mark(&mut lines[first..=last + tail], PASTED);
}

fn is_heading(line: &str) -> bool {
    line.starts_with('#') && line.trim_start_matches('#').starts_with(' ')
}

/// Logs, listings and code with nothing around them, paragraph by paragraph.
fn mark_output(lines: &mut [Line]) {
    let text_end = lines
        .iter()
        .rfind(|line| !line.text.is_empty())
        .map_or(0, |it| it.span.end);
    let mut follows_paste = false;
    for paragraph in lines.split_mut(|line| line.text.is_empty() || line.author != Author::User) {
        let Some(last) = paragraph.last() else {
            continue;
        };
        let ends_message = last.span.end == text_end;
        let output = output_in(paragraph, follows_paste, ends_message);
        follows_paste = output
            .as_ref()
            .is_some_and(|output| output.end == paragraph.len());
        mark(&mut paragraph[output.unwrap_or_default()], PASTED);
    }
}

/// The lines of a paragraph that are pasted. Those before and after them are the user's.
fn output_in(lines: &[Line], follows_paste: bool, ends_message: bool) -> Option<Range<usize>> {
    let mut evidence: Vec<Evidence> = lines.iter().map(|it| line::evidence(it.text)).collect();
    if is_listing(lines) {
        for (line, evidence) in lines.iter().zip(&mut evidence) {
            if line::names_image(line.text) && !line::is_addressed(line.text) {
                *evidence = Evidence::Opener;
            }
        }
    }
    let likely = evidence
        .iter()
        .filter(|it| **it == Evidence::Likely)
        .count();
    let is_enough =
        likely >= LIKELY_LINES_OF_A_PASTE || (follows_paste && likely > 0 && lines.len() > 1);
    if !is_enough && evidence.iter().all(|it| *it < Evidence::Certain) {
        return None;
    }
    let first = evidence.iter().position(|it| *it != Evidence::None)?;
    let last = evidence.iter().rposition(|it| *it != Evidence::None)?;

    let introduction = lines[..first]
        .iter()
        .rposition(|it| line::is_addressed(it.text));
    let rest = &lines[last + 1..];
    let is_dropped_file = ends_message
        && evidence[last] != Evidence::Opener
        && rest
            .first()
            .is_some_and(|it| line::is_absolute_path(it.text));
    let tail = if is_dropped_file {
        0
    } else {
        rest.iter()
            .position(|it| line::is_addressed(it.text))
            .unwrap_or(rest.len())
    };
    Some(introduction.map_or(0, |at| at + 1)..last + 1 + tail)
}

fn is_listing(lines: &[Line]) -> bool {
    let names = lines.iter().filter(|it| line::names_image(it.text));
    let relative = names.clone().filter(|it| !line::is_absolute_path(it.text));
    relative.count() > MAX_TYPED_NAMES || names.count() > MAX_DROPPED_FILES
}

#[cfg(test)]
mod tests;
