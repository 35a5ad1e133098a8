//! Finds the file that a typed name means, even where the keyboard cannot type the name on disk.

mod spellings;

use std::{
    collections::HashMap,
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
};

use unicode_normalization::UnicodeNormalization;
use url::Url;

use crate::{
    config::Caller,
    error::{Code, Failure, Result},
    files,
    text::one_line,
};

pub struct Finder<'a> {
    caller: &'a Caller,
    wsl_mount_root: Option<PathBuf>,
    /// Each folder's names by their folded form. A folder is listed at most once.
    listings: HashMap<PathBuf, HashMap<String, Vec<OsString>>>,
}

pub fn no_such_file(name: &str) -> Failure {
    if Url::parse(name).is_ok_and(|url| matches!(url.scheme(), "http" | "https")) {
        return Code::FileNotFound.with_fix(
            "URLs are not fetched",
            "Download the file, and give its path.",
        );
    }
    Code::FileNotFound.because(format!("There is no regular file {}", one_line(name, 300)))
}

pub fn no_longer_at_hand(hash: &str) -> Failure {
    let cause = format!("The image sha256:{hash} is no longer at hand");
    Code::FileNotFound.with_fix(cause, "Ask the user to attach it again.")
}

impl<'a> Finder<'a> {
    pub fn new(caller: &'a Caller) -> Self {
        let wsl_mount_root = caller.var("WSL_DISTRO_NAME").map(|_| {
            let conf = files::read_text(Path::new("/etc/wsl.conf")).unwrap_or_default();
            spellings::wsl_mount_root(&conf)
        });
        Self {
            caller,
            wsl_mount_root,
            listings: HashMap::new(),
        }
    }

    /// `None` if `typed` names no regular file; an error if it could mean several.
    pub fn locate(&mut self, typed: &str) -> Option<Result<PathBuf>> {
        let paths = self.candidates(typed);
        if let Some(exact) = paths.iter().find(|path| path.is_file()) {
            return Some(Ok(exact.clone()));
        }
        let has_no_twins = typed
            .chars()
            .all(|c| c.is_ascii_graphic() && !matches!(c, '\'' | '"' | '%'));
        if has_no_twins {
            return None;
        }
        paths.iter().find_map(|path| self.only_look_alike(path))
    }

    /// For an argument that is all one name: of a file, of a folder, or of something that is gone.
    pub fn resolve(&mut self, argument: &str) -> Result<PathBuf> {
        let unmarked = argument
            .trim()
            .trim_start_matches('@')
            .trim_matches(['"', '\'']);
        if let Some(file) = self.locate(argument).or_else(|| self.locate(unmarked)) {
            return file;
        }
        let mut candidates = self.candidates(argument);
        let mut unmarked = self.candidates(unmarked);
        let likeliest = unmarked[0].clone();
        candidates.append(&mut unmarked);
        Ok(candidates
            .into_iter()
            .find(|path| path.exists())
            .unwrap_or(likeliest))
    }

    fn candidates(&self, typed: &str) -> Vec<PathBuf> {
        let spellings = spellings::of(typed, self.wsl_mount_root.as_deref());
        spellings
            .iter()
            .map(|path| self.caller.resolve(path))
            .collect()
    }

    fn only_look_alike(&mut self, path: &Path) -> Option<Result<PathBuf>> {
        let mut found = self.look_alikes(path);
        found.retain(|path| path.is_file());
        if found.len() <= 1 {
            return found.pop().map(Ok);
        }
        found.sort();
        Some(Err(Code::FileNotFound.with_fix(
            format!("The name is ambiguous: it could mean {found:?}"),
            "Rename one of them, or paste the exact name.",
        )))
    }

    fn look_alikes(&mut self, path: &Path) -> Vec<PathBuf> {
        let Some((parent, name)) = path.parent().zip(path.file_name()) else {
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
            let names = listing.get(&wanted).into_iter().flatten();
            found.extend(names.map(|name| folder.join(name)));
        }
        found
    }
}

fn list(folder: &Path) -> HashMap<String, Vec<OsString>> {
    let mut listing: HashMap<_, Vec<_>> = HashMap::new();
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let name = entry.file_name();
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
    name.nfc().map(plain_form).collect()
}

fn plain_form(c: char) -> char {
    match c {
        '‘' | '’' | 'ʼ' => '\'',
        '“' | '”' => '"',
        c if c.is_whitespace() => ' ',
        c => c,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::World;

    #[tokio::test]
    async fn windows_paths_map_under_wsl_only() {
        let world = World::new().await;
        let on_drive = world.write("mnt/d/pics/bug (3).png", "");
        let in_linux = world.write("a.png", "");
        let shared = format!("//wsl.localhost/Debian{}", in_linux.display()).replace('/', "\\");
        let mut finder = Finder::new(&world.caller);
        assert!(
            finder
                .locate("d:/pics/bug (3).png")
                .or(finder.locate(&shared))
                .is_none()
        );

        let root = world.caller.cwd.display();
        let conf = format!("[boot]\nroot=/no\n[automount]\nroot = \"{root}/mnt/\"\n");
        finder.wsl_mount_root = Some(spellings::wsl_mount_root(&conf));
        assert_eq!(finder.locate("D:\\pics\\bug (3).png"), Some(Ok(on_drive)));
        assert_eq!(finder.locate(&shared), Some(Ok(in_linux)));
    }
}
