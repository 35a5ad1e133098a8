//! Logs, listings and code that were pasted with no fence around them.

use std::ops::Range;

use super::line::{self, Evidence};

const LIKELY_LINES_OF_A_PASTE: usize = 2;
/// Nobody types or drops a longer list of pictures.
const MAX_LISTED_NAMES: usize = 12;

/// Lines with no blank one between them.
pub(super) struct Paragraph<'a> {
    lines: Vec<&'a str>,
    evidence: Vec<Evidence>,
}

impl<'a> Paragraph<'a> {
    pub fn new(lines: Vec<&'a str>) -> Self {
        let evidence = lines.iter().map(|text| line::evidence(text)).collect();
        Self { lines, evidence }
    }

    /// All but the user's own lines at its start and its end, if any of it is pasted.
    pub fn pasted_lines(&self, follows_paste: bool) -> Option<Range<usize>> {
        let is_listing = self.is_listing();
        if !is_listing && !self.has_output(follows_paste) {
            return None;
        }
        // A command's output and a listing have bare paths too.
        let opener = self.evidence.iter().position(|it| *it == Evidence::Opener);
        let bare_paths_from = if is_listing { Some(0) } else { opener };
        let is_pasted = |index: &usize| {
            let text = self.lines[*index];
            let is_dropped_file = line::is_absolute_path(text) && line::names_image(text);
            let is_own_drop = is_dropped_file && bare_paths_from.is_none_or(|from| *index < from);
            self.evidence[*index] != Evidence::Sentence && !is_own_drop
        };
        let first = (0..self.lines.len()).find(is_pasted)?;
        let last = (0..self.lines.len()).rfind(is_pasted)?;
        Some(first..last + 1)
    }

    fn has_output(&self, follows_paste: bool) -> bool {
        let likely = self.evidence.iter().filter(|it| **it == Evidence::Likely);
        let likely = likely.count();
        let goes_on = follows_paste && likely > 0 && self.lines.len() > 1;
        goes_on
            || likely >= LIKELY_LINES_OF_A_PASTE
            || self.evidence.iter().any(|it| it.is_certain())
    }

    fn is_listing(&self) -> bool {
        let names = self.lines.iter().filter(|text| line::names_image(text));
        names.count() > MAX_LISTED_NAMES
    }
}
