//! Who is asking. Code below the doors learns of folders and variables only from here.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use crate::error::{Code, Result};

/// Pi's agent folder, and our files in it.
#[derive(Clone, Debug)]
pub struct Home(pub PathBuf);

impl Home {
    pub fn config_file(&self) -> PathBuf {
        self.0.join("vision-handoff.json")
    }

    pub fn state_dir(&self) -> PathBuf {
        self.0.join("vision-handoff")
    }

    pub fn state(&self, name: &str) -> PathBuf {
        self.state_dir().join(name)
    }
}

#[derive(Clone)]
pub struct Caller {
    pub home: Home,
    pub cwd: PathBuf,
    pub env: BTreeMap<String, String>,
}

impl Caller {
    /// A variable's value without surrounding white space. Blank counts as unset.
    pub fn var(&self, name: &str) -> Option<&str> {
        self.env
            .get(name)
            .map(|value| value.trim())
            .filter(|value| !value.is_empty())
    }

    pub fn user_home(&self) -> Option<&Path> {
        self.var("HOME")
            .or_else(|| self.var("USERPROFILE"))
            .map(Path::new)
    }

    /// Refuses a path that, with symlinks resolved, lies outside the caller's folder.
    pub fn require_inside_cwd(&self, path: &Path) -> Result<()> {
        let real = |path: &Path| {
            path.ancestors()
                .find_map(|existing| dunce::canonicalize(existing).ok())
        };
        match real(path).zip(real(&self.cwd)) {
            Some((path, cwd)) if path.starts_with(&cwd) => Ok(()),
            _ => Err(Code::PathNotAllowed.because(format!(
                "{} is outside {}",
                path.display(),
                self.cwd.display()
            ))),
        }
    }

    /// The absolute path that the caller means by `path`, which may start with `~`.
    pub fn resolve(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = path.as_ref();
        let absolute = match (path.strip_prefix("~"), self.user_home()) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => self.cwd.join(path),
        };
        // After a symlink, `..` is not the folder that the text suggests, so the disk resolves it.
        let through_parent = absolute.ancestors().find(|prefix| prefix.ends_with(".."));
        let resolved = through_parent.and_then(|it| {
            Some(
                dunce::canonicalize(it)
                    .ok()?
                    .join(absolute.strip_prefix(it).ok()?),
            )
        });
        resolved.unwrap_or(absolute).components().collect()
    }
}
