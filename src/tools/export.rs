//! `vision_export` and `export`: answers into a file, for a script or a spreadsheet.

use std::{
    fs,
    path::{Path, PathBuf, is_separator},
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Definition, Effect, Output, Toolbox,
    query::{PARTIAL_MATCH, Selection},
};
use crate::{
    error::{Code, Result},
    library::{
        export::{ExportRequest, Exported, Format, already_exists, is_export},
        search::Window,
    },
    paths::{self, PathText},
    reading::Context,
    text::{self, count, one_line},
};

pub const NAME: &str = "vision_export";
const DEFAULT_LIMIT: u64 = 1000;
const MAX_LIMIT: u64 = 10_000;

pub fn definition() -> Definition {
    let description = "Write library results to a file. Filters as in vision_query.";
    Definition::of::<Arguments>(NAME, description, Effect::WritesFiles)
}

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    #[serde(flatten)]
    pub selection: Selection,
    pub fmt: Option<Format>,
    pub output_path: Option<String>,
    #[serde(default)]
    pub overwrite: bool,
}

#[derive(Serialize)]
pub struct Written {
    #[serde(flatten)]
    exported: Exported,
    path: PathText,
}

/// For the user's own command, which may replace any file but ours.
pub async fn run(toolbox: &Toolbox, arguments: Arguments) -> Result<Written> {
    let file = arguments.file(&toolbox.context)?;
    let window = arguments.selection.window(u64::MAX, u64::MAX);
    write(toolbox, &arguments, window, file).await
}

pub async fn run_into(
    toolbox: &Toolbox,
    arguments: Arguments,
    out: impl std::io::Write + Send + 'static,
) -> Result<Exported> {
    let window = arguments.selection.window(u64::MAX, u64::MAX);
    let request = arguments.request(toolbox, window).await?;
    toolbox.library().await?.export_to(request, out).await
}

pub(super) async fn call(toolbox: &Toolbox, arguments: Arguments) -> Result<Output> {
    let file = arguments.file(&toolbox.context)?;
    check_for_model(&file, &toolbox.context)?;
    let window = arguments.selection.window(DEFAULT_LIMIT, MAX_LIMIT);
    Ok(Output::success(
        write(toolbox, &arguments, window, file).await?.to_text(),
    ))
}

async fn write(
    toolbox: &Toolbox,
    arguments: &Arguments,
    window: Window,
    file: PathBuf,
) -> Result<Written> {
    if file.exists() && !arguments.overwrite {
        return Err(already_exists(&file));
    }
    let request = arguments.request(toolbox, window).await?;
    let path = PathText::of(&file);
    let exported = toolbox
        .library()
        .await?
        .export_to_file(request, file, arguments.overwrite)
        .await?;
    Ok(Written { exported, path })
}

impl Arguments {
    fn format(&self) -> Format {
        let name = self.output_path.as_deref().unwrap_or_default();
        let by_name = if name.to_lowercase().ends_with(".csv") {
            Format::Csv
        } else {
            Format::Json
        };
        self.fmt.unwrap_or(by_name)
    }

    async fn request(&self, toolbox: &Toolbox, window: Window) -> Result<ExportRequest> {
        Ok(ExportRequest {
            filter: self.selection.filter(toolbox).await?,
            window,
            format: self.format(),
        })
    }

    /// Where the export would really go, if anyone may write there.
    fn file(&self, context: &Context) -> Result<PathBuf> {
        let name = self
            .output_path
            .clone()
            .unwrap_or_else(|| usual_name(self.format()));
        let file = paths::real(&context.caller.resolve(&name));
        context.permit(&file)?;
        if context.caller.is_own_state(&file) {
            let cause = format!("{} is one of pi-vision's own files", file.display());
            return Err(Code::PathNotAllowed.with_fix(cause, "Choose another name."));
        }
        let is_special = fs::symlink_metadata(&file).is_ok_and(|existing| !existing.is_file());
        if is_special || name == "-" || name.ends_with(is_separator) {
            let cause = format!("{} is not a regular file", one_line(&name, 300));
            return Err(Code::BadArgument.with_fix(cause, "Name a file, such as results.json."));
        }
        Ok(file)
    }
}

fn usual_name(format: Format) -> String {
    let time = text::now().replace(['-', ':', '.'], "");
    match format {
        Format::Json => format!("vision_export_{time}.json"),
        Format::Csv => format!("vision_export_{time}.csv"),
    }
}

