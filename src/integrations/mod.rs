//! The glue for other programs, embedded in the binary so that `install` writes what matches it.

use std::{
    fs, io,
    path::{Path, PathBuf},
    time::UNIX_EPOCH,
};

use serde::Serialize;

use crate::{
    error::{Failure, Result},
    files::{self, Durability},
    text,
};

/// Every file that we install has this in it, which tells it from one of the user's.
pub const OWNER_MARK: &str = "pi-vision install";
const MANIFEST: &str = "manifest.json";

pub struct Bundle(&'static [(&'static str, &'static str)]);

/// `index.ts` last: Pi loads nothing until it is there.
pub const PI_SHIM: Bundle = Bundle(&[
    ("daemon.ts", include_str!("pi/daemon.ts")),
    ("answers.ts", include_str!("pi/answers.ts")),
    ("history.ts", include_str!("pi/history.ts")),
    ("drawing.ts", include_str!("pi/drawing.ts")),
    ("editor.ts", include_str!("pi/editor.ts")),
    ("files.ts", include_str!("pi/files.ts")),
    ("inputs.ts", include_str!("pi/inputs.ts")),
    ("warm.ts", include_str!("pi/warm.ts")),
    ("session.ts", include_str!("pi/session.ts")),
    ("hooks.ts", include_str!("pi/hooks.ts")),
    ("index.ts", include_str!("pi/index.ts")),
]);
/// OpenCode takes every file in its folder for a plugin, so the rest has a folder of its own.
pub const OPENCODE_PLUGIN: Bundle = Bundle(&[
    ("pi-vision/daemon.ts", include_str!("pi/daemon.ts")),
    ("pi-vision/plugin.ts", include_str!("opencode/plugin.ts")),
    (
        "pi-vision.ts",
        "// Written by `pi-vision install opencode`; edits are overwritten.\n\
         export { PiVision } from \"./pi-vision/plugin.ts\";\n",
    ),
]);
pub const SKILL: Bundle = Bundle(&[("SKILL.md", include_str!("skill/SKILL.md"))]);
pub const ASTRBOT_PLUGIN: Bundle = Bundle(&[
    ("metadata.yaml", include_str!("astrbot/metadata.yaml")),
    (
        "_conf_schema.json",
        include_str!("astrbot/_conf_schema.json"),
    ),
    ("guards.py", include_str!("astrbot/guards.py")),
    ("pictures.py", include_str!("astrbot/pictures.py")),
    ("main.py", include_str!("astrbot/main.py")),
]);

/// This executable, and what changes when it is upgraded.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Binary {
    pub path: PathBuf,
    pub modified_ns: String,
}

impl Binary {
    pub fn current() -> io::Result<Self> {
        let path = std::env::current_exe()?;
        let modified = fs::metadata(&path)?
            .modified()?
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default();
        Ok(Self {
            path,
            modified_ns: modified.as_nanos().to_string(),
        })
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct PluginManifest {
    written_by: &'static str,
    binary: Binary,
}

pub fn install_opencode_plugin(folder: &Path) -> Result<()> {
    let manifest = PluginManifest {
        written_by: OWNER_MARK,
        binary: Binary::current().map_err(|error| Failure::storage(folder, error))?,
    };
    write(
        &OPENCODE_PLUGIN.manifest_in(folder),
        &text::to_json(&manifest),
    )?;
    OPENCODE_PLUGIN.install(folder)
}

impl Bundle {
    /// Beside its first file.
    pub fn manifest_in(&self, folder: &Path) -> PathBuf {
        folder.join(self.0[0].0).with_file_name(MANIFEST)
    }

    /// A file of the same name that is not ours is kept beside it, as `NAME.bak`.
    pub fn install(&self, folder: &Path) -> Result<()> {
        self.0
            .iter()
            .try_for_each(|(name, content)| write(&folder.join(name), content))
    }

    pub fn is_current(&self, folder: &Path) -> bool {
        self.0.iter().all(|(name, content)| {
            fs::read_to_string(folder.join(name)).is_ok_and(|found| found == *content)
        })
    }

    /// Removes our files only. Returns whether there were any.
    pub fn uninstall(&self, folder: &Path) -> Result<bool> {
        let files = self
            .0
            .iter()
            .map(|(name, _)| folder.join(name))
            .chain([self.manifest_in(folder)]);
        let ours: Vec<PathBuf> = files.filter(|file| is_ours(file)).collect();
        for file in &ours {
            remove(file).map_err(|error| Failure::storage(file, error))?;
        }
        // Fails, rightly, if anything else is in it.
        let _ = fs::remove_dir(self.manifest_in(folder).with_file_name(""));
        Ok(!ours.is_empty())
    }
}

pub fn write(file: &Path, content: &str) -> Result<()> {
    replace(file, content).map_err(|error| Failure::storage(file, error))
}

fn replace(file: &Path, content: &str) -> io::Result<()> {
    if file.exists() && !is_ours(file) {
        fs::rename(file, backup_of(file))?;
    }
    files::write_atomically(file, content.as_bytes(), Durability::Disposable)
}

fn remove(file: &Path) -> io::Result<()> {
    fs::remove_file(file)?;
    if backup_of(file).exists() {
        fs::rename(backup_of(file), file)?;
    }
    Ok(())
}

fn is_ours(file: &Path) -> bool {
    fs::read_to_string(file).is_ok_and(|content| content.contains(OWNER_MARK))
}

fn backup_of(file: &Path) -> PathBuf {
    file.with_added_extension("bak")
}
