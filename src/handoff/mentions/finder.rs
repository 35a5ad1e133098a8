//! Finds the file that a typed name means, even where the keyboard cannot type the name on disk.

use std::{
    collections::HashMap,
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
};

use unicode_normalization::UnicodeNormalization;

use super::spellings;
use crate::{
    config::Caller,
    error::{Code, Result},
    text,
};

pub struct Finder<'a> {
    caller: &'a Caller,
    pub(super) wsl_mount_root: Option<PathBuf>,
    /// Each folder's names by their folded form. A folder is listed at most once.
    listings: HashMap<PathBuf, HashMap<String, Vec<OsString>>>,
}

impl<'a> Finder<'a> {
    pub fn new(caller: &'a Caller) -> Self {
        let wsl_conf = || text::read_file(Path::new("/etc/wsl.conf")).unwrap_or_default();
        let wsl_mount_root = caller
            .var("WSL_DISTRO_NAME")
            .map(|_| spellings::wsl_mount_root(&wsl_conf()));
        Self {
            caller,
            wsl_mount_root,
            listings: HashMap::new(),
        }
    }

    /// `None` if `typed` names no regular file; an error if it could mean several.
    pub fn locate(&mut self, typed: &str) -> Option<Result<PathBuf>> {
        let paths: Vec<PathBuf> = spellings::of(typed, self.wsl_mount_root.as_deref())
            .iter()
            .map(|path| self.caller.resolve(path))
            .collect();
        if let Some(exact) = paths.iter().find(|path| path.is_file()) {
            return Some(Ok(exact.clone()));
        }
        if typed
            .chars()
            .all(|c| c.is_ascii_graphic() && !matches!(c, '\'' | '"' | '%'))
        {
            return None;
        }
        let mut loose = paths
            .iter()
            .map(|path| self.look_alikes(path))
            .find(|found| found.iter().any(|it| it.is_file()))?;
        loose.retain(|path| path.is_file());
        loose.sort();
        Some(match &loose[..] {
            [only] => Ok(only.clone()),
            several => Err(Code::FileNotFound.with_fix(
                format!("The name is ambiguous: it could mean {several:?}"),
                "Rename one of them, or paste the exact name.",
            )),
        })
    }

    fn look_alikes(&mut self, path: &Path) -> Vec<PathBuf> {
        let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else {
            return Vec::new();
        };
        let folders = if self.listings.contains_key(parent) || parent.is_dir() {
            vec![parent.to_owned()]
        } else {
            self.look_alikes(parent)
        };
        let wanted = folded(&name.to_string_lossy());
        let mut found = Vec::new();
        for folder in folders {
            let listing = self
                .listings
                .entry(folder.clone())
                .or_insert_with(|| list(&folder));
            found.extend(
                listing
                    .get(&wanted)
                    .into_iter()
                    .flatten()
                    .map(|name| folder.join(name)),
            );
        }
        found
    }
}

fn list(folder: &Path) -> HashMap<String, Vec<OsString>> {
    let mut listing: HashMap<_, Vec<_>> = HashMap::new();
    for name in fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.file_name())
    {
        listing
            .entry(folded(&name.to_string_lossy()))
            .or_default()
            .push(name);
    }
    listing
}

/// One form for names that look the same.
fn folded(name: &str) -> String {
    if name.is_ascii() {
        return name.to_owned();
    }
    let plain = |c: char| match c {
        '‘' | '’' | 'ʼ' => '\'',
        '“' | '”' => '"',
        c if c.is_whitespace() => ' ',
        c => c,
    };
    name.nfc().map(plain).collect()
}
