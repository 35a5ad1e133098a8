//! Claude Code: where it sends its requests, and how to send them to us for one run.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context as _, Result, bail};
use serde_json::{Value, json};

use super::{Agent, Arguments, Run, SERVER_NAME};
use crate::{config::Caller, files, paths, platform};

const BASE_URL: &str = "ANTHROPIC_BASE_URL";
const USUAL_UPSTREAM: &str = "https://api.anthropic.com";
/// With one of these it speaks another protocol, and ignores the base URL.
const OTHER_CLOUDS: [&str; 3] = [
    "CLAUDE_CODE_USE_BEDROCK",
    "CLAUDE_CODE_USE_VERTEX",
    "CLAUDE_CODE_USE_FOUNDRY",
];

type Variables = BTreeMap<String, String>;

pub(super) struct Claude {
    arguments: Arguments,
    /// From the user's `--settings`. Only the last such option counts, so ours has to hold theirs.
    settings: Value,
    /// The process's, under those of each settings file.
    variables: Variables,
}

impl Claude {
    pub fn find(arguments: Arguments, caller: &Caller) -> Result<Self> {
        let settings = match arguments.values(&["--settings"]).pop() {
            Some(json) if json.trim_start().starts_with('{') => serde_json::from_str(&json)?,
            Some(file) => read(&caller.resolve(&file))
                .with_context(|| format!("Cannot read the settings in {file}"))?,
            None => json!({}),
        };
        let mut variables = caller.env.clone();
        variables.extend(from_files(&arguments, caller)?);
        variables.extend(variables_in(&settings));

        let managed = Path::new(platform::CLAUDE_MANAGED_SETTINGS);
        if variables_of(managed).contains_key(BASE_URL) {
            bail!(
                "{} sets {BASE_URL}, which nothing can override",
                managed.display()
            );
        }
        if let Some(name) = OTHER_CLOUDS
            .into_iter()
            .find(|name| is_on(&variables, name))
        {
            bail!("{name} is set, and pi-vision serves only Anthropic's own protocol");
        }
        Ok(Self {
            arguments,
            settings,
            variables,
        })
    }
}

impl Agent for Claude {
    fn upstream(&self) -> &str {
        let named = self
            .variables
            .get(BASE_URL)
            .filter(|url| !url.trim().is_empty());
        named.map_or(USUAL_UPSTREAM, String::as_str)
    }

    fn variables(&self) -> Variables {
        self.variables.clone()
    }

    /// The variable alone would lose to the `env` in the user's settings. Files keep those
    /// settings, and our address, off a command line that other users can see.
    fn redirect(&self, run: &Run, command: &mut Command) -> Result<()> {
        let mut variables = variables_in(&self.settings);
        variables.insert(BASE_URL.into(), run.url.into());
        for name in ["NO_PROXY", "no_proxy"] {
            variables.insert(name.into(), run.no_proxy.into());
        }
        let mut settings = self.settings.as_object().cloned().unwrap_or_default();
        settings.insert("env".into(), json!(variables));
        let server = json!({"command": run.mcp_program, "args": run.mcp_arguments});
        let servers = json!({"mcpServers": {SERVER_NAME: server}});

        // In this order, or --mcp-config would take the prompt for a second file.
        for (option, content) in [("mcp-config", servers), ("settings", settings.into())] {
            let file = run.folder.join(option).with_extension("json");
            fs::write(&file, content.to_string())?;
            command.arg(format!("--{option}")).arg(file);
        }
        command
            .args(self.arguments.without(&["--settings"]))
            .env(BASE_URL, run.url);
        Ok(())
    }
}

fn from_files(arguments: &Arguments, caller: &Caller) -> Result<Variables> {
    let named_folder = caller.var("CLAUDE_CONFIG_DIR");
    let state = caller
        .resolve(named_folder.unwrap_or("~"))
        .join(".claude.json");
    let state = read(&state).unwrap_or_default();
    let user_file = caller
        .resolve(named_folder.unwrap_or("~/.claude"))
        .join("settings.json");
    let files: [(&str, PathBuf); 3] = [
        ("user", user_file.clone()),
        ("project", caller.resolve(".claude/settings.json")),
        ("local", caller.resolve(".claude/settings.local.json")),
    ];
    let sources = arguments.values(&["--setting-sources"]).pop();
    let is_trusted = arguments.has(&["-p", "--print"]) || trusts(&state, &caller.cwd);

    let mut variables = variables_in(&state);
    for (source, file) in files {
        if sources
            .as_ref()
            .is_some_and(|listed| !listed.contains(source))
        {
            continue;
        }
        let own = variables_of(&file);
        // Claude Code applies a project's variables only once the user has trusted it. Doing so
        // sooner would let any repository name the host that gets their key.
        if file == user_file || is_trusted {
            variables.extend(own);
        } else if own.contains_key(BASE_URL) {
            bail!(
                "{} sets {BASE_URL}, but this project is not trusted yet. Start claude here once, \
                 and answer its question",
                file.display()
            );
        }
    }
    Ok(variables)
}

fn trusts(state: &Value, folder: &Path) -> bool {
    let mut projects = state["projects"].as_object().into_iter().flatten();
    projects.any(|(path, project)| {
        project["hasTrustDialogAccepted"] == true && paths::is_inside(folder, Path::new(path))
    })
}

fn read(file: &Path) -> Result<Value> {
    Ok(serde_json::from_str(&files::read_text(file)?)?)
}

/// Claude Code passes over a file that it cannot read, too.
fn variables_of(file: &Path) -> Variables {
    variables_in(&read(file).unwrap_or_default())
}

fn variables_in(settings: &Value) -> Variables {
    let entries = settings["env"].as_object().into_iter().flatten();
    entries
        .map(|(name, value)| (name.clone(), as_text(value)))
        .collect()
}

fn as_text(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), String::from)
}

fn is_on(variables: &Variables, name: &str) -> bool {
    variables
        .get(name)
        .is_some_and(|value| matches!(value.trim(), "1" | "true"))
}
