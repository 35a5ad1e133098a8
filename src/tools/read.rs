//! `vision_read` and `read`: many pictures into the library, and only the counts back.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    Definition, Effect, Output, Toolbox,
    arguments::{self, one_or_many},
};
use crate::{
    document::Pages,
    error::{Code, Result},
    library::batch::{self, Counts, MAX_UNASKED, Summary},
    paths,
    reading::{Context, names::Finder, report::observation},
    text::{count, one_line},
};

pub const NAME: &str = "vision_read";
const MAX_LISTED: usize = 10;

pub fn definition() -> Definition {
    let description = "Read files or folders into the library. Returns counts; see vision_query.";
    Definition::of::<Arguments>(NAME, description, Effect::AddsToLibrary)
}

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    #[serde(alias = "path", deserialize_with = "one_or_many")]
    pub paths: Vec<String>,
    pub question: Option<String>,
    #[serde(default)]
    pub force_reread: bool,
    /// Answer to follow up on
    pub previous_result_id: Option<String>,
    /// Most to send, up to 2000
    pub limit: Option<usize>,
    #[serde(default, alias = "page", deserialize_with = "arguments::pages")]
    #[schemars(with = "Option<String>")]
    pub pages: Option<Pages>,
    /// Folders' PDFs and videos too
    #[serde(default)]
    pub documents: bool,
}

/// For the user's own command, which may name any folder and any limit.
pub async fn run(toolbox: &Toolbox, arguments: Arguments) -> Result<Summary> {
    let request = request(&toolbox.context, arguments)?;
    batch::read(&toolbox.context, &toolbox.library().await?, request).await
}

pub(super) async fn call(toolbox: &Toolbox, arguments: Arguments) -> Result<Output> {
    let mut request = request(&toolbox.context, arguments)?;
    request.limit = request.limit.filter(|&limit| limit <= MAX_UNASKED);
    require_consent(toolbox, &request.paths).await?;
    let summary = batch::read(&toolbox.context, &toolbox.library().await?, request).await?;

    let mut lines = vec![counts(&summary)];
    let problems = problems(&summary, MAX_LISTED);
    if !problems.is_empty() {
        lines.push(observation(&problems.join("\n")));
        if summary.counts.read + summary.counts.cached == 0 {
            return Ok(Output::error(lines.join("\n")));
        }
    }
    lines.push(format!(
        "For exactly these results, call vision_query or vision_export with \
         {{\"result_id\":\"{}\"}}.",
        summary.run_id
    ));
    Ok(Output::success(lines.join("\n")))
}

fn request(context: &Context, arguments: Arguments) -> Result<batch::BatchRequest> {
    let names = &arguments.paths;
    if names.is_empty() || names.iter().any(|name| name.trim().is_empty()) {
        return Err(
            Code::BadArgument.because("Name at least one file or folder, and no empty path")
        );
    }
    let mut finder = Finder::new(&context.caller);
    Ok(batch::BatchRequest {
        paths: names
            .iter()
            .map(|name| finder.resolve(name))
            .collect::<Result<_>>()?,
        question: arguments.question.unwrap_or_default(),
        force: arguments.force_reread,
        follows_up: arguments
            .previous_result_id
            .as_deref()
            .map(str::parse)
            .transpose()?,
        limit: arguments.limit.filter(|&limit| limit > 0),
        pages: arguments.pages,
        takes_documents: arguments.documents,
    })
}

/// A folder can hold every picture that the user has, so a model's word is not enough.
async fn require_consent(toolbox: &Toolbox, named: &[PathBuf]) -> Result<()> {
    let Context { config, caller, .. } = &*toolbox.context;
    let mut allowed: Vec<_> = config
        .allowed_folders
        .iter()
        .map(PathBuf::as_path)
        .collect();
    allowed.extend(caller.project());
    for folder in named.iter().filter(|path| path.is_dir()) {
        if allowed
            .iter()
            .any(|allowed| paths::is_inside(folder, allowed))
        {
            continue;
        }
        toolbox.context.permit(folder)?;
        let folder = one_line(&paths::real(folder).to_string_lossy(), 1000);
        let question = format!(
            "The agent wants every picture in {folder} and below it read by {}. Allow it \
             this once?",
            config.models[0].label
        );
        match &toolbox.user {
            Some(user) if user.confirms(&question).await => {}
            _ => {
                return Err(Code::PathNotAllowed.with_fix(
                    format!("The user has not allowed the folder {folder}, so nothing was read"),
                    "They can add it to allowedFolders, or run `pi-vision read` themselves.",
                ));
            }
        }
    }
    Ok(())
}

pub fn counts(summary: &Summary) -> String {
    let Counts {
        total,
        read,
        cached,
        failed,
        ..
    } = summary.counts;
    let mut line = format!(
        "{}: {read} read, {cached} cached, {failed} failed.",
        count(total, "image")
    );
    let remarks = [
        (
            "Copies that reuse their original's answer",
            summary.counts.copies,
        ),
        (
            "Answers that were cut off or came from a fallback",
            summary.counts.with_notes,
        ),
        (
            "Not read yet (run again to go on)",
            summary.counts.remaining,
        ),
        (
            "Links not followed, as they lead outside the folder",
            summary.links_not_followed.len(),
        ),
        (
            "Files with more pages or frames (name them with pages or --pages)",
            summary.counts.read_in_part,
        ),
        ("Other files ignored", summary.counts.ignored),
        (
            "PDFs, SVGs and videos among those (add documents or --documents)",
            summary.counts.ignored_documents,
        ),
    ];
    for (what, number) in remarks.into_iter().filter(|(_, number)| *number > 0) {
        line.push_str(&format!(" {what}: {number}."));
    }
    line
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
    if unlisted > 0 {
        lines.push(format!("and {unlisted} more"));
    }
    lines
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use std::sync::Arc;

    use async_trait::async_trait;
    use serde_json::json;

    use super::*;
    use crate::{
        testing::{World, numbered_png},
        tools::User,
    };

    struct Says(bool);

    #[async_trait]
    impl User for Says {
        async fn confirms(&self, question: &str) -> bool {
            question.contains("home/Pictures") && self.0
        }
    }

    async fn is_read(world: &World, path: &str, user: Option<Says>) -> bool {
        let user = user.map(|user| Arc::new(user) as Arc<dyn User>);
        let toolbox = Toolbox {
            user,
            ..Toolbox::new(world.context())
        };
        let output = toolbox.call(NAME, json!({"paths": [path]})).await;
        assert_eq!(
            output.is_error,
            output.text.starts_with("PATH_NOT_ALLOWED"),
            "{}",
            output.text
        );
        !output.is_error
    }

    #[tokio::test]
    async fn a_folder_outside_the_project_needs_the_users_consent() {
        let mut world = World::new().await;
        let private = world.write("~/Pictures/a.png", numbered_png(1));
        world.write("assets/b.png", numbered_png(2));
        let link = world.caller.resolve("link");
        std::os::unix::fs::symlink(private.parent().unwrap(), link).unwrap();

        for path in ["~", "~/Pictures", "link", "..", "nope/../../home"] {
            assert!(!is_read(&world, path, None).await, "{path}");
        }
        assert!(!is_read(&world, "link", Some(Says(false))).await);
        assert!(world.model.requests().is_empty());

        assert!(is_read(&world, "assets", None).await);
        assert!(is_read(&world, "link", Some(Says(true))).await);
        world.settings["allowedFolders"] = json!(["~/Pictures"]);
        assert!(is_read(&world, "~/Pictures", None).await && !is_read(&world, "~", None).await);
    }
}
