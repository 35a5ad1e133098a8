//! `vision_query`, `query`, `lookup` and `show`: summaries in lists, the full text by id.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Definition, Effect, Output, Toolbox, arguments::one_or_many};
use crate::{
    error::{Result, run_blocking},
    library::{
        Id,
        search::{Filter, Found, Page, Place, Window},
    },
    paths::PathText,
    reading::{Context, names::Finder, report::observation},
    text::{count, one_line},
};

pub const NAME: &str = "vision_query";
pub const DEFAULT_LIMIT: u64 = 20;
const MAX_LIMIT: u64 = 100;

pub fn definition() -> Definition {
    let description = "Search the library. Lists summaries; a res_ result_id gives the full text, \
                       an image's path all asked of it.";
    Definition::of::<Selection>(NAME, description, Effect::None)
}

/// The filters that querying and exporting share.
#[derive(Default, Deserialize, JsonSchema, clap::Args)]
#[serde(default)]
pub struct Selection {
    #[arg(value_name = "WORDS", help = "Words to search for")]
    #[serde(deserialize_with = "one_or_many")]
    #[schemars(with = "String")]
    pub query: Vec<String>,
    #[arg(
        long = "id",
        value_name = "ID",
        help = "One answer (res_12), or those of one read (run_3)"
    )]
    pub result_id: Option<String>,
    #[arg(long, help = "Part of a file name")]
    pub filename: Option<String>,
    #[arg(long, help = "An image, a folder, or part of a path")]
    pub path: Option<String>,
    #[arg(long, value_name = "N", help = "Only the newest N")]
    pub recent: Option<u32>,
    #[arg(long, help = "At most this many answers")]
    pub limit: Option<u64>,
    #[arg(long, default_value_t, help = "Skip this many answers")]
    pub offset: u64,
}

impl Selection {
    pub async fn filter(&self, toolbox: &Toolbox) -> Result<Filter> {
        let context = toolbox.context.clone();
        let place = match self.path.clone() {
            Some(name) => Some(run_blocking(move || place_named(name, &context)).await?),
            None => None,
        };
        Ok(Filter {
            words: Some(self.query.join(" ")),
            id: self.result_id.as_deref().map(str::parse).transpose()?,
            filename: self.filename.clone(),
            place,
            recent: self.recent.filter(|&recent| recent > 0),
        })
    }

    /// Models write 0 for a limit that they mean to leave out.
    pub fn window(&self, usual_limit: u64, max_limit: u64) -> Window {
        let stated = [self.limit, self.recent.map(u64::from)];
        let limit = stated
            .into_iter()
            .flatten()
            .find(|&limit| limit > 0)
            .unwrap_or(usual_limit);
        Window {
            offset: self.offset,
            limit: limit.min(max_limit),
        }
    }
}

/// An image file means its content, a folder all below it, and anything else part of a path.
fn place_named(name: String, context: &Context) -> Result<Place> {
    let path = Finder::new(&context.caller).resolve(&name)?;
    let is_relative_path = name.starts_with(['~', '.']) && name.contains('/');
    Ok(match context.open_document(&path) {
        Ok(document) => Place::Picture {
            sha256: document.sha256().into(),
        },
        Err(_) if path.is_dir() => Place::folder(&path),
        Err(_) if is_relative_path => Place::PathContains(PathText::of(&path).as_stored().into()),
        Err(_) => Place::PathContains(name),
    })
}

pub(super) async fn call(toolbox: &Toolbox, selection: Selection) -> Result<Output> {
    let window = selection.window(DEFAULT_LIMIT, MAX_LIMIT);
    let listing = run(toolbox, selection.filter(toolbox).await?, window).await?;
    Ok(Output::success(listing.to_text()))
}

pub async fn run(toolbox: &Toolbox, filter: Filter, window: Window) -> Result<Listing> {
    let single = filter.id.filter(|id| matches!(id, Id::Result(_)));
    let page = toolbox.library().await?.search(filter, window).await?;
    match single {
        Some(id) if page.total == 0 => Err(id.unknown()),
        _ => Ok(Listing {
            page,
            offset: window.offset,
            is_full: single.is_some(),
        }),
    }
}

