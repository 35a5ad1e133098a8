//! Finding answers: by words, file name, path, picture, run or id.

use std::path::MAIN_SEPARATOR;

use rusqlite::{Connection, Row, params_from_iter, types::Value};
use serde::Serialize;

use super::{Error, Id, Library, store, terms};
use crate::{error::Result, picture::run_blocking, vision::Context};

/// Ranking costs time for each match, so a very common word ranks its newest matches and lists the rest after them.
const MAX_RANKED: i64 = 2000;

#[derive(Clone, Default)]
pub struct Filter {
    pub words: Option<String>,
    pub id: Option<Id>,
    pub filename: Option<String>,
    pub place: Option<Place>,
    pub recent: Option<u32>,
}

#[derive(Clone)]
pub enum Place {
    /// Wherever these bytes were read. Listed oldest first, so that an index stays the same.
    Picture {
        sha256: String,
    },
    Folder(String),
    PathContains(String),
}

impl Place {
    /// An image file means its content, a folder all below it, and anything else part of a path.
    pub async fn named(name: &str, context: &std::sync::Arc<Context>) -> Result<Self> {
        let (name, context) = (name.to_owned(), context.clone());
        run_blocking(move || {
            let path = context.caller.resolve(&name);
            Ok(match context.open(&path) {
                Ok(picture) => Self::Picture {
                    sha256: picture.sha256().into(),
                },
                Err(_) if path.is_dir() => Self::Folder(format!(
                    "{}{MAIN_SEPARATOR}",
                    path.to_string_lossy().trim_end_matches(MAIN_SEPARATOR)
                )),
                Err(_) if name.starts_with(['~', '.']) && name.contains('/') => {
                    Self::PathContains(path.to_string_lossy().into())
                }
                Err(_) => Self::PathContains(name),
            })
        })
        .await
    }
}

#[derive(Clone, Serialize)]
pub struct Found {
    pub result_id: String,
    pub filename: String,
    /// The matching files that held this picture when last read.
    pub paths: Vec<String>,
    pub sha256: String,
    pub question: String,
    pub summary: String,
    pub tags: Vec<String>,
    pub model: String,
    pub time: String,
    pub notes: Vec<String>,
    pub text: String,
}

pub struct Page {
    pub total: u64,
    pub results: Vec<Found>,
    /// No answer has all of the words, so these have only some.
    pub is_partial_match: bool,
}

#[derive(Serialize)]
pub struct PictureCount {
    pub sha256: String,
    pub filename: String,
    pub path: Option<String>,
    pub answers: u32,
}

impl Library {
    pub async fn search(&self, filter: Filter, limit: u64, offset: u64) -> Result<Page> {
        self.run(move |connection| {
            let mut results = Vec::new();
            let search = Search::plan(connection, &filter)?;
            search.for_each(connection, limit, offset, |found| {
                results.push(found);
                Ok(())
            })?;
            Ok(Page {
                total: search.total,
                results,
                is_partial_match: search.is_partial_match,
            })
        })
        .await
    }

    /// The pictures with the newest answers first, and how many there are in all.
    pub async fn pictures(&self, limit: u32, offset: u32) -> Result<(u32, Vec<PictureCount>)> {
        self.run(move |connection| {
            let total = connection.query_row("SELECT count(DISTINCT sha256) FROM results", [], |row| row.get(0))?;
            let mut statement = connection.prepare(
                "SELECT page.sha256, filename, (SELECT min(path) FROM paths WHERE sha256 = page.sha256), answers
                 FROM (SELECT sha256, max(id) AS id, count(*) AS answers FROM results GROUP BY sha256
                       ORDER BY id DESC LIMIT ? OFFSET ?) AS page JOIN results USING (id) ORDER BY id DESC",
            )?;
            let to_count = |row: &Row| {
                Ok(PictureCount { sha256: row.get(0)?, filename: row.get(1)?, path: row.get(2)?, answers: row.get(3)? })
            };
            Ok((total, statement.query_map([limit, offset], to_count)?.collect::<Result<_, _>>()?))
        })
        .await
    }
}

