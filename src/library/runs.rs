//! The record of one `read`: which answers it has, in which order, and what it tried in vain.

use std::{collections::HashMap, path::PathBuf};

use rusqlite::{Connection, OptionalExtension, params};

use super::Error;
use crate::{paths::PathText, reading::Subject};

/// Old runs only serve to list their results again.
const RUNS_KEPT: i64 = 200;

pub(super) struct Run {
    pub id: i64,
    positions: HashMap<PathBuf, i64>,
}

impl Run {
    pub fn begin(connection: &Connection, files: Vec<PathBuf>) -> Result<Self, Error> {
        let id =
            connection.query_row("INSERT INTO runs DEFAULT VALUES RETURNING id", [], |row| {
                row.get(0)
            })?;
        connection.execute("DELETE FROM runs WHERE id <= ?", [id - RUNS_KEPT])?;
        Ok(Self {
            id,
            positions: files.into_iter().zip(0..).collect(),
        })
    }

    pub fn add(
        &self,
        connection: &Connection,
        result: i64,
        subject: &Subject,
    ) -> Result<(), Error> {
        // Through `runs`, since a long run may have been dropped meanwhile.
        let mut insert = connection.prepare_cached(
            "INSERT OR REPLACE INTO run_items SELECT id, ?2, ?3, ?4 FROM runs WHERE id = ?1",
        )?;
        let page = subject.page_number().unwrap_or(0);
        for path in &subject.paths {
            // By file, and within a file by page.
            let position = self.positions[path] << u32::BITS | i64::from(page);
            insert.execute(params![
                self.id,
                position,
                result,
                PathText::of(path).as_stored()
            ])?;
        }
        Ok(())
    }

    pub fn record_try(&self, connection: &Connection, sha256: &str) -> Result<(), Error> {
        let mut insert = connection
            .prepare_cached("INSERT OR REPLACE INTO tries SELECT ?2, id FROM runs WHERE id = ?1")?;
        insert.execute(params![self.id, sha256])?;
        Ok(())
    }
}

/// The last run that tried this picture in vain.
pub(super) fn last_try(connection: &Connection, sha256: &str) -> Result<Option<i64>, Error> {
    let mut statement = connection.prepare_cached("SELECT run FROM tries WHERE sha256 = ?")?;
    Ok(statement.query_row([sha256], |row| row.get(0)).optional()?)
}
