//! The image files that a user's text asks about.
//!
//! Text alone cannot say where `see my shot.png` starts, so `scan` offers every plausible start
//! and the disk decides: the longest that names a file wins.

mod scan;

use std::{ops::Range, path::PathBuf};

use crate::{
    config::Caller,
    error::Result,
    reading::{
        names::{Finder, no_such_file},
        pasted::Paste,
    },
};

/// How many names in pastes are looked for on disk, to learn whether any is worth offering.
const MAX_PASTED_LOOKUPS: usize = 100;

#[derive(Debug)]
pub struct Mention {
    /// Where the name stands in the text.
    pub span: Range<usize>,
    pub file: Result<PathBuf>,
    /// Pi's Ctrl+V leaves the picture in a temporary file and types its path.
    pub is_clipboard: bool,
}

#[derive(Default)]
pub struct Mentions {
    /// In order.
    pub requested: Vec<Mention>,
    /// Pasted material names an image file that exists.
    pub has_pasted_names: bool,
}

/// Takes time linear in the text.
pub fn find(text: &str, pastes: &[Paste], caller: &Caller) -> Mentions {
    let mut finder = Finder::new(caller);
    let mut mentions = Mentions::default();
    let mut lookups_left = MAX_PASTED_LOOKUPS;
    for ending in scan::endings(text) {
        let floor = mentions
            .requested
            .last()
            .map_or(0, |mention| mention.span.end);
        // People name a PDF, an SVG or a video to edit it.
        if ending.is_document && !scan::has_at_sign(text, floor, &ending) {
            continue;
        }
        let paste = paste_at(pastes, ending.end - 1).filter(|_| !ending.is_clipboard);
        let Some(paste) = paste else {
            // `@scope/icons/a.svg` is an import, and no missing picture.
            let found = resolve(text, floor, &ending, &mut finder);
            let is_svg = text[ending.dot..ending.end].eq_ignore_ascii_case(".svg");
            mentions
                .requested
                .extend(found.filter(|it| it.file.is_ok() || !is_svg));
            continue;
        };
        // `@shot.png` may be typed straight after a log, on its last line.
        let may_be_typed = !paste.is_delimited && scan::has_at_sign(text, floor, &ending);
        if !may_be_typed && (mentions.has_pasted_names || lookups_left == 0) {
            continue;
        }
        lookups_left = lookups_left.saturating_sub(1);
        match resolve(text, floor, &ending, &mut finder).filter(|it| it.file.is_ok()) {
            Some(mention) if may_be_typed => mentions.requested.push(mention),
            Some(_) => mentions.has_pasted_names |= !ending.is_document,
            None => {}
        }
    }
    mentions
}

fn paste_at(pastes: &[Paste], at: usize) -> Option<&Paste> {
    let next = pastes.partition_point(|paste| paste.span.end <= at);
    pastes.get(next).filter(|paste| paste.span.contains(&at))
}

/// `None` for a name that is just a word: it names no file, and was not marked as one.
fn resolve(
    text: &str,
    floor: usize,
    ending: &scan::Ending,
    finder: &mut Finder,
) -> Option<Mention> {
    let name = scan::name_before(text, floor, ending)?;
    let is_clipboard = ending.is_clipboard;
    for start in name.starts {
        let span = start..ending.end;
        if let Some(file) = finder.locate(&text[span.clone()]) {
            return Some(Mention {
                span,
                file,
                is_clipboard,
            });
        }
    }
    let span = name.marked_start?..ending.end;
    Some(Mention {
        file: Err(no_such_file(&text[span.clone()])),
        span,
        is_clipboard,
    })
}

#[cfg(test)]
mod tests;
