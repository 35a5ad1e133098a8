//! What a search asks for, and the SQL conditions that it comes to.

use std::path::{MAIN_SEPARATOR, Path};

use rusqlite::types::Value;

use crate::{library::Id, paths::PathText};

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
    /// With its last separator.
    Folder(String),
    PathContains(String),
}

impl Place {
    pub fn folder(path: &Path) -> Self {
        let text = PathText::of(path);
        Self::Folder(format!(
            "{}{MAIN_SEPARATOR}",
            text.as_stored().trim_end_matches(MAIN_SEPARATOR)
        ))
    }
}

/// Which of the matches to give.
#[derive(Clone, Copy)]
pub struct Window {
    pub offset: u64,
    pub limit: u64,
}

/// SQL with its values bound, never spliced.
#[derive(Clone, Default)]
pub(super) struct Sql {
    pub text: String,
    pub values: Vec<Value>,
}

impl Sql {
    pub fn new(text: &str) -> Self {
        Self::default().then(text)
    }

    pub fn then(mut self, text: &str) -> Self {
        self.text.extend([" ", text]);
        self
    }

    /// Gives the next `?` its value.
    pub fn bind(mut self, value: impl Into<Value>) -> Self {
        self.values.push(value.into());
        self
    }

    pub fn append(mut self, other: &Self) -> Self {
        self.values.extend_from_slice(&other.values);
        self.then(&other.text)
    }
}

/// The ids of the answers about one picture, whichever of their subjects it is.
pub(super) fn ids_about(sha256: &str) -> Sql {
    Sql::new("SELECT id FROM results WHERE sha256 = ?")
        .bind(sha256.to_owned())
        .then("UNION SELECT result FROM subjects WHERE sha256 = ?")
        .bind(sha256.to_owned())
}

impl Filter {
    /// Conditions on the `paths` table.
    pub(super) fn on_paths(&self) -> Sql {
        let mut sql = Sql::default();
        if let Some(name) = &self.filename {
            sql = sql
                .then("AND paths.filename LIKE ? ESCAPE '!'")
                .bind(containing(name));
        }
        if let Some(Id::Run(run)) = self.id {
            let in_run = "AND EXISTS (
                SELECT 1 FROM results AS its JOIN run_items ON result = its.id
                WHERE its.sha256 = paths.sha256 AND +run = ? AND run_items.path = paths.path)";
            sql = sql.then(in_run).bind(run);
        }
        match &self.place {
            Some(Place::Folder(folder)) => {
                let last = format!("{folder}{}", char::MAX);
                sql.then("AND path BETWEEN ? AND ?")
                    .bind(folder.clone())
                    .bind(last)
            }
            Some(Place::PathContains(part)) => sql
                .then("AND path LIKE ? ESCAPE '!'")
                .bind(containing(part)),
            Some(Place::Picture { .. }) | None => sql,
        }
    }

    /// Conditions on `id`, which is an expression for a result's id.
    pub(super) fn on_id(&self, id: &str) -> Sql {
        let mut sql = Sql::default();
        for set in &self.sets_of_ids() {
            sql = sql.then(&format!("AND {id} IN (")).append(set).then(")");
        }
        sql
    }

    /// The same results as a query of their ids, which needs only indices. `None` if that is all.
    pub(super) fn ids(&self) -> Option<Sql> {
        let sets = self.sets_of_ids().into_iter();
        let distinct = sets.map(|set| Sql::new("SELECT DISTINCT id FROM (").append(&set).then(")"));
        distinct.reduce(|all, set| all.then("INTERSECT").append(&set))
    }

    /// A result must be in each.
    fn sets_of_ids(&self) -> Vec<Sql> {
        let mut sets = Vec::new();
        match self.id {
            Some(Id::Result(row)) => {
                sets.push(Sql::new("SELECT id FROM results WHERE id = ?").bind(row))
            }
            Some(Id::Run(run)) => {
                sets.push(Sql::new("SELECT result AS id FROM run_items WHERE run = ?").bind(run))
            }
            None => {}
        }
        if let Some(Place::Picture { sha256 }) = &self.place {
            sets.push(ids_about(sha256));
        }
        let names_paths = matches!(self.place, Some(Place::Folder(_) | Place::PathContains(_)));
        if names_paths || self.filename.is_some() {
            let at_paths =
                Sql::new("SELECT id FROM paths CROSS JOIN results USING (sha256) WHERE true");
            sets.push(at_paths.append(&self.on_paths()));
        }
        sets
    }
}

fn containing(part: &str) -> String {
    let literal = part
        .replace('!', "!!")
        .replace('%', "!%")
        .replace('_', "!_");
    format!("%{literal}%")
}
