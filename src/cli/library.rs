//! The commands that use the library.

use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;

use super::{
    arguments::LibraryCommand,
    terminal::{DataOutput, Terminal},
};
use crate::{
    config::Config,
    error::{Code, Failure},
    library::{
        Forget, Id,
        search::{Filter, Place, Window},
    },
    reading::names::Finder,
    text::{count, one_line},
    tools::{
        Toolbox, analyze, export,
        query::{self, DEFAULT_LIMIT, Listing},
        read,
    },
};

const ALL: Window = Window {
    offset: 0,
    limit: u64::MAX,
};

/// With `library` off, what was stored earlier can still be found and forgotten.
pub fn config_for(command: &LibraryCommand, config: Config) -> Result<Config, Failure> {
    if !config.library && matches!(command, LibraryCommand::Read(_)) {
        let cause = "library is false, so what is read could not be kept";
        return Err(Code::Config.with_fix(cause, "Set it to true, or use describe."));
    }
    Ok(Config {
        library: true,
        ..config
    })
}

/// Returns whether the command did all that was asked.
pub async fn run(toolbox: &Toolbox, command: LibraryCommand, terminal: Terminal) -> Result<bool> {
    let commands = Commands { toolbox, terminal };
    match command {
        LibraryCommand::Read(arguments) => return commands.read(arguments.into()).await,
        LibraryCommand::Forget { target, index, .. } => {
            return commands.forget(target, index).await;
        }
        LibraryCommand::Export(arguments) => commands.export(arguments.into()).await?,
        LibraryCommand::Query { selection, images } => {
            let window = selection.window(DEFAULT_LIMIT, u64::MAX);
            if images {
                commands.list_pictures(window).await?;
            } else {
                let filter = selection.filter(toolbox).await?;
                commands.list(filter, window).await?;
            }
        }
        LibraryCommand::Lookup { image } => {
            let sha256 = commands.picture_at(&image).await?;
            commands.list(about(sha256), ALL).await?;
        }
        LibraryCommand::Show { target, index } => {
            let filter = Filter {
                id: Some(commands.answer_id(&target, index).await?),
                ..Filter::default()
            };
            commands.list(filter, ALL).await?;
        }
    }
    Ok(true)
}

fn about(sha256: String) -> Filter {
    Filter {
        place: Some(Place::Picture { sha256 }),
        ..Filter::default()
    }
}

struct Commands<'a> {
    toolbox: &'a Toolbox,
    terminal: Terminal,
}

#[derive(Serialize)]
struct Forgotten {
    removed: usize,
}

impl Commands<'_> {
    async fn read(&self, arguments: read::Arguments) -> Result<bool> {
        let summary = read::run(self.toolbox, arguments).await?;
        let problems = read::problems(&summary, usize::MAX);
        self.terminal.warn(&problems);
        let hint = format!("List them with: pi-vision query --id {}", summary.run_id);
        self.terminal
            .print(&format!("{}\n{hint}", read::counts(&summary)), &summary);
        Ok(problems.is_empty())
    }

    async fn list(&self, filter: Filter, window: Window) -> Result<()> {
        let listing: Listing = query::run(self.toolbox, filter, window).await?;
        let text = if self.terminal.is_read_by_person() {
            listing.for_person()
        } else {
            listing.to_text()
        };
        self.terminal.print(&text, &listing.to_json());
        Ok(())
    }

    async fn list_pictures(&self, window: Window) -> Result<()> {
        let pictures = self.toolbox.library().await?.pictures(window).await?;
        let mut lines = vec![format!("{}.", count(pictures.total as usize, "picture"))];
        for picture in &pictures.results {
            let name = picture
                .path
                .as_ref()
                .map_or(picture.filename.clone(), ToString::to_string);
            let answers = count(picture.answers as usize, "answer");
            lines.push(format!("{answers} | {}", one_line(&name, 400)));
        }
        self.terminal.print(&lines.join("\n"), &pictures);
        Ok(())
    }

    async fn export(&self, arguments: export::Arguments) -> Result<()> {
        if arguments.output_path.as_deref() == Some("-") {
            let exported = export::run_into(self.toolbox, arguments, DataOutput).await?;
            self.terminal.warn(&[export::counts(&exported)]);
        } else {
            let written = export::run(self.toolbox, arguments).await?;
            self.terminal.print(&written.to_text(), &written);
        }
        Ok(())
    }

    async fn forget(&self, target: Option<String>, index: Option<u64>) -> Result<bool> {
        let mut unreadable = None;
        let what = match target {
            None => Forget::Everything,
            Some(target) if index.is_some() || target.parse::<Id>().is_ok() => {
                Forget::Answer(self.answer_id(&target, index).await?.of_one_answer()?)
            }
            Some(name)
                if name.starts_with("sha256:")
                    && let Some(hash) = analyze::hash_in(&name) =>
            {
                Forget::Hash(hash)
            }
            Some(image) => {
                let path = self.resolve(&image)?;
                let document = self.toolbox.context.open_document(&path);
                let sha256 = document.as_ref().ok().map(|it| it.sha256().to_owned());
                unreadable = document.err();
                Forget::File { path, sha256 }
            }
        };
        let removed = self.toolbox.library().await?.forget(what).await?;
        if let Some(failure) = unreadable.filter(|_| removed == 0) {
            return Err(failure.into());
        }
        self.terminal.print(
            &format!("Forgot {}.", count(removed, "answer")),
            &Forgotten { removed },
        );
        Ok(removed > 0)
    }

    fn resolve(&self, image: &str) -> Result<PathBuf> {
        Ok(Finder::new(&self.toolbox.context.caller).resolve(image)?)
    }

    /// The hash of the picture that `image` holds now or, if it is gone, of what it held.
    async fn picture_at(&self, image: &str) -> Result<String> {
        let path = self.resolve(image)?;
        match self.toolbox.context.open_document(&path) {
            Ok(document) => Ok(document.sha256().to_owned()),
            Err(failure) => {
                let library = self.toolbox.library().await?;
                let last_seen = library.last_seen_at(&path).await?;
                Ok(last_seen.ok_or(failure)?)
            }
        }
    }

    /// `target` is an id, or an image with the index that `lookup` shows.
    async fn answer_id(&self, target: &str, index: Option<u64>) -> Result<Id> {
        if let Ok(id) = target.parse() {
            return Ok(id);
        }
        let sha256 = self.picture_at(target).await?;
        let library = self.toolbox.library().await?;
        if index.is_none()
            && let Some(best) = library.best_answer(&sha256).await?
        {
            return Ok(best);
        }
        let offset = index.unwrap_or(0);
        let page = library
            .search(about(sha256), Window { offset, limit: 1 })
            .await?;
        let Some(found) = page.results.first() else {
            let cause = format!("There is no answer {offset}: the image has {}", page.total);
            return Err(Code::BadArgument
                .with_fix(cause, "Indices start at 0.")
                .into());
        };
        Ok(found.result_id)
    }
}
