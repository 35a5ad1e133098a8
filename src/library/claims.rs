//! Keeps two processes from paying for one answer at the same time.
//!
//! A claim is the lock on an empty file, so it ends with its process, however that ends.

use std::{
    fs::{self, File, TryLockError},
    path::{Path, PathBuf},
    time::Duration,
};

use crate::platform;

const POLL_INTERVAL: Duration = Duration::from_millis(20);

pub(super) struct FileClaim {
    path: PathBuf,
    _lock: File,
}

impl FileClaim {
    /// Waits for whoever holds it. `None` where no lock can be had, which at worst costs a call.
    pub async fn take(folder: &Path, name: &str) -> Option<Self> {
        platform::create_private_dir(folder).ok()?;
        let path = folder.join(name);
        loop {
            // Opened afresh, since the last holder removes it.
            let file = platform::open_private(&path).ok()?;
            match file.try_lock() {
                Ok(()) => return Some(Self { path, _lock: file }),
                Err(TryLockError::WouldBlock) => tokio::time::sleep(POLL_INTERVAL).await,
                Err(TryLockError::Error(_)) => return None,
            }
        }
    }
}

impl Drop for FileClaim {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}