/// SQL with its values bound, never spliced.
#[derive(Clone, Default)]
struct Sql {
    text: String,
    values: Vec<Value>,
}

impl Sql {
    fn then<const N: usize>(mut self, text: &str, values: [Value; N]) -> Self {
        self.text.extend([" ", text]);
        self.values.extend(values);
        self
    }

    fn with(mut self, other: &Self) -> Self {
        self.values.extend_from_slice(&other.values);
        self.then(&other.text, [])
    }
}

pub(super) struct Search {
    /// Queries for result ids, whose rows follow one another.
    stages: Vec<Sql>,
    /// Conditions on the `paths` table.
    on_paths: Sql,
    pub total: u64,
    pub is_partial_match: bool,
}

impl Search {
    pub fn plan(connection: &Connection, filter: &Filter) -> Result<Self, Error> {
        let on_paths = path_conditions(filter);
        let words = filter
            .words
            .as_deref()
            .map(str::trim)
            .filter(|words| !words.is_empty());
        let expressions = words.and_then(terms::for_query);
        // Unary plus keeps FTS5 from running its query once for each id of the other conditions.
        let key = if expressions.is_some() {
            "+search.rowid"
        } else {
            "results.id"
        };
        let mut conditions = id_conditions(filter, &on_paths, key);
        let count = |from: &Sql| -> Result<u64, Error> {
            let sql = format!("SELECT count(*) {}", from.text);
            Ok(
                connection.query_row(&sql, params_from_iter(&from.values), |row| {
                    row.get::<_, i64>(0)
                })? as u64,
            )
        };
        let select = |column: &str, from: &Sql| {
            Sql::default()
                .then("SELECT", [])
                .then(column, [])
                .with(from)
        };

        let mut is_partial_match = false;
        let (stages, total) = if let Some((all, any)) = expressions {
            let matching = |expression: &str| {
                Sql::default()
                    .then(
                        "FROM search WHERE search MATCH ?",
                        [expression.to_owned().into()],
                    )
                    .with(&conditions)
            };
            let mut from = matching(&all);
            let mut total = count(&from)?;
            if total == 0 && all != any {
                from = matching(&any);
                total = count(&from)?;
                is_partial_match = total > 0;
            }
            let newest = |columns| select(columns, &from).then("ORDER BY rowid DESC", []);
            let ranked = Sql::default()
                .then("SELECT id FROM (", [])
                .with(&newest("rowid AS id, bm25(search, 4, 1) AS score"))
                .then("LIMIT ?) ORDER BY score, id DESC", [MAX_RANKED.into()]);
            let rest = newest("rowid").then("LIMIT -1 OFFSET ?", [MAX_RANKED.into()]);
            (
                if filter.recent.is_some() {
                    vec![newest("rowid")]
                } else {
                    vec![ranked, rest]
                },
                total,
            )
        } else {
            if let Some(punctuation) = words {
                conditions = conditions.then("AND instr(text, ?)", [punctuation.to_owned().into()]);
            }
            let from = Sql::default()
                .then("FROM results WHERE true", [])
                .with(&conditions);
            let ids = select("id", &from);
            let ordered = match (filter.id, &filter.place, filter.recent) {
                (Some(Id::Run(run)), _, None) => ids.then(
                    "ORDER BY (SELECT min(position) FROM run_items WHERE result = results.id AND run = ?)",
                    [run.into()],
                ),
                (_, Some(Place::Picture { .. }), None) => ids.then("ORDER BY id", []),
                _ => ids.then("ORDER BY time DESC, id DESC", []),
            };
            (vec![ordered], count(&from)?)
        };
        Ok(Self {
            stages,
            on_paths,
            total: total.min(filter.recent.map_or(u64::MAX, u64::from)),
            is_partial_match,
        })
    }

