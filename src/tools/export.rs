//! `vision_export` and `export`: answers into a file, for a script or a spreadsheet.

use std::path::PathBuf;

use serde::Deserialize;
use serde_json::json;

use super::{Definition, Toolbox, query::Selection};
use crate::{
    error::Result,
    library::export::{Exported, Format, Request},
    text::{self, count, one_line},
};

pub const NAME: &str = "vision_export";
const DEFAULT_LIMIT: u64 = 1000;
const MAX_LIMIT: u64 = 10_000;

pub fn definition() -> Definition {
    Definition {
        name: NAME,
        description: "Write library results, with their paths, to a file for scripts. Filters as in vision_query.",
        parameters: Selection::schema(json!({
            "fmt": {"type": "string", "enum": ["json", "csv"]},
            "output_path": {"type": "string"},
            "overwrite": {"type": "boolean"},
        })),
    }
}

#[derive(Deserialize, clap::Args)]
#[group(id = "export")]
pub struct Arguments {
    #[command(flatten)]
    #[serde(flatten)]
    selection: Selection,
    /// By default, what the file's name says, or JSON
    #[arg(long = "format", value_name = "FORMAT")]
    fmt: Option<Format>,
    /// By default, vision_export_TIME in this folder
    #[arg(short, long = "output", value_name = "FILE")]
    output_path: Option<String>,
    /// Replace the file if it exists
    #[arg(long, visible_alias = "force")]
    #[serde(default)]
    overwrite: bool,
}

pub async fn run(toolbox: &Toolbox, arguments: Arguments) -> Result<(Exported, PathBuf)> {
    let Arguments {
        selection,
        fmt,
        output_path,
        overwrite,
    } = arguments;
    let is_named_csv = output_path
        .as_ref()
        .is_some_and(|path| path.to_lowercase().ends_with(".csv"));
    let format = fmt.unwrap_or(if is_named_csv {
        Format::Csv
    } else {
        Format::Json
    });
    let name = output_path.unwrap_or_else(|| {
        let extension = if format == Format::Csv { "csv" } else { "json" };
        format!(
            "vision_export_{}.{extension}",
            text::now().replace(['-', ':', '.'], "")
        )
    });
    let file = toolbox.context.caller.resolve(name);
    toolbox.context.permit(&file)?;
    let (filter, limit) = (
        selection.filter(toolbox).await?,
        selection.limit.unwrap_or(u64::MAX),
    );
    let request = Request {
        filter,
        limit,
        offset: selection.offset,
        format,
        file: file.clone(),
        overwrite,
    };
    Ok((toolbox.library().await?.export(request).await?, file))
}

pub(super) async fn call(toolbox: &Toolbox, mut arguments: Arguments) -> Result<String> {
    let Selection { limit, recent, .. } = &mut arguments.selection;
    *limit = Some(
        limit
            .or(recent.map(u64::from))
            .filter(|&it| it > 0)
            .unwrap_or(DEFAULT_LIMIT)
            .min(MAX_LIMIT),
    );
    Ok(to_text(&run(toolbox, arguments).await?))
}

pub fn to_text((exported, file): &(Exported, PathBuf)) -> String {
    let Exported {
        answers,
        rows,
        matching,
        is_partial_match,
    } = *exported;
    let more = if answers < matching {
        " Use limit and offset for the others."
    } else {
        ""
    };
    let partial = if is_partial_match {
        " None has all of the words; these have some."
    } else {
        ""
    };
    let file = one_line(&file.to_string_lossy(), 1000);
    format!(
        "Exported {answers} of {matching} results in {}.{partial}{more}\nFile: {file}",
        count(rows as usize, "row")
    )
}