pub struct Listing {
    pub page: Page,
    offset: u64,
    /// One answer was asked for by its id, so it is shown whole.
    is_full: bool,
}

#[derive(Serialize)]
pub struct ListingJson<'a> {
    total: u64,
    partial_match: bool,
    results: Vec<FoundJson<'a>>,
}

#[derive(Serialize)]
struct FoundJson<'a> {
    #[serde(flatten)]
    found: &'a Found,
    index: u64,
    answer_length: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<&'a str>,
}

impl Listing {
    pub fn to_text(&self) -> String {
        self.render(observation)
    }

    pub fn for_person(&self) -> String {
        self.render(str::to_owned)
    }

    fn render(&self, frame: fn(&str) -> String) -> String {
        let Page {
            total,
            results,
            is_partial_match,
        } = &self.page;
        if let Some(found) = results.first().filter(|_| self.is_full) {
            return frame(&in_full(found));
        }
        let mut heading = format!("{}.", count(*total as usize, "result"));
        if *is_partial_match {
            heading.push_str(PARTIAL_MATCH);
        }
        let next = self.offset.saturating_add(results.len() as u64);
        if next < *total {
            heading.push_str(&format!(" For more, use offset {next}."));
        }
        if results.is_empty() {
            return heading;
        }
        let lines: Vec<String> = results.iter().zip(self.offset..).map(in_brief).collect();
        format!("{heading}\n{}", frame(&lines.join("\n")))
    }

    pub fn to_json(&self) -> ListingJson<'_> {
        let results = self
            .page
            .results
            .iter()
            .zip(self.offset..)
            .map(|(found, index)| FoundJson {
                found,
                index,
                answer_length: found.text.chars().count(),
                text: self.is_full.then_some(&found.text),
            });
        ListingJson {
            total: self.page.total,
            partial_match: self.page.is_partial_match,
            results: results.collect(),
        }
    }
}

pub(super) const PARTIAL_MATCH: &str = " None has all of the words; these have some.";

fn in_brief((found, index): (&Found, u64)) -> String {
    let path = found
        .paths
        .iter()
        .find(|it| it.file_name() == found.filename);
    let mut name = match path.filter(|_| found.passage.is_some()) {
        Some(path) => one_line(&path.to_string(), 400),
        None => one_line(&found.filename, 120),
    };
    if found.paths.len() > 1 {
        name.push_str(&format!(" (+{} identical)", found.paths.len() - 1));
    }
    let question = if found.question.is_empty() {
        "(description)"
    } else {
        &found.question
    };
    let mut columns = vec![format!("{index}. {}", found.result_id), name];
    columns.extend(
        found
            .extent()
            .map(|extent| format!("About: {}", one_line(&extent, 200))),
    );
    columns.push(format!("Q: {}", one_line(question, 80)));
    columns.push(format!("{} chars", found.text.chars().count()));
    columns.push(found.summary.clone());
    let news = found.passage.iter().filter(|it| **it != found.summary);
    columns.extend(news.map(|passage| format!("Match: {passage}")));
    columns.join(" | ")
}

fn in_full(found: &Found) -> String {
    const MAX_PATHS: usize = 20;
    let mut fields = vec![
        ("Result", found.result_id.to_string()),
        ("File", found.filename.clone()),
    ];
    fields.extend(
        found
            .paths
            .iter()
            .take(MAX_PATHS)
            .map(|path| ("Path", path.to_string())),
    );
    if found.paths.len() > MAX_PATHS {
        fields.push(("Path", "and more; export lists them all".into()));
    }
    fields.extend([
        ("About", found.extent().unwrap_or_default()),
        ("Question", found.question.clone()),
        ("Model", found.model.clone()),
        ("Time", found.time.clone()),
        ("Summary", found.summary.clone()),
        ("Tags", found.tags.join(", ")),
    ]);
    fields.extend(found.notes.iter().map(|note| ("Note", note.clone())));

    let mut text = String::new();
    for (label, value) in fields.iter().filter(|(_, value)| !value.is_empty()) {
        text.push_str(&format!("{label}: {}\n", one_line(value, 1000)));
    }
    format!("{text}\n{}", found.text)
}
