//! Counts and orders the matches of a filter.

use rusqlite::{Connection, params_from_iter};

use super::{
    filter::{Filter, Place, Sql, Window},
    found::Found,
    terms::{self, Expressions},
};
use crate::library::{Error, Id};

/// Ranking costs time for each match, so a very common word ranks its newest matches, and lists the
/// rest after them.
const MAX_RANKED: i64 = 2000;
/// Of more matches than this, the newest are found sooner than all are fetched and sorted.
const MAX_SORTED: u32 = 200;

pub(in crate::library) struct Plan {
    /// Queries for result ids, whose rows follow one another.
    stages: Vec<Sql>,
    on_paths: Sql,
    pub total: u64,
    /// No answer has all of the words, so these have only some.
    pub is_partial_match: bool,
}

impl Plan {
    pub fn new(connection: &Connection, filter: &Filter) -> Result<Self, Error> {
        let words = filter.words.as_deref().unwrap_or_default().trim();
        let mut plan = match terms::for_query(words) {
            Some(expressions) => Self::by_words(connection, filter, &expressions)?,
            None => Self::without_words(connection, filter, words)?,
        };
        if let Some(recent) = filter.recent {
            plan.total = plan.total.min(recent.into());
        }
        Ok(plan)
    }

    fn by_words(
        connection: &Connection,
        filter: &Filter,
        words: &Expressions,
    ) -> Result<Self, Error> {
        let mut from = matching(&words.all, filter);
        let mut total = count(connection, &from)?;
        if total == 0 && words.all != words.all_as_prefixes {
            from = matching(&words.all_as_prefixes, filter);
            total = count(connection, &from)?;
        }
        let mut is_partial_match = false;
        if total == 0 && words.all != words.any {
            from = matching(&words.any, filter);
            total = count(connection, &from)?;
            is_partial_match = total > 0;
        }
        let newest_first = from.then("ORDER BY rowid DESC");
        let ids = Sql::new("SELECT rowid").append(&newest_first);
        let stages = if filter.recent.is_some() {
            vec![ids]
        } else {
            let ranked =
                Sql::new("SELECT id FROM (SELECT rowid AS id, bm25(search, 4, 1) AS score")
                    .append(&newest_first)
                    .then("LIMIT ?) ORDER BY score, id DESC")
                    .bind(MAX_RANKED);
            vec![ranked, ids.then("LIMIT -1 OFFSET ?").bind(MAX_RANKED)]
        };
        Ok(Self {
            stages,
            on_paths: filter.on_paths(),
            total,
            is_partial_match,
        })
    }

    /// The index has no punctuation, so a query of nothing else is looked for in the text.
    fn without_words(
        connection: &Connection,
        filter: &Filter,
        punctuation: &str,
    ) -> Result<Self, Error> {
        let mut from = Sql::new("FROM results WHERE true");
        let mut known_total = None;
        // A filter may have to go through every path, so it is run only once.
        if let Some(ids) = filter.ids() {
            let sql = format!("SELECT count(*), json_group_array(id) FROM ({})", ids.text);
            let (total, list): (u32, String) =
                connection.query_row(&sql, params_from_iter(&ids.values), |row| row.try_into())?;
            // Unary plus has SQLite walk the index by time, and fetch only the rows it shows.
            let id = if total > MAX_SORTED {
                "+results.id"
            } else {
                "results.id"
            };
            from = from
                .then(&format!("AND {id} IN (SELECT value FROM json_each(?))"))
                .bind(list);
            known_total = Some(total.into());
        }
        if !punctuation.is_empty() {
            from = from.then("AND instr(text, ?)").bind(punctuation.to_owned());
            known_total = None;
        }
        let total = known_total.map_or_else(|| count(connection, &from), Ok)?;
        let order = match (filter.id, &filter.place, filter.recent) {
            (Some(Id::Run(run)), _, None) => Sql::new(
                "(SELECT min(position) FROM run_items WHERE result = results.id AND run = ?)",
            )
            .bind(run),
            (_, Some(Place::Picture { .. }), None) => Sql::new("id"),
            _ => Sql::new("time DESC, id DESC"),
        };
        Ok(Self {
            stages: vec![
                Sql::new("SELECT id")
                    .append(&from)
                    .then("ORDER BY")
                    .append(&order),
            ],
            on_paths: filter.on_paths(),
            total,
            is_partial_match: false,
        })
    }

    /// Holds one result in memory at a time.
    pub fn for_each(
        &self,
        connection: &Connection,
        window: Window,
        mut visit: impl FnMut(Found) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let end = window.offset.saturating_add(window.limit).min(self.total);
        let mut position = 0;
        for stage in &self.stages {
            let mut statement = connection.prepare(&stage.text)?;
            let mut ids = statement.query(params_from_iter(&stage.values))?;
            while position < end
                && let Some(row) = ids.next()?
            {
                if position >= window.offset {
                    visit(Found::fetch(connection, row.get(0)?, &self.on_paths)?)?;
                }
                position += 1;
            }
        }
        Ok(())
    }
}

fn matching(expression: &str, filter: &Filter) -> Sql {
    // Unary plus keeps FTS5 from running its query once for each id of the other conditions.
    let conditions = filter.on_id("+search.rowid");
    Sql::new("FROM search WHERE search MATCH ?")
        .bind(expression.to_owned())
        .append(&conditions)
}

fn count(connection: &Connection, from: &Sql) -> Result<u64, Error> {
    let sql = format!("SELECT count(*) {}", from.text);
    let count: i64 =
        connection.query_row(&sql, params_from_iter(&from.values), |row| row.get(0))?;
    Ok(count as u64)
}
