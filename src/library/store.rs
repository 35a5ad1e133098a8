//! Writing answers, fetching one by its key, and removing them.

use std::path::{Path, PathBuf};

use rusqlite::{Connection, OptionalExtension, Row, params};
use serde_json::json;

use super::{Error, Library, catalogue::Catalogued, terms};
use crate::{
    error::{Code, Result},
    picture::likeness::Signature,
    text,
    vision::Answer,
};

/// Old runs only serve to list their results again.
const RUNS_KEPT: i64 = 200;

pub(super) struct NewResult {
    pub sha256: String,
    pub variant: String,
    pub question: String,
    pub catalogued: Catalogued,
    pub answer: Answer,
    pub signature: Option<Signature>,
    pub cut_off_at: Option<u32>,
    pub copy_of: Option<i64>,
}

pub(super) struct Stored {
    pub id: i64,
    pub sha256: String,
    pub question: String,
    pub catalogued: Catalogued,
    pub answer: Answer,
    pub cut_off_at: Option<u32>,
}

/// A path that held a picture, and its place in a run if it was read in one.
#[derive(Clone)]
pub(super) struct Sighting {
    pub path: PathBuf,
    pub run_and_position: Option<(i64, i64)>,
}

pub enum Forget {
    Answer(i64),
    Picture { sha256: String },
    Everything,
}

const STORED_COLUMNS: &str = "id, sha256, question, text, summary, tags, model, notes, cut_off_at";

fn to_stored(row: &Row) -> rusqlite::Result<Stored> {
    let cut_off_at: Option<u32> = row.get(8)?;
    let catalogued = Catalogued {
        text: row.get(3)?,
        summary: row.get(4)?,
        tags: list(row, 5)?,
    };
    let answer = Answer {
        text: row.get(3)?,
        model: row.get(6)?,
        notes: list(row, 7)?,
        is_cut_off: cut_off_at.is_some(),
        ..Answer::default()
    };
    Ok(Stored {
        id: row.get(0)?,
        sha256: row.get(1)?,
        question: row.get(2)?,
        catalogued,
        answer,
        cut_off_at,
    })
}

pub(super) fn list(row: &Row, column: usize) -> rusqlite::Result<Vec<String>> {
    Ok(serde_json::from_str(&row.get::<_, String>(column)?).unwrap_or_default())
}

pub(super) fn find(
    connection: &Connection,
    sha256: &str,
    variant: &str,
) -> Result<Option<Stored>, Error> {
    let sql = format!("SELECT {STORED_COLUMNS} FROM results WHERE sha256 = ? AND variant = ?");
    Ok(connection
        .prepare_cached(&sql)?
        .query_row([sha256, variant], to_stored)
        .optional()?)
}

pub(super) fn by_id(connection: &Connection, id: i64) -> Result<Option<Stored>, Error> {
    let sql = format!("SELECT {STORED_COLUMNS} FROM results WHERE id = ?");
    Ok(connection
        .prepare_cached(&sql)?
        .query_row([id], to_stored)
        .optional()?)
}

