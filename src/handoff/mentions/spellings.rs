//! The paths that one typed name may stand for.

use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;
use url::Url;

/// The likeliest first. `wsl_mount_root` is given only under WSL.
pub(super) fn of(typed: &str, wsl_mount_root: Option<&Path>) -> Vec<PathBuf> {
    let decoded = || percent_decode_str(typed).decode_utf8_lossy().into_owned();
    let mut spellings: Vec<PathBuf> = Vec::new();
    if let Some(rest) = typed.strip_prefix("file:") {
        spellings.extend(
            Url::parse(typed)
                .ok()
                .and_then(|url| url.to_file_path().ok()),
        );
        // Written by hand, with `#` or `%` left as they are.
        spellings.push(rest.trim_start_matches("//").into());
        spellings.extend(
            wsl_mount_root.and_then(|root| from_windows(decoded().strip_prefix("file:///")?, root)),
        );
    } else {
        spellings.push(typed.into());
        spellings.extend(wsl_mount_root.and_then(|root| from_windows(typed, root)));
        spellings.extend(
            typed
                .contains('\\')
                .then(|| without_shell_escapes(typed).into()),
        );
        spellings.extend(typed.contains('%').then(|| decoded().into()));
    }
    spellings.dedup();
    spellings
}

fn without_shell_escapes(typed: &str) -> String {
    let typed = typed.replace("'\\''", "'");
    let mut chars = typed.chars().peekable();
    // Terminals escape only what is special, so a backslash before a letter is a Windows separator.
    let unescaped = std::iter::from_fn(|| {
        let c = chars.next()?;
        Some(
            chars
                .next_if(|next| c == '\\' && !next.is_ascii_alphanumeric())
                .unwrap_or(c),
        )
    });
    unescaped.collect()
}

fn from_windows(typed: &str, mount_root: &Path) -> Option<PathBuf> {
    let path = typed.replace('\\', "/");
    if let Some(rest) = path
        .strip_prefix("//wsl.localhost/")
        .or_else(|| path.strip_prefix("//wsl$/"))
    {
        let (_distribution, inside) = rest.split_once('/')?;
        return Some(Path::new("/").join(inside));
    }
    let (drive, rest) = path.split_once(":/")?;
    let is_drive = drive.len() == 1 && drive.chars().all(|c| c.is_ascii_alphabetic());
    is_drive.then(|| {
        mount_root
            .join(drive.to_ascii_lowercase())
            .join(rest.trim_start_matches('/'))
    })
}

/// `root` under `[automount]` in the text of /etc/wsl.conf.
pub(super) fn wsl_mount_root(wsl_conf: &str) -> PathBuf {
    let section = wsl_conf
        .lines()
        .map(str::trim)
        .skip_while(|line| !line.eq_ignore_ascii_case("[automount]"))
        .skip(1);
    let mut settings = section
        .take_while(|line| !line.starts_with('['))
        .filter_map(|line| line.split_once('='));
    let root = settings
        .find(|(key, _)| key.trim() == "root")
        .map(|(_, value)| value.trim().trim_matches('"'));
    root.unwrap_or("/mnt").into()
}