    /// Holds one result in memory at a time.
    pub fn for_each(
        &self,
        connection: &Connection,
        limit: u64,
        offset: u64,
        mut visit: impl FnMut(Found) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let end = offset.saturating_add(limit).min(self.total);
        let mut position = 0;
        for stage in &self.stages {
            let mut statement = connection.prepare(&stage.text)?;
            let mut ids = statement.query(params_from_iter(&stage.values))?;
            while position < end
                && let Some(row) = ids.next()?
            {
                if position >= offset {
                    visit(self.fetch(connection, row.get(0)?)?)?;
                }
                position += 1;
            }
        }
        Ok(())
    }

    fn fetch(&self, connection: &Connection, id: i64) -> Result<Found, Error> {
        let sql = "SELECT filename, sha256, question, summary, tags, model, time, notes, text FROM results WHERE id = ?";
        let mut found = connection.prepare_cached(sql)?.query_row([id], |row| {
            Ok(Found {
                result_id: Id::Result(id).to_string(),
                filename: row.get(0)?,
                paths: Vec::new(),
                sha256: row.get(1)?,
                question: row.get(2)?,
                summary: row.get(3)?,
                tags: store::list(row, 4)?,
                model: row.get(5)?,
                time: row.get(6)?,
                notes: store::list(row, 7)?,
                text: row.get(8)?,
            })
        })?;
        let paths = Sql::default()
            .then(
                "SELECT path FROM paths INDEXED BY paths_by_content WHERE sha256 = ?",
                [found.sha256.clone().into()],
            )
            .with(&self.on_paths);
        let mut statement = connection.prepare_cached(&paths.text)?;
        found.paths = statement
            .query_map(params_from_iter(&paths.values), |row| row.get(0))?
            .collect::<Result<_, _>>()?;
        let names: Vec<String> = found
            .paths
            .iter()
            .map(|path| store::file_name(path.as_ref()))
            .collect();
        if !names.contains(&found.filename) {
            found.filename = names.into_iter().next().unwrap_or(found.filename);
        }
        Ok(found)
    }
}

fn path_conditions(filter: &Filter) -> Sql {
    let contains = |part: &str| {
        Value::from(format!(
            "%{}%",
            part.replace('!', "!!")
                .replace('%', "!%")
                .replace('_', "!_")
        ))
    };
    let mut sql = Sql::default();
    if let Some(name) = &filter.filename {
        sql = sql.then("AND paths.filename LIKE ? ESCAPE '!'", [contains(name)]);
    }
    if let Some(Id::Run(run)) = filter.id {
        let in_run = "AND EXISTS (SELECT 1 FROM results AS its JOIN run_items ON result = its.id
                      WHERE its.sha256 = paths.sha256 AND +run = ? AND run_items.path = paths.path)";
        sql = sql.then(in_run, [run.into()]);
    }
    match &filter.place {
        Some(Place::Folder(folder)) => sql.then(
            "AND path BETWEEN ? AND ?",
            [
                folder.clone().into(),
                format!("{folder}{}", char::MAX).into(),
            ],
        ),
        Some(Place::PathContains(part)) => sql.then("AND path LIKE ? ESCAPE '!'", [contains(part)]),
        Some(Place::Picture { .. }) | None => sql,
    }
}

/// Conditions on `key`, which is a result's id.
fn id_conditions(filter: &Filter, on_paths: &Sql, key: &str) -> Sql {
    let mut sql = match filter.id {
        Some(Id::Result(id)) => Sql::default().then(&format!("AND {key} = ?"), [id.into()]),
        Some(Id::Run(run)) => Sql::default().then(
            &format!("AND {key} IN (SELECT result FROM run_items WHERE run = ?)"),
            [run.into()],
        ),
        None => Sql::default(),
    };
    if let Some(Place::Picture { sha256 }) = &filter.place {
        sql = sql.then(
            &format!("AND {key} IN (SELECT id FROM results WHERE sha256 = ?)"),
            [sha256.clone().into()],
        );
    }
    if filter.filename.is_some()
        || matches!(
            filter.place,
            Some(Place::Folder(_) | Place::PathContains(_))
        )
    {
        let at_paths = format!(
            "AND {key} IN (SELECT id FROM paths CROSS JOIN results USING (sha256) WHERE true"
        );
        sql = sql.then(&at_paths, []).with(on_paths).then(")", []);
    }
    sql
}
