//! One answer as searches and exports give it.

use rusqlite::{Connection, Row, params_from_iter};
use serde::Serialize;

use super::filter::Sql;
use crate::{
    library::{Error, Id, answers::list},
    paths::PathText,
    picture::Rect,
    reading::report::short_hash,
};

#[derive(Clone, Serialize)]
pub struct Found {
    pub result_id: Id,
    pub filename: String,
    /// The matching files that held this picture when last read.
    pub paths: Vec<PathText>,
    pub sha256: String,
    /// `None` where format version 1 did not record them.
    pub subjects: Option<Vec<StoredSubject>>,
    pub question: String,
    pub summary: String,
    pub tags: Vec<String>,
    pub model: String,
    pub time: String,
    pub notes: Vec<String>,
    /// Where the words of a search are in its text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub passage: Option<String>,
    /// Lists leave it out.
    #[serde(skip)]
    pub text: String,
}

#[derive(Clone, Serialize)]
pub struct StoredSubject {
    pub sha256: String,
    pub filename: String,
    pub crop: Option<Rect>,
    pub page: Option<u32>,
    /// When it appears, if it is a frame.
    pub seconds: Option<f64>,
}

impl Found {
    pub(super) fn fetch(connection: &Connection, id: i64, on_paths: &Sql) -> Result<Self, Error> {
        let mut statement = connection.prepare_cached(
            "SELECT id, filename, sha256, question, summary, tags, model, time, notes, text
             FROM results WHERE id = ?",
        )?;
        let mut found = statement.query_row([id], Self::from_row)?;
        found.subjects = Some(subjects(connection, id)?).filter(|subjects| !subjects.is_empty());
        found.paths = paths(connection, &found.sha256, on_paths)?;
        let names: Vec<String> = found.paths.iter().map(PathText::file_name).collect();
        if !names.is_empty() && !names.contains(&found.filename) {
            found.filename.clone_from(&names[0]);
        }
        Ok(found)
    }

    fn from_row(row: &Row) -> rusqlite::Result<Self> {
        Ok(Self {
            result_id: Id::Result(row.get("id")?),
            filename: row.get("filename")?,
            paths: Vec::new(),
            sha256: row.get("sha256")?,
            subjects: None,
            question: row.get("question")?,
            summary: row.get("summary")?,
            tags: list(row, "tags")?,
            model: row.get("model")?,
            time: row.get("time")?,
            notes: list(row, "notes")?,
            passage: None,
            text: row.get("text")?,
        })
    }

    /// What the answer is about, unless that is one whole picture.
    pub fn extent(&self) -> Option<String> {
        match self.subjects.as_deref() {
            None => Some("not recorded; may be a crop or a comparison".into()),
            Some([only]) => only.part(),
            Some(several) => {
                let names: Vec<String> = several.iter().map(StoredSubject::name_and_part).collect();
                Some(format!("comparison of {}", names.join(" and ")))
            }
        }
    }
}

impl StoredSubject {
    fn part(&self) -> Option<String> {
        let page = self.page.map(|page| match self.seconds {
            Some(seconds) => format!("frame {page} at {seconds} s"),
            None => format!("page {page}"),
        });
        let crop = self.crop.map(|crop| format!("crop {crop}"));
        page.into_iter()
            .chain(crop)
            .reduce(|page, crop| format!("{page}, {crop}"))
    }

    fn name_and_part(&self) -> String {
        let name = if self.filename.is_empty() {
            short_hash(&self.sha256)
        } else {
            self.filename.clone()
        };
        match self.part() {
            Some(part) => format!("{name} ({part})"),
            None => name,
        }
    }
}

fn subjects(connection: &Connection, id: i64) -> Result<Vec<StoredSubject>, Error> {
    let mut statement =
        connection.prepare_cached("SELECT * FROM subjects WHERE result = ? ORDER BY position")?;
    let subjects = statement.query_map([id], |row| {
        let crop: Option<String> = row.get("crop")?;
        let millis: Option<f64> = row.get("millis")?;
        Ok(StoredSubject {
            sha256: row.get("sha256")?,
            filename: row.get("filename")?,
            crop: crop.and_then(|crop| crop.parse().ok()),
            page: row.get("page")?,
            seconds: millis.map(|millis| millis / 1000.0),
        })
    })?;
    Ok(subjects.collect::<Result<_, _>>()?)
}

fn paths(connection: &Connection, sha256: &str, conditions: &Sql) -> Result<Vec<PathText>, Error> {
    let sql = Sql::new("SELECT path FROM paths INDEXED BY paths_by_content WHERE sha256 = ?")
        .bind(sha256.to_owned())
        .append(conditions);
    let mut statement = connection.prepare_cached(&sql.text)?;
    let paths = statement.query_map(params_from_iter(&sql.values), |row| {
        row.get(0).map(PathText::from_stored)
    })?;
    Ok(paths.collect::<Result<_, _>>()?)
}
