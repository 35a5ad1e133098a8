//! Removing answers so that no trace of them stays in the database's files.

use std::{path::PathBuf, time::Duration};

use rusqlite::Connection;

use super::{Error, Library, schema::BUSY_TIMEOUT};
use crate::{
    error::{Code, Result},
    paths::{self, PathText},
};

/// Our own readers are done sooner. Anyone else's may stay for hours.
const PATIENCE_WITH_READERS: Duration = Duration::from_secs(2);

pub enum Forget {
    Answer(i64),
    /// All about the picture that the file holds now, and about any that it has held.
    File {
        path: PathBuf,
        sha256: Option<String>,
    },
    Everything,
}

impl Library {
    /// Returns how many answers were erased, with any that an earlier call could only remove.
    pub async fn forget(&self, what: Forget) -> Result<usize> {
        self.run(move |connection| {
            let transaction = connection.transaction()?;
            let removed = remove(&transaction, &what)?;
            transaction.execute("INSERT INTO unerased VALUES (?)", [removed as i64])?;
            remove_leftovers(&transaction)?;
            transaction.commit()?;
            erase(connection)
        })
        .await
    }
}

fn remove(connection: &Connection, what: &Forget) -> Result<usize, Error> {
    const BY_PICTURE: &str = "DELETE FROM results
        WHERE sha256 = ?1 OR id IN (SELECT result FROM subjects WHERE sha256 = ?1)";
    Ok(match what {
        Forget::Answer(id) => connection.execute("DELETE FROM results WHERE id = ?", [id])?,
        Forget::Everything => connection
            .execute_batch("DELETE FROM tries")
            .and_then(|()| connection.execute("DELETE FROM results", []))?,
        Forget::File { path, sha256 } => {
            let mut removed = 0;
            for picture in pictures_held_by(connection, path)?.iter().chain(sha256) {
                removed += connection.execute(BY_PICTURE, [picture])?;
                connection.execute("DELETE FROM tries WHERE sha256 = ?", [picture])?;
            }
            removed
        }
    })
}

fn pictures_held_by(connection: &Connection, path: &std::path::Path) -> Result<Vec<String>, Error> {
    let mut statement = connection.prepare(
        "SELECT sha256 FROM paths WHERE path IN (?1, ?2)
         UNION SELECT sha256 FROM past_paths WHERE path IN (?1, ?2, ?3)",
    )?;
    let as_named = PathText::of(path);
    let real = PathText::of(&paths::real(path));
    let names = [
        as_named.as_stored(),
        real.as_stored(),
        &as_named.file_name(),
    ];
    let hashes = statement.query_map(names, |row| row.get(0))?;
    Ok(hashes.collect::<Result<_, _>>()?)
}

fn remove_leftovers(connection: &Connection) -> Result<(), Error> {
    const ANSWERED: &str = "SELECT sha256 FROM results UNION ALL SELECT sha256 FROM subjects";
    Ok(connection.execute_batch(&format!(
        "DELETE FROM paths WHERE sha256 NOT IN ({ANSWERED});
         DELETE FROM past_paths WHERE sha256 NOT IN ({ANSWERED});
         INSERT INTO search (search) VALUES ('optimize')"
    ))?)
}

/// Deleted words linger in free space and in the log until each is rewritten.
fn erase(connection: &Connection) -> Result<usize, Error> {
    connection.execute_batch("VACUUM")?;
    connection.busy_timeout(PATIENCE_WITH_READERS)?;
    let is_blocked: bool =
        connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    if is_blocked {
        let cause = "The answers are no longer listed, but their text cannot be erased from the \
                     library's files while another process is reading them";
        return Err(Code::Storage
            .with_fix(cause, "Close it, and run this command again.")
            .into());
    }
    let erased: i64 =
        connection.query_row("SELECT sum(answers) FROM unerased", [], |row| row.get(0))?;
    connection.execute_batch("DELETE FROM unerased")?;
    Ok(erased as usize)
}
