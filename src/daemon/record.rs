//! The two files by which a daemon is found: its lock, and its record.

use std::{
    fs::{self, File, TryLockError},
    io::{self, Write},
    path::PathBuf,
    time::Duration,
};

use semver::Version;
use serde::{Deserialize, Serialize};

use crate::{
    config::Home,
    files::{self, Durability},
    integrations::Binary,
    platform,
    secret::sha256_hex,
    text,
};

/// The content of `daemon.json`.
#[derive(Clone, Deserialize, Serialize)]
pub struct Record {
    pub url: String,
    pub token: String,
    pub pid: u32,
    pub version: String,
    /// The binary's modification time in nanoseconds, which orders two builds of one version.
    #[serde(default)]
    built: String,
}

impl Record {
    pub(super) fn new(url: String, token: String) -> Self {
        Self {
            url,
            token,
            pid: std::process::id(),
            version: env!("CARGO_PKG_VERSION").into(),
            built: Binary::current()
                .map(|binary| binary.modified_ns)
                .unwrap_or_default(),
        }
    }

    pub(super) fn file(home: &Home) -> PathBuf {
        home.state("daemon.json")
    }

    pub(super) fn read(home: &Home) -> Option<Self> {
        serde_json::from_slice(&fs::read(Self::file(home)).ok()?).ok()
    }

    pub(super) fn write(&self, home: &Home) -> io::Result<()> {
        let json = text::to_json(self);
        files::write_atomically(&Self::file(home), json.as_bytes(), Durability::Disposable)
    }

    /// What only the holder of the token can answer. A client asks for it before it sends secrets.
    pub(super) fn proof(&self, challenge: &str) -> String {
        sha256_hex(format!("{challenge}:{}", self.token))
    }

    pub(super) fn is_older_than_this_binary(&self) -> bool {
        self.build() < Self::new(String::new(), String::new()).build()
    }

    fn build(&self) -> (Option<Version>, u128) {
        (self.version.parse().ok(), self.built.parse().unwrap_or(0))
    }
}

/// Held for a daemon's life. Unlike the record, it cannot outlast its process, so it is the truth
/// on whether one runs.
pub(super) struct Lock {
    file: same_file::Handle,
    path: PathBuf,
}

impl Lock {
    /// `None` if another daemon has it.
    pub async fn take(home: &Home) -> io::Result<Option<Self>> {
        // A client that looks whether it is held holds it for an instant.
        const TRIES: usize = 10;
        platform::create_private_dir(&home.state_dir())?;
        let path = Self::path(home);
        let mut file = platform::open_private(&path)?;
        for _ in 0..TRIES {
            match file.try_lock() {
                Err(TryLockError::WouldBlock) => tokio::time::sleep(Duration::from_millis(1)).await,
                Err(TryLockError::Error(error)) => return Err(error),
                Ok(()) => {
                    // Only a hint for error messages, so a full disk need not stop the daemon.
                    let _ = file
                        .set_len(0)
                        .and_then(|()| write!(file, "{}", std::process::id()));
                    return Ok(Some(Self {
                        file: same_file::Handle::from_file(file)?,
                        path,
                    }));
                }
            }
        }
        Ok(None)
    }

    pub fn is_held(home: &Home) -> bool {
        let file = File::open(Self::path(home));
        file.is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    pub fn holder(home: &Home) -> Option<u32> {
        let noted = fs::read_to_string(Self::path(home))
            .ok()
            .and_then(|pid| pid.parse().ok());
        noted.or_else(|| Some(Record::read(home)?.pid))
    }

    /// False once its file is deleted: then another daemon can start, and nobody finds this one.
    pub fn is_in_place(&self) -> bool {
        same_file::Handle::from_path(&self.path).is_ok_and(|found| found == self.file)
    }

    fn path(home: &Home) -> PathBuf {
        home.state("daemon.lock")
    }
}
