//! `vision_read` and `read`: many pictures into the library, and only the counts back.

use serde::Deserialize;
use serde_json::json;

use super::{Definition, Toolbox, one_or_many};
use crate::{
    config::Language,
    error::{Code, Result},
    handoff::{mentions::Finder, report::observation},
    library::batch::{self, MAX_UNASKED, Summary},
    text::{count, one_line},
};

pub const NAME: &str = "vision_read";
const MAX_LISTED: usize = 10;

pub fn definition() -> Definition {
    Definition {
        name: NAME,
        description: "Read image files or folders into the library. Returns counts; get the answers with vision_query.",
        parameters: json!({"type": "object", "required": ["paths"], "properties": {
            "paths": {"type": "array", "items": {"type": "string"}},
            "question": {"type": "string"},
            "force_reread": {"type": "boolean"},
            "previous_result_id": {"type": "string", "description": "Answer to follow up on"},
            "limit": {"type": "integer", "description": format!("Needed for over {MAX_UNASKED} unread")},
        }}),
    }
}

#[derive(Deserialize, clap::Args)]
pub struct Arguments {
    /// Files and folders, read in this order
    #[arg(required = true, value_name = "PATH")]
    #[serde(alias = "path", deserialize_with = "one_or_many")]
    paths: Vec<String>,
    /// What to ask of each picture
    #[arg(short, long)]
    question: Option<String>,
    /// Ask again; the old answer stays until the new one arrives
    #[arg(long = "force")]
    #[serde(default)]
    force_reread: bool,
    /// Follow up on this answer, for the picture that it was about
    #[arg(long = "previous", value_name = "ID")]
    previous_result_id: Option<String>,
    /// Send at most this many pictures to the model; needed for more than 2000
    #[arg(long)]
    limit: Option<usize>,
}

pub async fn run(toolbox: &Toolbox, arguments: Arguments) -> Result<Summary> {
    if arguments.paths.is_empty() || arguments.paths.iter().any(|path| path.trim().is_empty()) {
        return Err(
            Code::BadArgument.because("Name at least one file or folder, and no empty path")
        );
    }
    let caller = &toolbox.context.caller;
    let mut finder = Finder::new(caller);
    let locate = |typed: &String| {
        finder
            .locate(typed)
            .unwrap_or_else(|| Ok(caller.resolve(typed)))
    };
    let request = batch::Request {
        paths: arguments.paths.iter().map(locate).collect::<Result<_>>()?,
        question: arguments.question.unwrap_or_default(),
        force: arguments.force_reread,
        follows_up: arguments
            .previous_result_id
            .map(|id| id.parse())
            .transpose()?,
        limit: arguments.limit.filter(|&limit| limit > 0),
    };
    let summary = batch::read(&toolbox.context, &toolbox.library().await?, request).await?;
    toolbox
        .session
        .iter()
        .for_each(|session| session.count(summary.usage));
    Ok(summary)
}

pub(super) async fn call(
    toolbox: &Toolbox,
    arguments: Arguments,
) -> Result<Result<String, String>> {
    let summary = run(toolbox, arguments).await?;
    let mut lines = vec![counts(&summary)];
    let problems = problems(&summary, MAX_LISTED);
    lines.extend(
        (!problems.is_empty()).then(|| observation(&problems.join("\n"), Language::English)),
    );
    if summary.read + summary.cached == 0 && !problems.is_empty() {
        return Ok(Err(lines.join("\n")));
    }
    lines.push(format!(
        "For exactly these results, call vision_query or vision_export with {}.",
        json!({"result_id": summary.run_id})
    ));
    Ok(Ok(lines.join("\n")))
}

pub fn counts(summary: &Summary) -> String {
    let Summary {
        total,
        read,
        cached,
        failed,
        ..
    } = *summary;
    let remarks = [
        (
            summary.copies,
            "Recompressed or shrunken copies that reuse their original's answer",
        ),
        (
            summary.with_notes,
            "Answers that were cut off or came from a fallback",
        ),
        (summary.remaining, "Not read yet (run again to go on)"),
        (summary.ignored, "Other files ignored"),
    ];
    let remarks: String = remarks
        .iter()
        .filter(|(number, _)| *number > 0)
        .map(|(number, what)| format!(" {what}: {number}."))
        .collect();
    format!(
        "{}: {read} read, {cached} cached, {failed} failed.{remarks}",
        count(total, "image")
    )
}

/// One line for each missing path and failed file, up to `most`.
pub fn problems(summary: &Summary, most: usize) -> Vec<String> {
    let missing = summary
        .missing
        .iter()
        .map(|path| format!("{path}: missing"));
    let failed = summary
        .failures
        .iter()
        .map(|it| format!("{}: {}", it.path, it.failure));
    let mut lines: Vec<String> = missing
        .chain(failed)
        .take(most)
        .map(|line| one_line(&line, 600))
        .collect();
    let unlisted = summary.missing.len() + summary.failures.len() - lines.len();
    lines.extend((unlisted > 0).then(|| format!("and {unlisted} more")));
    lines
}
