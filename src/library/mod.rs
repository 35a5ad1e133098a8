//! Answers kept in SQLite, by picture and question, so that nothing is paid for twice. Holds no image.

pub mod batch;
mod catalogue;
mod copies;
pub mod export;
mod reader;
mod schema;
pub mod search;
mod store;
mod terms;
mod walk;

use std::{
    path::PathBuf,
    sync::{Arc, Mutex},
};

pub use reader::{Looked, Reader};
use rusqlite::Connection;
pub use store::Forget;

use crate::{
    config::Home,
    error::{Code, Failure, Result},
};

#[derive(Clone)]
pub struct Library {
    connection: Arc<Mutex<Connection>>,
    file: PathBuf,
}

impl Library {
    pub async fn open(home: &Home) -> Result<Self> {
        let file = home.state("library.db");
        let open = move || match schema::open(&file) {
            Ok(connection) => Ok(Self {
                connection: Arc::new(Mutex::new(connection)),
                file,
            }),
            Err(error) => Err(error.about(&file)),
        };
        tokio::task::spawn_blocking(open)
            .await
            .unwrap_or_else(|_| Err(Failure::cancelled()))
    }

    pub fn in_memory() -> Self {
        let mut connection = Connection::open_in_memory().expect("memory for an empty database");
        schema::migrate(&mut connection, schema::MIGRATIONS).expect("the migrations are tested");
        Self {
            connection: Arc::new(Mutex::new(connection)),
            file: ":memory:".into(),
        }
    }

    /// Runs `work` off the async threads. Once started it finishes, even if the caller is cancelled.
    async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Connection) -> Result<T, Error> + Send + 'static,
    ) -> Result<T> {
        let Self { connection, file } = self.clone();
        let task = tokio::task::spawn_blocking(move || {
            work(&mut connection.lock().unwrap()).map_err(|e| e.about(&file))
        });
        task.await.unwrap_or_else(|_| Err(Failure::cancelled()))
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
    fn about(self, file: &std::path::Path) -> Failure {
        use rusqlite::ErrorCode::{DatabaseCorrupt, NotADatabase};
        let cause = format!("The library {} cannot be used: {self}", file.display());
        match self {
            Self::Reported(failure) => failure,
            Self::Sqlite(error)
                if matches!(
                    error.sqlite_error_code(),
                    Some(DatabaseCorrupt | NotADatabase)
                ) =>
            {
                Code::Storage.with_fix(
                    cause,
                    "It was left untouched: restore it, or move it away to start afresh.",
                )
            }
            _ => Code::Storage.because(cause),
        }
    }
}

/// The names by which users and agents know rows: `res_12` is one answer, `run_3` the answers of one read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Id {
    Result(i64),
    Run(i64),
}

impl std::str::FromStr for Id {
    type Err = Failure;

    fn from_str(text: &str) -> Result<Self> {
        let number = |prefix| text.trim().strip_prefix(prefix)?.parse().ok();
        let id = number("res_")
            .map(Self::Result)
            .or(number("run_").map(Self::Run));
        id.ok_or_else(|| {
            Code::BadArgument.because(format!(
                "{:?} is not an id like res_12 or run_3",
                crate::text::prefix(text, 60)
            ))
        })
    }
}

impl std::fmt::Display for Id {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Result(number) => write!(f, "res_{number}"),
            Self::Run(number) => write!(f, "run_{number}"),
        }
    }
}

impl Id {
    pub fn unknown(self) -> Failure {
        Code::BadArgument.because(format!("The library has no {self}"))
    }
}
