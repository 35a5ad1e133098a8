//! From the paths that were asked for to the files to read, in order.

use std::{collections::HashSet, path::PathBuf};

use walkdir::{DirEntry, WalkDir};

use crate::{
    error::{Code, Failure},
    picture::has_image_extension,
    vision::Context,
};

#[derive(Default)]
pub(super) struct Walk {
    pub files: Vec<PathBuf>,
    pub missing: Vec<PathBuf>,
    pub failures: Vec<(PathBuf, Failure)>,
    /// Files in folders whose names do not suggest a picture.
    pub ignored: usize,
}

/// A file that is named is always tried. In folders, hidden entries are passed over.
pub(super) fn walk(roots: &[PathBuf], context: &Context) -> Walk {
    let mut walk = Walk::default();
    // Links can lead to one folder by endless routes.
    let mut folders = HashSet::new();
    let mut files = HashSet::new();
    for root in roots {
        if !root.exists() {
            walk.missing.push(root.clone());
            continue;
        }
        let is_wanted = |entry: &DirEntry| {
            let is_hidden =
                entry.depth() > 0 && entry.file_name().as_encoded_bytes().starts_with(b".");
            !is_hidden
                && (!entry.file_type().is_dir()
                    || folders.insert(dunce::canonicalize(entry.path()).ok()))
        };
        let mut entries = WalkDir::new(root)
            .follow_links(true)
            .sort_by_file_name()
            .into_iter()
            .filter_entry(is_wanted);
        while let Some(entry) = entries.next() {
            match entry {
                Ok(entry) if entry.file_type().is_dir() => {
                    if let Err(failure) = context.permit(entry.path()) {
                        entries.skip_current_dir();
                        walk.failures.push((entry.into_path(), failure));
                    }
                }
                Ok(entry) if entry.depth() == 0 || has_image_extension(entry.path()) => {
                    walk.files.extend(
                        files
                            .insert(entry.path().to_owned())
                            .then(|| entry.into_path()),
                    );
                }
                Ok(_) => walk.ignored += 1,
                Err(error) if error.loop_ancestor().is_some() => {}
                Err(error) => {
                    let path = error.path().unwrap_or(root).to_owned();
                    walk.failures.push((
                        path,
                        Code::FileNotFound.with_fix(error, "Check the link or its permissions."),
                    ));
                }
            }
        }
    }
    walk
}
