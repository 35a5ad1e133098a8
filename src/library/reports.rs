//! The reports that stand in for images in other agents' conversations.

use std::path::PathBuf;

use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension, Row, params, types::Type};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{Error, Library};
use crate::{error::Result, paths::PathText, reading::report::Report, text};

const DAY_SECONDS: i64 = 24 * 60 * 60;
const KEPT_UNUSED_SECONDS: i64 = 30 * DAY_SECONDS;

#[derive(Clone)]
pub struct StoredReport {
    pub key: String,
    pub asked: String,
    pub seen: String,
    pub sent_sha256: String,
    pub sha256: String,
    pub size: Option<(u32, u32)>,
    pub path: Option<PathBuf>,
    pub report: Report,
    /// One for each page. `None` for a failure, and for an answer that another try may better.
    pub answer: Option<Vec<StoredAnswer>>,
}

#[derive(Clone, Deserialize, Serialize)]
pub struct StoredAnswer {
    pub page: Option<u32>,
    pub text: String,
    pub model: String,
    pub notes: Vec<String>,
}

#[derive(Clone)]
pub enum ReportBy {
    Asked(String),
    Seen(String),
}

impl StoredReport {
    pub fn is_final(&self) -> bool {
        self.answer.is_some()
    }
}

impl Library {
    /// For each list of keys, the report under the first that has one.
    pub async fn find_reports(
        &self,
        wanted: Vec<Vec<String>>,
    ) -> Result<Vec<Option<StoredReport>>> {
        self.run(move |connection| {
            remove_expired(connection)?;
            wanted
                .iter()
                .map(|keys| first_of(connection, keys))
                .collect()
        })
        .await
    }

    /// The last final one.
    pub async fn latest_report(&self, by: ReportBy) -> Result<Option<StoredReport>> {
        let (column, value) = match by {
            ReportBy::Asked(value) => ("asked", value),
            ReportBy::Seen(value) => ("seen", value),
        };
        let sql = format!(
            "SELECT * FROM reports WHERE {column} = ? AND answer NOT NULL ORDER BY rowid DESC"
        );
        self.run(move |connection| Ok(connection.query_row(&sql, [value], from_row).optional()?))
            .await
    }

    /// Removes what is under `replaces`. Returns the report that the key now has: another request
    /// may have stored one first.
    pub async fn keep_report(&self, new: StoredReport, replaces: String) -> Result<StoredReport> {
        self.run(move |connection| {
            let transaction = connection.transaction()?;
            transaction.execute("DELETE FROM reports WHERE key = ?", [replaces])?;
            let path = new.path.as_deref().map(PathText::of);
            transaction.execute(
                "INSERT OR IGNORE INTO reports VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                params![
                    new.key,
                    new.asked,
                    new.seen,
                    new.sent_sha256,
                    new.sha256,
                    new.size.map(|(width, _)| width),
                    new.size.map(|(_, height)| height),
                    path.as_ref().map(PathText::as_stored),
                    text::to_json(&new.report),
                    new.answer.as_ref().map(text::to_json),
                    now(),
                ],
            )?;
            let kept = find(&transaction, &new.key)?;
            transaction.commit()?;
            Ok(kept.unwrap_or(new))
        })
        .await
    }
}

fn first_of(connection: &Connection, keys: &[String]) -> Result<Option<StoredReport>, Error> {
    for key in keys {
        if let Some(stored) = find(connection, key)? {
            return Ok(Some(stored));
        }
    }
    Ok(None)
}

/// Most requests only read, so that they wait for no other process.
fn find(connection: &Connection, key: &str) -> Result<Option<StoredReport>, Error> {
    let mut statement = connection.prepare_cached("SELECT * FROM reports WHERE key = ?")?;
    let found = statement.query_row([key], |row| {
        Ok((from_row(row)?, row.get::<_, i64>("used")?))
    });
    let Some((stored, used)) = found.optional()? else {
        return Ok(None);
    };
    if used < now() - DAY_SECONDS {
        connection.execute(
            "UPDATE reports SET used = ? WHERE key = ?",
            params![now(), key],
        )?;
    }
    Ok(Some(stored))
}

pub(super) fn remove_expired(connection: &Connection) -> Result<(), Error> {
    let oldest = now() - KEPT_UNUSED_SECONDS;
    let mut any = connection.prepare_cached("SELECT 1 FROM reports WHERE used < ?")?;
    if any.exists([oldest])? {
        connection.execute("DELETE FROM reports WHERE used < ?", [oldest])?;
    }
    Ok(())
}

fn from_row(row: &Row) -> rusqlite::Result<StoredReport> {
    let report: String = row.get("report")?;
    let answer: Option<String> = row.get("answer")?;
    let path: Option<String> = row.get("path")?;
    let width: Option<u32> = row.get("width")?;
    Ok(StoredReport {
        key: row.get("key")?,
        sent_sha256: row.get("sent_sha256")?,
        sha256: row.get("sha256")?,
        size: width.zip(row.get("height")?),
        path: path.map(|path| PathText::from_stored(path).to_path()),
        asked: row.get("asked")?,
        seen: row.get("seen")?,
        report: from_json(&report)?,
        answer: answer.as_deref().map(from_json).transpose()?,
    })
}

fn from_json<T: DeserializeOwned>(json: &str) -> rusqlite::Result<T> {
    serde_json::from_str(json)
        .map_err(|error| rusqlite::Error::FromSqlConversionFailure(0, Type::Text, error.into()))
}

fn now() -> i64 {
    Timestamp::now().as_second()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::library::schema::{MIGRATIONS, migrate};

    #[test]
    fn a_report_of_schema_4_keeps_its_text_and_its_answer() {
        let mut connection = Connection::open_in_memory().unwrap();
        migrate(&mut connection, &MIGRATIONS[..4]).unwrap();
        let insert = "INSERT INTO reports VALUES ('k', 'a', 's', 'aa', 'aa', 1, 1, NULL, ?, ?, 0)";
        let report = r#"{"text":"told","shorter":{"advice":"","text":""}}"#;
        let answer = r#"{"text":"seen","model":"m","notes":[]}"#;
        connection.execute(insert, [report, answer]).unwrap();

        migrate(&mut connection, MIGRATIONS).unwrap();
        let stored = find(&connection, "k").unwrap().unwrap();
        assert_eq!(stored.report.text, "told");
        assert_eq!(stored.answer.unwrap()[0].text, "seen");
    }
}
