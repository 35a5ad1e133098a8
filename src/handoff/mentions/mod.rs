//! The image files that a user's text names.
//!
//! Text alone cannot say where `see my shot.png` starts, so `scan` offers every plausible start
//! and the disk decides: the longest that names a file wins.

mod finder;
mod scan;
mod spellings;

use std::{ops::Range, path::PathBuf};

pub use finder::Finder;

use crate::{
    config::Caller,
    error::{Code, Result},
    text::one_line,
};

#[derive(Debug)]
pub struct Mention {
    /// Where the name stands in the text.
    pub span: Range<usize>,
    pub file: Result<PathBuf>,
    /// Pi's Ctrl+V leaves the picture in a temporary file and types its path.
    pub is_clipboard: bool,
}

/// In order. Takes time linear in the text.
pub fn find(text: &str, caller: &Caller) -> Vec<Mention> {
    let mut finder = Finder::new(caller);
    let mut mentions: Vec<Mention> = Vec::new();
    for ending in scan::endings(text) {
        let floor = mentions.last().map_or(0, |mention| mention.span.end);
        let Some(name) = scan::name_before(text, floor, &ending) else {
            continue;
        };
        let found = name
            .starts
            .iter()
            .find_map(|&start| Some((start, finder.locate(&text[start..ending.end])?)));
        let missing = |start: usize| (start, Err(no_such_file(&text[start..ending.end])));
        if let Some((start, file)) = found.or(name.marked_start.map(missing)) {
            mentions.push(Mention {
                span: start..ending.end,
                file,
                is_clipboard: ending.is_clipboard,
            });
        }
    }
    mentions
}

pub fn no_such_file(name: &str) -> crate::error::Failure {
    Code::FileNotFound.because(format!("There is no regular file {}", one_line(name, 300)))
}

#[cfg(test)]
mod tests;
