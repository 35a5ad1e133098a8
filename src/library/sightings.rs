//! Which paths held which pictures.

use std::path::{Path, PathBuf};

use rusqlite::{Connection, OptionalExtension};

use super::{Error, Library};
use crate::{error::Result, paths::PathText, reading::Subject};

pub(super) fn record(connection: &Connection, subjects: &[Subject]) -> Result<(), Error> {
    let mut upsert = connection.prepare_cached(
        "INSERT INTO paths VALUES (?1, ?2, ?3)
         ON CONFLICT DO UPDATE SET sha256 = ?3 WHERE sha256 != ?3",
    )?;
    for subject in subjects {
        for path in &subject.paths {
            let text = PathText::of(path);
            upsert.execute([text.as_stored(), &text.file_name(), &subject.sha256])?;
            if path.to_str().is_none() {
                // Version 1 stored such a name with its stray bytes lost.
                connection.execute("DELETE FROM paths WHERE path = ?", [path.to_string_lossy()])?;
            }
        }
    }
    Ok(())
}

pub(super) fn paths_of(connection: &Connection, sha256: &str) -> Result<Vec<PathBuf>, Error> {
    let mut statement = connection.prepare_cached("SELECT path FROM paths WHERE sha256 = ?")?;
    let paths = statement.query_map([sha256], path_in)?;
    Ok(paths.collect::<Result<_, _>>()?)
}

fn path_in(row: &rusqlite::Row) -> rusqlite::Result<PathBuf> {
    Ok(PathText::from_stored(row.get(0)?).to_path())
}

impl Library {
    /// Where a picture was last seen whose hash starts with these hex digits.
    pub async fn paths_by_hash(&self, start: &str) -> Result<Vec<PathBuf>> {
        let pattern = format!("{start}*");
        self.run(move |connection| {
            let mut statement = connection.prepare(
                "SELECT path FROM paths WHERE sha256 GLOB ?1
                 UNION SELECT path FROM reports WHERE sha256 GLOB ?1 AND path IS NOT NULL",
            )?;
            let paths = statement.query_map([pattern], path_in)?;
            Ok(paths.collect::<Result<_, _>>()?)
        })
        .await
    }

    /// The hash of the picture that `path` held when it was last read.
    pub async fn last_seen_at(&self, path: &Path) -> Result<Option<String>> {
        let path = PathText::of(path);
        self.run(move |connection| {
            let sql = "SELECT sha256 FROM paths WHERE path = ?";
            Ok(connection
                .query_row(sql, [path.as_stored()], |row| row.get(0))
                .optional()?)
        })
        .await
    }
}
