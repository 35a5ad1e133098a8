//! Finds the logs, diffs, listings, code and documents that a user has pasted into a message.
//!
//! Pasting a log is not consent to upload what it names. No agent says what was pasted, so it is
//! told from the text. In doubt a line counts as pasted: the agent can still ask for that picture,
//! whereas an upload cannot be taken back.

mod line;
mod output;

use std::ops::Range;

use output::Paragraph;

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

/// The text with a space for each span. The spans may overlap.
pub fn without(text: &str, spans: &mut [Range<usize>]) -> String {
    spans.sort_by_key(|span| span.start);
    let mut kept = String::new();
    let mut from = 0;
    for span in spans {
        kept.extend([&text[from..span.start.max(from)], " "]);
        from = from.max(span.end);
    }
    kept + &text[from..]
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
        let is_one_name = length == 1 && line::is_one_name(inside[0].text);
        if !is_one_name {
            mark(&mut lines[start + 1..=start + length], DELIMITED);
        }
        lines = &mut lines[start + length + 2..];
    }
}

fn opening_fence(line: &str) -> Option<&str> {
    let line = line.trim_start();
    // Words may stand before backticks, as in "here is the log: ```". Tildes there are a flourish.
    let start = if line.starts_with("~~~") {
        0
    } else {
        line.find("```")?
    };
    let from_fence = &line[start..];
    let mark = from_fence.chars().next()?;
    let language = from_fence.trim_start_matches(mark);
    let is_opening = !language.contains(mark) && (start == 0 || !language.trim().contains(' '));
    is_opening.then(|| &from_fence[..from_fence.len() - language.len()])
}

fn mark_diffs(lines: &mut [Line]) {
    let mut is_in_diff = false;
    let mut left_in_hunk = 0;
    for index in 0..lines.len() {
        let text = lines[index].text;
        let next = lines.get(index + 1).map_or("", |line| line.text);
        let starts_diff = text.starts_with("diff --git ")
            || text.starts_with("@@ -")
            || (text.starts_with("--- ") && next.starts_with("+++ "));
        // An empty line of context has often lost its space.
        let is_users_next =
            left_in_hunk == 0 && (line::is_addressed(next) || next.starts_with("- "));
        let judged = if text.is_empty() && !is_users_next {
            next
        } else {
            text
        };
        let continues = DIFF_LINE_STARTS.iter().any(|it| judged.starts_with(it));
        is_in_diff = starts_diff || (is_in_diff && continues);
        if is_in_diff {
            mark(&mut lines[index..=index], DELIMITED);
        }
        left_in_hunk = match new_lines_of_hunk(text) {
            Some(count) => count,
            None => left_in_hunk.saturating_sub(usize::from(!text.starts_with('-'))),
        };
    }
}

/// The 4 of `@@ -1,3 +1,4 @@`.
fn new_lines_of_hunk(header: &str) -> Option<usize> {
    let range = header.strip_prefix("@@ -")?.split(' ').nth(1)?;
    range
        .split_once(',')
        .map_or(Some(1), |(_, count)| count.parse().ok())
}

/// A pasted README, as against a request that the user has written in Markdown.
fn mark_document(lines: &mut [Line]) {
    let mut outline = Outline::default();
    for (index, line) in lines.iter().enumerate() {
        if line.author == Author::User {
            outline.add(index, line.text);
        }
    }
    let Some(span) = outline.span.clone().filter(|_| outline.is_of_a_document()) else {
        return;
    };
    let after = lines[span.end..]
        .iter()
        .take_while(|it| !line::is_addressed(it.text));
    let end = span.end + after.count();
    mark(&mut lines[span.start..end], PASTED);
}

/// The headings and images of a Markdown text.
#[derive(Default)]
struct Outline {
    headings: usize,
    images: usize,
    /// The first line that is a top-level heading.
    title: Option<usize>,
    /// The lines from the first of them to the last.
    span: Option<Range<usize>>,
}

impl Outline {
    fn add(&mut self, index: usize, line: &str) {
        let is_heading = line.starts_with('#') && line.trim_start_matches('#').starts_with(' ');
        let images = line.matches("![").count();
        if !is_heading && images == 0 {
            return;
        }
        self.headings += usize::from(is_heading);
        self.images += images;
        if line.starts_with("# ") {
            self.title.get_or_insert(index);
        }
        self.span.get_or_insert(index..index).end = index + 1;
    }

    fn is_of_a_document(&self) -> bool {
        let most_images_of_a_request = match self.title {
            // Words that introduce it come first.
            Some(1..) => 0,
            Some(0) => 1,
            None if self.headings > 0 => 2,
            None => MAX_TYPED_MARKDOWN_IMAGES,
        };
        self.images > most_images_of_a_request
    }
}

fn mark_output(lines: &mut [Line]) {
    let mut follows_paste = false;
    let paragraphs = lines.split_mut(|line| line.text.is_empty() || line.author != Author::User);
    for lines in paragraphs.filter(|lines| !lines.is_empty()) {
        let paragraph = Paragraph::new(lines.iter().map(|line| line.text).collect());
        let pasted = paragraph.pasted_lines(follows_paste).unwrap_or_default();
        follows_paste = pasted.end == lines.len();
        mark(&mut lines[pasted], PASTED);
    }
}

#[cfg(test)]
mod tests;