/// Commits one answer. An earlier answer to the same question is replaced, and its id kept.
pub(super) fn save(
    connection: &mut Connection,
    result: &NewResult,
    sightings: &[Sighting],
) -> Result<i64, Error> {
    let NewResult {
        sha256,
        variant,
        question,
        catalogued,
        answer,
        signature,
        cut_off_at,
        copy_of,
    } = result;
    let filename = sightings
        .first()
        .map(|sighting| file_name(&sighting.path))
        .unwrap_or_default();
    let (tags, notes) = (
        json!(catalogued.tags).to_string(),
        json!(answer.remarks().collect::<Vec<_>>()).to_string(),
    );
    let (time, signature) = (text::now(), signature.as_ref().map(Signature::to_bytes));
    let Catalogued { summary, text, .. } = catalogued;
    let upsert = "
        INSERT INTO results (sha256, variant, filename, question, model, summary, tags, notes, cut_off_at, time, signature, copy_of, text)
        VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13)
        ON CONFLICT DO UPDATE SET (model, summary, tags, notes, cut_off_at, time, signature, copy_of, text)
            = (?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13) WHERE ?9 IS NULL OR cut_off_at IS NOT NULL
        RETURNING id";
    let values = params![
        sha256,
        variant,
        filename,
        question,
        answer.model,
        summary,
        tags,
        notes,
        cut_off_at,
        time,
        signature,
        copy_of,
        text
    ];
    let transaction = connection.transaction()?;
    let id: Option<i64> = transaction
        .prepare_cached(upsert)?
        .query_row(values, |row| row.get(0))
        .optional()?;
    let id = id.ok_or_else(|| {
        Code::EmptyResponse.with_fix(
            "The new answer was cut off, so the old one stays",
            "Raise maxTokens.",
        )
    })?;
    // Copies had the answer that is now replaced.
    transaction
        .prepare_cached("DELETE FROM results WHERE copy_of = ?")?
        .execute([id])?;
    // Not the question: "invoice or photo?" would make every picture an invoice.
    let gist = terms::for_index(&format!(
        "{} {} {filename}",
        catalogued.summary,
        catalogued.tags.join(" ")
    ));
    let index = "INSERT OR REPLACE INTO search (rowid, gist, body) VALUES (?, ?, ?)";
    transaction.prepare_cached(index)?.execute(params![
        id,
        gist,
        terms::for_index(&catalogued.text)
    ])?;
    note_sightings(&transaction, id, sha256, sightings)?;
    transaction.commit()?;
    Ok(id)
}

pub(super) fn note_sightings(
    connection: &Connection,
    result: i64,
    sha256: &str,
    sightings: &[Sighting],
) -> Result<(), Error> {
    for Sighting {
        path,
        run_and_position,
    } in sightings
    {
        let sql = "INSERT INTO paths VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET sha256 = ?3 WHERE sha256 != ?3";
        connection.prepare_cached(sql)?.execute([
            &*path.to_string_lossy(),
            &file_name(path),
            sha256,
        ])?;
        if let Some((run, position)) = run_and_position {
            let sql =
                "INSERT OR REPLACE INTO run_items SELECT id, ?2, ?3, ?4 FROM runs WHERE id = ?1";
            connection.prepare_cached(sql)?.execute(params![
                run,
                position,
                result,
                path.to_string_lossy()
            ])?;
        }
    }
    Ok(())
}

pub(super) fn begin_run(connection: &Connection) -> Result<i64, Error> {
    let run: i64 =
        connection.query_row("INSERT INTO runs DEFAULT VALUES RETURNING id", [], |row| {
            row.get(0)
        })?;
    connection.execute("DELETE FROM runs WHERE id <= ?", [run - RUNS_KEPT])?;
    Ok(run)
}

pub(super) fn file_name(path: &Path) -> String {
    path.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

impl Library {
    /// The hash of the picture that `path` held when it was last read.
    pub async fn last_seen_at(&self, path: PathBuf) -> Result<Option<String>> {
        let sql = "SELECT sha256 FROM paths WHERE path = ?";
        self.run(move |connection| {
            Ok(connection
                .query_row(sql, [path.to_string_lossy()], |row| row.get(0))
                .optional()?)
        })
        .await
    }

    /// Returns how many answers were removed. Leaves no trace of them in the database's files.
    pub async fn forget(&self, what: Forget) -> Result<usize> {
        self.run(move |connection| {
            let (id, sha256) = match what {
                Forget::Answer(id) => (Some(id), None),
                Forget::Picture { sha256 } => (None, Some(sha256)),
                Forget::Everything => (None, None),
            };
            let transaction = connection.transaction()?;
            let delete =
                "DELETE FROM results WHERE (?1 IS NULL OR id = ?1) AND (?2 IS NULL OR sha256 = ?2)";
            let removed = transaction.execute(delete, params![id, sha256])?;
            transaction.execute_batch(
                "DELETE FROM paths WHERE sha256 NOT IN (SELECT sha256 FROM results);
                 INSERT INTO search (search) VALUES ('optimize')",
            )?;
            transaction.commit()?;
            // Deleted words linger in index segments, free space and the log until each is rewritten.
            connection.execute_batch("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")?;
            Ok(removed)
        })
        .await
    }
}
