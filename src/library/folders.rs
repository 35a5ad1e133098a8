//! From the paths that were asked for to the files to read, in order.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use walkdir::{DirEntry, WalkDir};

use crate::{
    document::{has_document_extension, has_image_extension},
    error::{Code, Failure},
    paths,
    reading::Context,
};

#[derive(Default)]
pub(super) struct Listing {
    pub files: Vec<PathBuf>,
    pub missing: Vec<PathBuf>,
    pub failures: Vec<(PathBuf, Failure)>,
    /// Links to pictures and folders outside the folder that was named.
    pub outward_links: Vec<PathBuf>,
    /// Files in folders whose names do not suggest a picture.
    pub ignored: usize,
    /// Those of them that are PDFs, SVGs or videos.
    pub ignored_documents: usize,
    takes_documents: bool,
    /// Links can lead to one folder by endless routes.
    real_folders: HashSet<PathBuf>,
    listed: HashSet<PathBuf>,
}

impl Listing {
    /// A file that is named is always tried. In folders, hidden entries are passed over.
    pub fn of(roots: &[PathBuf], takes_documents: bool, context: &Context) -> Self {
        let mut listing = Self {
            takes_documents,
            ..Self::default()
        };
        for root in roots {
            if root.exists() {
                listing.walk(root, context);
            } else {
                listing.missing.push(root.clone());
            }
        }
        listing
    }

    fn walk(&mut self, root: &Path, context: &Context) {
        let walker = WalkDir::new(root).follow_links(true).sort_by_file_name();
        let mut entries = walker.into_iter().filter_entry(|entry| !is_hidden(entry));
        while let Some(entry) = entries.next() {
            match entry {
                Ok(entry) if entry.file_type().is_dir() => {
                    if !self.enters(&entry, root, context) {
                        entries.skip_current_dir();
                    }
                }
                Ok(entry) => self.add_file(entry, root),
                Err(error) if error.loop_ancestor().is_some() => {}
                Err(error) => {
                    let path = error.path().unwrap_or(root).to_owned();
                    let failure =
                        Code::FileNotFound.with_fix(error, "Check the link or its permissions.");
                    self.failures.push((path, failure));
                }
            }
        }
    }

    fn enters(&mut self, folder: &DirEntry, root: &Path, context: &Context) -> bool {
        if leads_outside(folder, root) {
            self.outward_links.push(folder.path().to_owned());
            return false;
        }
        if let Err(failure) = context.permit(folder.path()) {
            self.failures.push((folder.path().to_owned(), failure));
            return false;
        }
        self.real_folders.insert(paths::real(folder.path()))
    }

    fn add_file(&mut self, file: DirEntry, root: &Path) {
        let is_document = has_document_extension(file.path());
        let is_wanted = has_image_extension(file.path()) || (is_document && self.takes_documents);
        if file.depth() > 0 && !is_wanted {
            self.ignored += 1;
            self.ignored_documents += usize::from(is_document);
        } else if leads_outside(&file, root) {
            self.outward_links.push(file.into_path());
        } else if self.listed.insert(file.path().to_owned()) {
            self.files.push(file.into_path());
        }
    }
}

fn is_hidden(entry: &DirEntry) -> bool {
    entry.depth() > 0 && entry.file_name().as_encoded_bytes().starts_with(b".")
}

fn leads_outside(entry: &DirEntry, root: &Path) -> bool {
    entry.path_is_symlink() && !paths::is_inside(entry.path(), root)
}
