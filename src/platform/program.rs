//! The file to start another process of this program from.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    time::UNIX_EPOCH,
};

/// This program's file. On Linux it can be started even after an upgrade has replaced it.
pub fn own_program() -> PathBuf {
    if cfg!(target_os = "linux") {
        return "/proc/self/exe".into();
    }
    std::env::current_exe().unwrap_or_else(|_| "pi-vision".into())
}

/// The file to start a long-lived process of this program from. Windows locks a running program
/// against an upgrade, so there it is a copy in `folder`.
pub fn lasting_program(folder: &Path) -> io::Result<PathBuf> {
    let own = std::env::current_exe()?;
    if !cfg!(windows) {
        return Ok(own);
    }
    // The copy has the same time, by which builds are ordered.
    let modified = fs::metadata(&own)?.modified()?;
    let stamp = modified
        .duration_since(UNIX_EPOCH)
        .unwrap_or_default()
        .as_nanos();
    let copy = folder.join(format!("pi-vision-{stamp}.exe"));
    if copy.exists() {
        return Ok(copy);
    }
    remove_other_copies(folder, &copy)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    io::copy(&mut File::open(&own)?, &mut draft)?;
    draft.as_file().set_modified(modified)?;
    match draft.into_temp_path().persist_noclobber(&copy) {
        Err(refused) if !copy.exists() => Err(refused.error),
        _ => Ok(copy),
    }
}

fn remove_other_copies(folder: &Path, current: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder)?.flatten() {
        let path = entry.path();
        if path.extension().is_some_and(|it| it == "exe") && path != current {
            // This fails, rightly, for a copy that is still running.
            let _ = fs::remove_file(path);
        }
    }
    Ok(())
}
