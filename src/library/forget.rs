//! Removing answers so that no trace of them stays in the database's files.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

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
    /// All about the picture whose hash starts with these hex digits.
    Hash(String),
    Everything,
}

impl Library {
    /// Returns how many answers were erased, with any that an earlier call could only remove.
    pub async fn forget(&self, what: Forget) -> Result<usize> {
        self.run(move |connection| {
            // It may be named by its place in a list, which a second try must find unchanged.
            if matches!(what, Forget::Answer(_)) {
                connection.execute_batch("INSERT INTO unerased VALUES (0)")?;
                empty_log(connection, "Nothing was removed, since text")?;
            }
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
    let hashes = match what {
        Forget::Answer(id) => {
            return Ok(connection.execute("DELETE FROM results WHERE id = ?", [id])?);
        }
        Forget::Everything => {
            connection.execute_batch("DELETE FROM tries")?;
            let reports = connection.execute("DELETE FROM reports", [])?;
            return Ok(reports + connection.execute("DELETE FROM results", [])?);
        }
        Forget::Hash(start) => vec![start.clone()],
        Forget::File { path, sha256 } => [
            pictures_held_by(connection, path)?,
            Vec::from_iter(sha256.clone()),
        ]
        .concat(),
    };
    hashes
        .iter()
        .map(|hash| remove_about(connection, hash))
        .sum()
}

fn remove_about(connection: &Connection, hash_start: &str) -> Result<usize, Error> {
    const ANSWERS: &str = "DELETE FROM results
        WHERE sha256 GLOB ?1 OR id IN (SELECT result FROM subjects WHERE sha256 GLOB ?1)";
    const REPORTS: &str = "DELETE FROM reports WHERE sent_sha256 GLOB ?1
        OR sent_sha256 IN (SELECT sent_sha256 FROM reports WHERE sha256 GLOB ?1)";
    let pattern = [format!("{hash_start}*")];
    connection.execute("DELETE FROM tries WHERE sha256 GLOB ?", pattern.clone())?;
    Ok(connection.execute(ANSWERS, pattern.clone())? + connection.execute(REPORTS, pattern)?)
}

/// Under any name that leads to it.
fn pictures_held_by(connection: &Connection, path: &Path) -> Result<Vec<String>, Error> {
    let mut statement = connection.prepare(
        "SELECT path, sha256 FROM (SELECT path, sha256 FROM paths
                                   UNION ALL SELECT path, sha256 FROM past_paths
                                   UNION ALL SELECT path, sha256 FROM reports)
         WHERE instr(path, ?1) OR instr(path, ?2)",
    )?;
    let real = paths::real(path);
    let name = PathText::of(path).file_name();
    let mut rows = statement.query([&name, &PathText::of(&real).file_name()])?;
    let mut pictures = Vec::new();
    while let Some(row) = rows.next()? {
        let stored: String = row.get(0)?;
        // Version 1 did not always record the folder, so any that exists may be it.
        let is_it = if stored == name {
            real.parent().is_some_and(Path::is_dir)
        } else {
            paths::real(&PathText::from_stored(stored).to_path()) == real
        };
        if is_it {
            pictures.push(row.get(1)?);
        }
    }
    Ok(pictures)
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
    empty_log(
        connection,
        "The answers are no longer listed, but their text",
    )?;
    let erased: i64 =
        connection.query_row("SELECT sum(answers) FROM unerased", [], |row| row.get(0))?;
    connection.execute_batch("DELETE FROM unerased")?;
    Ok(erased as usize)
}

fn empty_log(connection: &Connection, subject: &str) -> Result<(), Error> {
    connection.busy_timeout(PATIENCE_WITH_READERS)?;
    let is_blocked: bool =
        connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    if !is_blocked {
        return Ok(());
    }
    let cause = format!(
        "{subject} cannot be erased from the library's files while another process is reading them"
    );
    Err(Code::Storage
        .with_fix(cause, "Close it, and run this command again.")
        .into())
}