/// A model may destroy nothing of the user's. Nor may it put text from pictures where a shell or
/// ssh would take it for their own settings.
fn check_for_model(file: &Path, context: &Context) -> Result<()> {
    let named = file
        .strip_prefix(paths::real(&context.caller.cwd))
        .unwrap_or(file);
    let is_hidden = named
        .iter()
        .any(|part| part.as_encoded_bytes().starts_with(b"."));
    let problem = match file.exists() {
        true if !is_export(file) => {
            "exists and is not an earlier export, so a tool may not replace it"
        }
        false if is_hidden || paths::is_inside(file, context.caller.home.folder()) => {
            "is where programs keep their settings, so a tool may not create it"
        }
        _ => return Ok(()),
    };
    Err(Code::PathNotAllowed.with_fix(
        format!("{} {problem}", file.display()),
        "Choose another name.",
    ))
}

impl Written {
    pub fn to_text(&self) -> String {
        format!(
            "{}\nFile: {}",
            counts(&self.exported),
            one_line(&self.path.to_string(), 1000)
        )
    }
}

pub fn counts(exported: &Exported) -> String {
    let Exported {
        answers,
        rows,
        matching,
        is_partial_match,
    } = *exported;
    let rows = count(rows as usize, "row");
    let mut line = format!("Exported {answers} of {matching} results in {rows}.");
    if is_partial_match {
        line.push_str(PARTIAL_MATCH);
    }
    if answers < matching {
        line.push_str(" Use limit and offset for the others.");
    }
    line
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::World;

    async fn by_model(world: &World, path: &str) -> String {
        let arguments = json!({"output_path": path, "overwrite": true});
        Toolbox::new(world.context())
            .call(NAME, arguments)
            .await
            .text
    }

    async fn by_user(world: &World, path: &str) -> Result<(), Code> {
        let arguments = Arguments {
            selection: Selection::default(),
            fmt: None,
            output_path: Some(path.into()),
            overwrite: true,
        };
        let outcome = run(&Toolbox::new(world.context()), arguments).await;
        outcome.map(drop).map_err(|failure| failure.code)
    }

    #[tokio::test]
    async fn a_model_replaces_only_an_earlier_export() {
        let world = World::new().await;
        for name in ["~/.bashrc", "main.rs", "package.json", "empty.csv"] {
            let content = if name == "empty.csv" {
                ""
            } else {
                "[\"mine\"]"
            };
            let file = world.write(name, content);
            assert!(
                by_model(&world, name).await.starts_with("PATH_NOT_ALLOWED"),
                "{name}"
            );
            assert_eq!(fs::read_to_string(file).unwrap(), content);
        }
        assert!(
            by_model(&world, "~/.ssh/authorized_keys")
                .await
                .starts_with("PATH_NOT_ALLOWED")
        );
        for name in [
            "out.json",
            "out.json",
            "new/out.csv",
            "new/out.csv",
            "out.txt",
        ] {
            assert!(
                by_model(&world, name).await.starts_with("Exported"),
                "{name}"
            );
        }
        assert_eq!(by_user(&world, "main.rs").await, Ok(()));
    }

    #[tokio::test]
    async fn nobody_replaces_our_state_or_what_is_no_file() {
        let world = World::new().await;
        world.write("folder/a", "");
        for own in [
            "vision-handoff/library.db",
            "vision-handoff/new.json",
            "vision-handoff.json",
        ] {
            assert_eq!(
                by_user(&world, &format!("~/agent/{own}")).await,
                Err(Code::PathNotAllowed)
            );
        }
        for no_file in ["folder", "new/", "-"] {
            assert_eq!(
                by_user(&world, no_file).await,
                Err(Code::BadArgument),
                "{no_file}"
            );
        }
    }

    #[tokio::test]
    async fn a_missing_folder_is_no_way_out_of_the_project() {
        let mut world = World::new().await;
        world.settings["allowPathsOutsideCwd"] = false.into();
        let victim = world.write("../victim.txt", "mine");
        assert_eq!(
            by_user(&world, "nope/../../victim.txt").await,
            Err(Code::PathNotAllowed)
        );
        assert_eq!(fs::read_to_string(victim).unwrap(), "mine");
    }

    #[tokio::test]
    async fn a_tool_creates_no_settings_file() {
        let world = World::new().await;
        let may_create =
            |file: &Path| check_for_model(&paths::real(file), &world.context()).is_ok();
        assert!(may_create(&world.caller.resolve("out/results.json")));
        assert!(!may_create(&world.caller.resolve(".pi/settings.json")));
        assert!(!may_create(&world.caller.home.folder().join("auth.json")));
    }
}
