//! Reading text files, and writing files so that they appear whole or not at all.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
    time::Duration,
};

use tempfile::NamedTempFile;

use crate::platform;

const DRAFT_PREFIX: &str = ".pi-vision-draft-";

/// Reads a text file as editors save it: UTF-8, or whatever its byte order mark says.
pub fn read_text(path: &Path) -> io::Result<String> {
    let bytes = fs::read(path)?;
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    Ok(text.into_owned())
}

#[derive(Clone, Copy, PartialEq)]
pub enum Durability {
    /// The user's own data: on the disk before it replaces the old file.
    Synced,
    /// Can be made again, so it is not worth waiting for the disk.
    Disposable,
}

/// Replaces a file in one step, readable by its owner only. A symlink keeps pointing at it.
pub fn write_atomically(path: &Path, content: &[u8], durability: Durability) -> io::Result<()> {
    let path = dunce::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    platform::create_private_dir(folder_of(&path))?;
    let mut draft = Draft::of(path)?;
    draft.file().write_all(content)?;
    if durability == Durability::Synced {
        draft.file().sync_all()?;
    }
    draft.replace()
}

/// A file that is written beside its final place. It is locked while its writer lives, which is
/// how the next writer tells it from one that a killed process left.
pub struct Draft {
    temporary: NamedTempFile,
    path: PathBuf,
}

impl Draft {
    pub fn of(path: PathBuf) -> io::Result<Self> {
        let folder = folder_of(&path);
        remove_abandoned_drafts(folder);
        let temporary = NamedTempFile::with_prefix_in(DRAFT_PREFIX, folder)?;
        // Where the file system has no locks, no draft is ever taken for abandoned.
        let _ = temporary.as_file().lock();
        Ok(Self { temporary, path })
    }

    pub fn file(&mut self) -> &mut File {
        self.temporary.as_file_mut()
    }

    pub fn replace(self) -> io::Result<()> {
        self.temporary.persist(self.path)?;
        Ok(())
    }

    /// Fails with `AlreadyExists` if the place is taken.
    pub fn create(self) -> io::Result<()> {
        self.temporary.persist_noclobber(self.path)?;
        Ok(())
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(Path::new("."))
}

fn remove_abandoned_drafts(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let is_draft = entry
            .file_name()
            .as_encoded_bytes()
            .starts_with(DRAFT_PREFIX.as_bytes());
        if is_draft && is_abandoned(&entry).unwrap_or(false) {
            let _ = fs::remove_file(entry.path());
        }
    }
}

fn is_abandoned(draft: &fs::DirEntry) -> io::Result<bool> {
    let metadata = draft.metadata()?;
    // An empty one may be so new that its writer has yet to lock it.
    let age = metadata.modified()?.elapsed().unwrap_or_default();
    let is_brand_new = metadata.len() == 0 && age < Duration::from_secs(1);
    Ok(metadata.is_file() && !is_brand_new && File::open(draft.path())?.try_lock().is_ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_write_removes_the_drafts_of_killed_writers_and_no_other() {
        let folder = tempfile::tempdir().unwrap();
        let abandoned = folder.path().join(format!("{DRAFT_PREFIX}abc"));
        fs::write(&abandoned, "sk-secret").unwrap();
        let mut live = Draft::of(folder.path().join("slow")).unwrap();
        live.file().write_all(b"slow").unwrap();

        write_atomically(&folder.path().join("quick"), b"quick", Durability::Synced).unwrap();
        live.create().unwrap();

        assert!(!abandoned.exists());
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
    }
}
