//! Answers kept in SQLite, so that they can be searched and are not paid for twice. Holds no image.

mod answers;
pub mod batch;
mod cache;
mod claims;
pub mod export;
mod folders;
mod forget;
mod id;
mod reports;
mod runs;
mod schema;
pub mod search;
mod sightings;
mod v1;

#[cfg(test)]
mod tests;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

pub use cache::LibraryCache;
pub use forget::Forget;
pub use id::Id;
use parking_lot::Mutex;
pub use reports::{ReportBy, StoredAnswer, StoredReport};
use rusqlite::{Connection, ErrorCode};

use crate::{
    config::Home,
    error::{Code, Failure, Result, run_blocking},
};

const FILE_NAME: &str = "library.db";

#[derive(Clone)]
pub struct Library {
    connection: Arc<Mutex<Connection>>,
    /// `None` for a library in memory.
    file: Option<PathBuf>,
}

impl Library {
    pub async fn open(home: &Home) -> Result<Self> {
        let file = home.state(FILE_NAME);
        run_blocking(move || match schema::open(&file) {
            Ok(connection) => {
                // Here, as the proxy may never be used again. A failure is ignored, since a
                // library that cannot be written can still be read.
                let _ = reports::remove_expired(&connection);
                Ok(Self::new(connection, Some(file)))
            }
            Err(error) => Err(error.about(Some(&file))),
        })
        .await
    }

    /// Reads every page, and returns how many answers there are. `None` if there is no library yet.
    pub async fn check(home: &Home) -> Result<Option<u32>> {
        if !home.state(FILE_NAME).exists() {
            return Ok(None);
        }
        let library = Self::open(home).await?;
        library
            .run(|connection| {
                let verdict: String =
                    connection.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
                if verdict != "ok" {
                    let damage = rusqlite::ffi::Error::new(rusqlite::ffi::SQLITE_CORRUPT);
                    return Err(rusqlite::Error::SqliteFailure(
                        damage,
                        Some(crate::text::one_line(&verdict, 120)),
                    )
                    .into());
                }
                Ok(connection.query_row("SELECT count(*) FROM results", [], |row| row.get(0))?)
            })
            .await
    }

    pub fn in_memory() -> Self {
        let mut connection = Connection::open_in_memory().expect("memory for an empty database");
        schema::migrate(&mut connection, schema::MIGRATIONS).expect("the migrations are tested");
        Self::new(connection, None)
    }

    fn new(connection: Connection, file: Option<PathBuf>) -> Self {
        Self {
            connection: Arc::new(Mutex::new(connection)),
            file,
        }
    }

    /// Runs `work` off the async threads. Once started it finishes, even if it is cancelled.
    async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Connection) -> Result<T, Error> + Send + 'static,
    ) -> Result<T> {
        let Self { connection, file } = self.clone();
        run_blocking(move || work(&mut connection.lock()).map_err(|it| it.about(file.as_deref())))
            .await
    }
}

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error(transparent)]
    Reported(#[from] Failure),
}

impl Error {
    fn about(self, file: Option<&Path>) -> Failure {
        let place = file.unwrap_or(Path::new("in memory")).display();
        let cause = format!("The library {place} cannot be used: {self}");
        match self {
            Self::Reported(failure) => failure,
            Self::Sqlite(error) if is_damage(&error) => Code::Storage.with_fix(
                cause,
                "It was left untouched: restore it, or move it away to start afresh.",
            ),
            _ => Code::Storage.because(cause),
        }
    }
}

fn is_damage(error: &rusqlite::Error) -> bool {
    matches!(
        error.sqlite_error_code(),
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase)
    )
}
