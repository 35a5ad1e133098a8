//! The paths that one typed name may stand for.

use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;
use url::Url;

/// The likeliest first. `wsl_mount_root` is given only under WSL.
pub(super) fn of(typed: &str, wsl_mount_root: Option<&Path>) -> Vec<PathBuf> {
    let decoded = percent_decode_str(typed).decode_utf8_lossy();
    let mut spellings: Vec<PathBuf> = Vec::new();
    let windows_form = if let Some(rest) = typed.strip_prefix("file:") {
        spellings.extend(
            Url::parse(typed)
                .ok()
                .and_then(|url| url.to_file_path().ok()),
        );
        // Written by hand, with `#` or `%` left as they are.
        spellings.push(rest.trim_start_matches("//").into());
        decoded.trim_start_matches("file:///")
    } else {
        spellings.push(typed.into());
        if typed.contains('\\') {
            spellings.push(without_shell_escapes(typed).into());
        }
        if decoded != typed {
            spellings.push(decoded.as_ref().into());
        }
        typed
    };
    spellings.extend(wsl_mount_root.and_then(|root| from_windows(windows_form, root)));
    spellings.dedup();
    spellings
}

fn without_shell_escapes(typed: &str) -> String {
    let typed = typed.replace("'\\''", "'");
    let mut chars = typed.chars().peekable();
    let mut unescaped = String::new();
    while let Some(c) = chars.next() {
        // Terminals escape only what is special, so before a letter it is a Windows separator.
        let escaped = chars.next_if(|next| c == '\\' && !next.is_ascii_alphanumeric());
        unescaped.push(escaped.unwrap_or(c));
    }
    unescaped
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
