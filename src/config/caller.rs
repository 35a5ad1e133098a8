//! Who is asking. Code below the doors learns of folders and variables only from here.

use std::{
    collections::BTreeMap,
    ffi::OsStr,
    path::{Path, PathBuf},
};

use crate::paths;

/// The agent folder, and our files in it.
#[derive(Clone, Debug)]
pub struct Home(pub PathBuf);

impl Home {
    pub fn folder(&self) -> &Path {
        &self.0
    }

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
        let value = self.env.get(name)?.trim();
        (!value.is_empty()).then_some(value)
    }

    /// As a shell would find it: on Windows, `pi` is `pi.cmd`, and the variable is `Path`.
    pub fn find_program(&self, name: impl AsRef<OsStr>) -> Option<PathBuf> {
        let search_path = self
            .env
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case("PATH"));
        which::which_in(name, search_path.map(|(_, value)| value), &self.cwd).ok()
    }

    pub fn user_home(&self) -> Option<&Path> {
        self.var("HOME")
            .or_else(|| self.var("USERPROFILE"))
            .map(Path::new)
    }

    /// The caller's folder, unless that is the user's home or above it, where nothing is a project.
    pub fn project(&self) -> Option<&Path> {
        let holds_home = self
            .user_home()
            .is_some_and(|home| paths::is_inside(home, &self.cwd));
        let is_root = self.cwd.parent().is_none();
        (!holds_home && !is_root).then_some(&self.cwd)
    }

    /// The absolute path that the caller means by `path`, which may start with `~`.
    pub fn resolve(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = path.as_ref();
        let absolute = match (path.strip_prefix("~"), self.user_home()) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => self.cwd.join(path),
        };
        // After a symlink, `..` is not the folder that the text suggests, so the disk resolves it.
        let resolved = match absolute.ancestors().find(|start| start.ends_with("..")) {
            Some(start) => {
                let rest = absolute
                    .strip_prefix(start)
                    .expect("an ancestor is a prefix");
                paths::real(start).join(rest)
            }
            None => absolute,
        };
        resolved.components().collect()
    }

    /// Where the extension is installed, for all projects or for this one.
    pub fn extension_dir(&self, for_project: bool) -> PathBuf {
        let base = if for_project {
            self.cwd.join(".pi")
        } else {
            self.home.0.clone()
        };
        base.join("extensions").join("vision-handoff")
    }

    pub fn remote_config_file(&self) -> PathBuf {
        self.resolve(
            self.var("KIPSEL_CONFIG")
                .unwrap_or("~/.config/kipsel/controller.json"),
        )
    }

    /// Whether `path` is one of the files that pi-vision itself runs on.
    pub fn is_own_state(&self, path: &Path) -> bool {
        let remote_config = self.remote_config_file();
        let own = [
            self.home.config_file(),
            self.home.state_dir(),
            self.extension_dir(false),
            self.extension_dir(true),
            self.remote_state_file(&remote_config),
            remote_config,
        ];
        own.iter().any(|own| paths::is_inside(path, own))
    }

    fn remote_state_file(&self, config: &Path) -> PathBuf {
        let text = crate::files::read_text(config).unwrap_or_default();
        let settings: serde_json::Value = serde_json::from_str(&text).unwrap_or_default();
        match settings["statePath"].as_str() {
            Some(path) => self.resolve(path),
            None => config.with_extension("state.json"),
        }
    }
}
