//! What a run says of itself when it ends.

use std::path::Path;

use serde::Serialize;

use crate::{
    error::Failure,
    library::{folders::Listing, id::Id},
    paths::PathText,
    vision::Usage,
};

#[derive(Serialize)]
pub struct Summary {
    #[serde(flatten)]
    pub counts: Counts,
    pub missing: Vec<PathText>,
    pub failures: Vec<FileFailure>,
    /// They lead outside the folder that was named.
    pub links_not_followed: Vec<PathText>,
    pub run_id: Id,
    pub usage: Usage,
}

#[derive(Default, Serialize)]
pub struct Counts {
    pub total: usize,
    pub read: usize,
    pub cached: usize,
    /// Of the cached: copies of an earlier picture.
    pub copies: usize,
    /// Answers that were cut off, or came from a fallback.
    pub with_notes: usize,
    pub failed: usize,
    /// Left for a later run, by `limit` or because the model kept failing.
    pub remaining: usize,
    pub ignored: usize,
    /// Of the ignored: PDFs, SVGs and videos in folders.
    pub ignored_documents: usize,
    /// Files with more pages or frames than were read.
    pub read_in_part: usize,
}

#[derive(Serialize)]
pub struct FileFailure {
    pub path: PathText,
    #[serde(flatten)]
    pub failure: Failure,
}

impl Summary {
    pub(super) fn of(listing: &Listing, run: i64) -> Self {
        let mut summary = Self {
            counts: Counts {
                total: listing.files.len() + listing.failures.len(),
                ignored: listing.ignored,
                ignored_documents: listing.ignored_documents,
                ..Counts::default()
            },
            missing: listing
                .missing
                .iter()
                .map(|path| PathText::of(path))
                .collect(),
            failures: Vec::new(),
            links_not_followed: listing
                .outward_links
                .iter()
                .map(|it| PathText::of(it))
                .collect(),
            run_id: Id::Run(run),
            usage: Usage::default(),
        };
        for (path, failure) in &listing.failures {
            summary.fail(path, failure.clone());
        }
        summary
    }

    pub(super) fn fail(&mut self, path: &Path, failure: Failure) {
        self.counts.failed += 1;
        self.failures.push(FileFailure {
            path: PathText::of(path),
            failure,
        });
    }
}
