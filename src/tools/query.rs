//! `vision_query`, `query`, `lookup` and `show`: summaries in lists, the full text by id.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Definition, Toolbox};
use crate::{
    config::Language,
    error::Result,
    handoff::report::observation,
    library::{
        Id,
        search::{Filter, Found, Page, Place},
    },
    text::{count, one_line},
};

pub const NAME: &str = "vision_query";
pub const DEFAULT_LIMIT: u64 = 20;
const MAX_LIMIT: u64 = 100;

pub fn definition() -> Definition {
    Definition {
        name: NAME,
        description: "Search the image library. Lists summaries; a res_ result_id gives the full text. \
                      An image's path lists what was already asked of it.",
        parameters: Selection::schema(json!({})),
    }
}

/// The filters that querying and exporting share.
#[derive(Default, Deserialize, clap::Args)]
#[serde(default)]
pub struct Selection {
    /// Words to search for
    #[arg(value_name = "WORDS")]
    #[serde(deserialize_with = "super::one_or_many")]
    pub query: Vec<String>,
    /// One answer (res_12), or the answers of one read (run_3)
    #[arg(long = "id", value_name = "ID")]
    pub result_id: Option<String>,
    /// Part of a file name
    #[arg(long)]
    pub filename: Option<String>,
    /// An image, a folder, or part of a path
    #[arg(long)]
    pub path: Option<String>,
    /// Only the newest N
    #[arg(long, value_name = "N")]
    pub recent: Option<u32>,
    /// At most this many answers
    #[arg(long)]
    pub limit: Option<u64>,
    /// Skip this many answers
    #[arg(long, default_value_t)]
    pub offset: u64,
}

impl Selection {
    pub(super) fn schema(mut more_properties: Value) -> Value {
        for (kind, names) in [
            ("string", &["query", "result_id", "filename", "path"][..]),
            ("integer", &["recent", "limit", "offset"]),
        ] {
            names
                .iter()
                .for_each(|&name| more_properties[name] = json!({"type": kind}));
        }
        json!({"type": "object", "properties": more_properties})
    }

    pub(super) async fn filter(&self, toolbox: &Toolbox) -> Result<Filter> {
        Ok(Filter {
            words: Some(self.query.join(" ")),
            id: self.result_id.as_ref().map(|id| id.parse()).transpose()?,
            filename: self.filename.clone(),
            place: match &self.path {
                Some(name) => Some(Place::named(name, &toolbox.context).await?),
                None => None,
            },
            recent: self.recent.filter(|&recent| recent > 0),
        })
    }
}

pub struct Listing {
    pub page: Page,
    pub offset: u64,
    /// One answer was asked for by its id, so it is shown whole.
    pub is_full: bool,
}

pub async fn run(toolbox: &Toolbox, selection: &Selection, max_limit: u64) -> Result<Listing> {
    let filter = selection.filter(toolbox).await?;
    let single = filter.id.filter(|id| matches!(id, Id::Result(_)));
    let limit = selection
        .limit
        .filter(|&it| it > 0)
        .or(filter.recent.map(u64::from))
        .unwrap_or(DEFAULT_LIMIT)
        .min(max_limit);
    let page = toolbox
        .library()
        .await?
        .search(filter, limit, selection.offset)
        .await?;
    match single {
        Some(id) if page.total == 0 => Err(id.unknown()),
        _ => Ok(Listing {
            page,
            offset: selection.offset,
            is_full: single.is_some(),
        }),
    }
}

/// Oldest first, so that each answer keeps its index.
pub async fn of_picture(
    toolbox: &Toolbox,
    sha256: String,
    offset: u64,
    limit: u64,
) -> Result<Listing> {
    let filter = Filter {
        place: Some(Place::Picture { sha256 }),
        ..Filter::default()
    };
    Ok(Listing {
        page: toolbox
            .library()
            .await?
            .search(filter, limit, offset)
            .await?,
        offset,
        is_full: false,
    })
}

pub(super) async fn call(toolbox: &Toolbox, selection: Selection) -> Result<String> {
    Ok(run(toolbox, &selection, MAX_LIMIT).await?.to_text())
}

impl Listing {
    pub fn to_text(&self) -> String {
        let Page {
            total,
            results,
            is_partial_match,
        } = &self.page;
        let stored = |text: String| observation(&text, Language::English);
        if let Some(found) = results.first().filter(|_| self.is_full) {
            return stored(in_full(found));
        }
        let mut heading = format!("{}.", count(*total as usize, "result"));
        if *is_partial_match {
            heading.push_str(" None has all of the words; these have some.");
        }
        let next = self.offset.saturating_add(results.len() as u64);
        if next < *total {
            heading.push_str(&format!(" For more, use offset {next}."));
        }
        let lines: Vec<String> = (self.offset..)
            .zip(results)
            .map(|(index, found)| in_brief(index, found))
            .collect();
        if lines.is_empty() {
            heading
        } else {
            format!("{heading}\n{}", stored(lines.join("\n")))
        }
    }

    pub fn to_json(&self) -> Value {
        let row = |(index, found): (u64, &Found)| {
            let mut row = json!(found);
            row["index"] = index.into();
            row["answer_length"] = found.text.chars().count().into();
            if let Some(fields) = row.as_object_mut().filter(|_| !self.is_full) {
                fields.shift_remove("text");
            }
            row
        };
        let results: Vec<Value> = (self.offset..).zip(&self.page.results).map(row).collect();
        json!({"total": self.page.total, "partial_match": self.page.is_partial_match, "results": results})
    }
}

fn in_brief(index: u64, found: &Found) -> String {
    let others = found
        .paths
        .len()
        .checked_sub(1)
        .filter(|&others| others > 0);
    let others = others
        .map(|others| format!(" (+{others} identical)"))
        .unwrap_or_default();
    let question = if found.question.is_empty() {
        "(description)".into()
    } else {
        one_line(&found.question, 80)
    };
    let (name, length) = (one_line(&found.filename, 120), found.text.chars().count());
    format!(
        "{index}. {} | {name}{others} | Q: {question} | {length} chars | {}",
        found.result_id, found.summary
    )
}

fn in_full(found: &Found) -> String {
    const MAX_PATHS: usize = 20;
    let mut fields = vec![
        ("Result", found.result_id.clone()),
        ("File", found.filename.clone()),
    ];
    fields.extend(
        found
            .paths
            .iter()
            .take(MAX_PATHS)
            .map(|path| ("Path", path.clone())),
    );
    fields.extend(
        (found.paths.len() > MAX_PATHS).then(|| ("Path", "and more; export lists them all".into())),
    );
    fields.extend([
        ("Question", found.question.clone()),
        ("Model", found.model.clone()),
        ("Time", found.time.clone()),
    ]);
    fields.extend([
        ("Summary", found.summary.clone()),
        ("Tags", found.tags.join(", ")),
    ]);
    fields.extend(found.notes.iter().map(|note| ("Note", note.clone())));
    fields.retain(|(_, value)| !value.is_empty());
    let fields: String = fields
        .iter()
        .map(|(label, value)| format!("{label}: {}\n", one_line(value, 1000)))
        .collect();
    format!("{fields}\n{}", found.text)
}
