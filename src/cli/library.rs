//! The commands that use the library.

use anyhow::Result;
use serde_json::json;

use super::{arguments::LibraryCommand, terminal::Output, with_toolbox};
use crate::{
    config::{Caller, Config},
    error::Code,
    library::{Forget, Id},
    text::{count, one_line},
    tools::{
        Toolbox, export,
        query::{self, DEFAULT_LIMIT, Listing, Selection},
        read,
    },
};

pub async fn run(
    command: LibraryCommand,
    config: Config,
    caller: Caller,
    output: Output,
) -> Result<bool> {
    if !config.library && matches!(command, LibraryCommand::Read(_)) {
        Err(Code::Config.with_fix(
            "library is false, so what is read could not be kept",
            "Set it to true, or use describe.",
        ))?;
    }
    // What was stored earlier can still be found and forgotten.
    let config = Config {
        library: true,
        ..config
    };
    with_toolbox(config, caller, async |toolbox| {
        run_with(toolbox, command, output).await
    })
    .await
}

async fn run_with(toolbox: &Toolbox, command: LibraryCommand, output: Output) -> Result<bool> {
    let print = |listing: Listing| output.print(&listing.to_text(), listing.to_json());
    match command {
        LibraryCommand::Read(arguments) => {
            let summary = read::run(toolbox, arguments).await?;
            let problems = read::problems(&summary, usize::MAX);
            output.warn(&problems);
            let hint = format!("List them with: pi-vision query --id {}", summary.run_id);
            output.print(
                &format!("{}\n{hint}", read::counts(&summary)),
                json!(summary),
            );
            return Ok(problems.is_empty());
        }
        LibraryCommand::Query {
            selection,
            images: true,
        } => list_pictures(toolbox, &selection, output).await?,
        LibraryCommand::Query { selection, .. } => {
            print(query::run(toolbox, &selection, u64::MAX).await?)
        }
        LibraryCommand::Lookup { image } => print(answers_for(toolbox, image, 0, u64::MAX).await?),
        LibraryCommand::Show { target, index } => {
            let selection = Selection {
                result_id: Some(answer_id(toolbox, target, index).await?.to_string()),
                ..Selection::default()
            };
            print(query::run(toolbox, &selection, u64::MAX).await?);
        }
        LibraryCommand::Forget { target, index, .. } => {
            let removed = toolbox
                .library()
                .await?
                .forget(to_forget(toolbox, target, index).await?)
                .await?;
            output.print(
                &format!("Forgot {}.", count(removed, "answer")),
                json!({"removed": removed}),
            );
            return Ok(removed > 0);
        }
        LibraryCommand::Export(arguments) => {
            let done = export::run(toolbox, arguments).await?;
            let json = json!({"exported": done.0.answers, "rows": done.0.rows, "total": done.0.matching, "path": done.1.to_string_lossy()});
            output.print(&export::to_text(&done), json);
        }
    }
    Ok(true)
}

async fn list_pictures(toolbox: &Toolbox, selection: &Selection, output: Output) -> Result<()> {
    let (limit, offset) = (
        selection.limit.unwrap_or(DEFAULT_LIMIT).try_into()?,
        selection.offset.try_into()?,
    );
    let (total, pictures) = toolbox.library().await?.pictures(limit, offset).await?;
    let mut lines = vec![format!("{}.", count(total as usize, "picture"))];
    lines.extend(pictures.iter().map(|it| {
        format!(
            "{} | {}",
            count(it.answers as usize, "answer"),
            one_line(it.path.as_ref().unwrap_or(&it.filename), 400)
        )
    }));
    output.print(
        &lines.join("\n"),
        json!({"total": total, "results": pictures}),
    );
    Ok(())
}

/// The answers for the picture that `image` holds now or, if it is gone, for what it held.
async fn answers_for(toolbox: &Toolbox, image: String, offset: u64, limit: u64) -> Result<Listing> {
    let sha256 = picture_at(toolbox, &image).await?;
    Ok(query::of_picture(toolbox, sha256, offset, limit).await?)
}

async fn picture_at(toolbox: &Toolbox, image: &str) -> Result<String> {
    let path = toolbox.context.caller.resolve(image);
    match toolbox.context.open(&path) {
        Ok(picture) => Ok(picture.sha256().to_owned()),
        Err(failure) => Ok(toolbox
            .library()
            .await?
            .last_seen_at(path)
            .await?
            .ok_or(failure)?),
    }
}

async fn answer_id(toolbox: &Toolbox, target: String, index: u64) -> Result<Id> {
    if let Ok(id) = target.parse() {
        return Ok(id);
    }
    let page = answers_for(toolbox, target, index, 1).await?.page;
    let none = || {
        Code::BadArgument.with_fix(
            format!("There is no answer {index}: the image has {}", page.total),
            "Indices start at 0.",
        )
    };
    Ok(page.results.first().ok_or_else(none)?.result_id.parse()?)
}

async fn to_forget(
    toolbox: &Toolbox,
    target: Option<String>,
    index: Option<u64>,
) -> Result<Forget> {
    let Some(target) = target else {
        return Ok(Forget::Everything);
    };
    if index.is_none() && target.parse::<Id>().is_err() {
        return Ok(Forget::Picture {
            sha256: picture_at(toolbox, &target).await?,
        });
    }
    match answer_id(toolbox, target, index.unwrap_or_default()).await? {
        Id::Result(id) => Ok(Forget::Answer(id)),
        run => Err(Code::BadArgument.because(format!(
            "{run} is a whole run; name one res_ id or an image"
        )))?,
    }
}
