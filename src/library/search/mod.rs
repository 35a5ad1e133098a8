//! Finding answers: by words, file name, path, picture, run or id.

mod filter;
mod found;
mod plan;
pub(super) mod terms;

use filter::Sql;
pub use filter::{Filter, Place, Window};
pub use found::{Found, StoredSubject};
pub(super) use plan::Plan;
use rusqlite::{OptionalExtension, Row, params_from_iter};
use serde::Serialize;

use super::{Id, Library};
use crate::{error::Result, paths::PathText};

pub struct Page {
    pub total: u64,
    pub results: Vec<Found>,
    /// No answer has all of the words, so these have only some.
    pub is_partial_match: bool,
}

#[derive(Serialize)]
pub struct Pictures {
    pub total: u32,
    pub results: Vec<PictureCount>,
}

#[derive(Serialize)]
pub struct PictureCount {
    pub sha256: String,
    pub filename: String,
    pub path: Option<PathText>,
    pub answers: u32,
}

impl Library {
    pub async fn search(&self, filter: Filter, window: Window) -> Result<Page> {
        self.run(move |connection| {
            let mut results = Vec::new();
            let plan = Plan::new(connection, &filter)?;
            let words = filter.words.as_deref().unwrap_or_default();
            plan.for_each(connection, window, |found| {
                let passage = terms::passage(&found.text, words);
                results.push(Found { passage, ..found });
                Ok(())
            })?;
            Ok(Page {
                total: plan.total,
                results,
                is_partial_match: plan.is_partial_match,
            })
        })
        .await
    }

    /// The oldest answer about the whole picture from the user's main model, or the nearest to it.
    pub async fn best_answer(&self, sha256: &str) -> Result<Option<Id>> {
        // From worst to least bad: a crop or a comparison, a retired row, a row whose subjects are
        // unknown, a later page, OCR, a fallback's answer.
        let sql = Sql::new("SELECT id FROM results WHERE id IN (")
            .append(&filter::ids_about(sha256))
            .then(
                ") ORDER BY
                EXISTS (SELECT 1 FROM subjects
                        WHERE result = id AND (position > 0 OR crop IS NOT NULL)),
                variant GLOB 'retired *',
                id NOT IN (SELECT result FROM subjects WHERE result = id),
                (SELECT coalesce(max(page), 1) FROM subjects WHERE result = id),
                model = 'local/ocr', stood_in, id",
            );
        self.run(move |connection| {
            let id =
                connection.query_row(&sql.text, params_from_iter(&sql.values), |row| row.get(0));
            Ok(id.optional()?.map(Id::Result))
        })
        .await
    }

    /// Those with the newest answers first.
    pub async fn pictures(&self, window: Window) -> Result<Pictures> {
        self.run(move |connection| {
            let total =
                connection.query_row("SELECT count(DISTINCT sha256) FROM results", [], |row| {
                    row.get(0)
                })?;
            let mut statement = connection.prepare(
                "SELECT page.sha256, filename, answers,
                        (SELECT min(path) FROM paths WHERE sha256 = page.sha256) AS path
                 FROM (SELECT sha256, max(id) AS id, count(*) AS answers FROM results
                       GROUP BY sha256 ORDER BY id DESC LIMIT ? OFFSET ?) AS page
                 JOIN results USING (id) ORDER BY id DESC",
            )?;
            let bounds = [window.limit, window.offset].map(|it| it.try_into().unwrap_or(i64::MAX));
            let results = statement
                .query_map(bounds, PictureCount::from_row)?
                .collect::<Result<_, _>>()?;
            Ok(Pictures { total, results })
        })
        .await
    }
}

impl PictureCount {
    fn from_row(row: &Row) -> rusqlite::Result<Self> {
        let path: Option<String> = row.get("path")?;
        Ok(Self {
            sha256: row.get("sha256")?,
            filename: row.get("filename")?,
            path: path.map(PathText::from_stored),
            answers: row.get("answers")?,
        })
    }
}
