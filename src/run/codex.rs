//! Codex: where it sends its requests, and how to send them to us for one run.

use std::{
    fs, io,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context as _, Result, bail};
use serde_json::{Value, json};

use super::{Agent, Arguments, Run, SERVER_NAME};
use crate::{config::Caller, files};

const API_UPSTREAM: &str = "https://api.openai.com/v1";
const CHATGPT_UPSTREAM: &str = "https://chatgpt.com/backend-api/codex";
/// Built in, and redirected by a variable.
const LOCAL_PROVIDERS: [(&str, u16); 2] = [("ollama", 11434), ("lmstudio", 1234)];
const LOCAL_BASE_URL: &str = "CODEX_OSS_BASE_URL";

pub(super) struct Codex {
    arguments: Arguments,
    upstream: String,
    /// The key that sets the base URL. `None` for a local provider.
    setting: Option<String>,
    /// The user's list of models, if it calls one text-only. Codex would drop that model's images.
    catalogue: Option<Value>,
}

/// The weakest first. Each has the folder that its relative paths start from.
struct Layers(Vec<(Value, PathBuf)>);

impl Codex {
    pub fn find(arguments: Arguments, caller: &Caller, program: &Path) -> Result<Self> {
        let layers = Layers::read(&arguments, caller)?;
        let provider = provider(&arguments, &layers)?;
        let local = LOCAL_PROVIDERS.iter().find(|(name, _)| *name == provider);
        let setting = match (provider.as_str(), local) {
            (_, Some(_)) => None,
            ("openai", _) => Some("openai_base_url".to_owned()),
            _ => Some(format!("model_providers.{provider}.base_url")),
        };
        let upstream = match (setting.as_ref().and_then(|key| layers.text(key)), local) {
            (Some(url), _) => url,
            (None, Some((_, port))) => local_upstream(*port, caller),
            (None, None) if provider == "openai" => openai_upstream(program, caller),
            (None, None) => bail!("Codex's provider {provider:?} has no base_url in its config"),
        };
        Ok(Self {
            catalogue: layers.catalogue_with_images(caller)?,
            arguments,
            upstream,
            setting,
        })
    }
}

impl Agent for Codex {
    fn upstream(&self) -> &str {
        &self.upstream
    }

    fn redirect(&self, run: &Run, command: &mut Command) -> Result<()> {
        let server = format!("mcp_servers.{SERVER_NAME}");
        let mut overrides = vec![
            (format!("{server}.command"), json!(run.mcp_program)),
            (format!("{server}.args"), json!(run.mcp_arguments)),
        ];
        match &self.setting {
            Some(key) => overrides.push((key.clone(), run.url.into())),
            None => _ = command.env(LOCAL_BASE_URL, run.url),
        }
        if let Some(catalogue) = &self.catalogue {
            let file = run.folder.join("models.json");
            fs::write(&file, catalogue.to_string())?;
            overrides.push(("model_catalog_json".into(), json!(file)));
        }

        // After the user's own, since the last of each key wins. These JSON values are TOML too.
        let (options, rest) = self.arguments.0.split_at(self.arguments.end());
        command.args(options);
        for (key, value) in overrides {
            command.arg("-c").arg(format!("{key}={value}"));
        }
        command.args(rest);
        Ok(())
    }
}

fn provider(arguments: &Arguments, layers: &Layers) -> Result<String> {
    if !arguments.has(&["--oss"]) {
        let named = layers.text("model_provider");
        return Ok(named.unwrap_or_else(|| "openai".into()));
    }
    let named = arguments.values(&["--local-provider"]).pop();
    named
        .or_else(|| layers.text("oss_provider"))
        .context("With --oss, add --local-provider")
}

fn local_upstream(usual_port: u16, caller: &Caller) -> String {
    let port = caller
        .var("CODEX_OSS_PORT")
        .map_or(usual_port.to_string(), String::from);
    let named = caller.var(LOCAL_BASE_URL).map(String::from);
    named.unwrap_or_else(|| format!("http://localhost:{port}/v1"))
}

/// The login may be in a keyring, so only Codex can say which kind it is.
fn openai_upstream(program: &Path, caller: &Caller) -> String {
    let asking = Command::new(program)
        .args(["login", "status"])
        .stdin(Stdio::null())
        .output();
    let said = asking
        .map(|it| [it.stdout, it.stderr].concat())
        .unwrap_or_default();
    let has_plan = String::from_utf8_lossy(&said).contains("using ChatGPT");
    if has_plan && caller.var("CODEX_API_KEY").is_none() {
        CHATGPT_UPSTREAM.into()
    } else {
        API_UPSTREAM.into()
    }
}

impl Layers {
    /// A project's own config is left out: Codex does not let one choose the provider either.
    fn read(arguments: &Arguments, caller: &Caller) -> Result<Self> {
        let home = caller.resolve(caller.var("CODEX_HOME").unwrap_or("~/.codex"));
        let mut layers = Self(Vec::new());
        layers.add_file(Path::new("/etc/codex/config.toml"))?;
        layers.add_file(&home.join("config.toml"))?;
        let profile = arguments.values(&["-p", "--profile"]).pop();
        if let Some(name) = profile.or_else(|| layers.text("profile")) {
            if let Some((table, _)) = layers.get(&format!("profiles.{name}")) {
                layers.0.push((table.clone(), home.clone()));
            }
            layers.add_file(&home.join(format!("{name}.config.toml")))?;
        }
        for assignment in arguments.values(&["-c", "--config"]) {
            if let Some(table) = table_for(&assignment) {
                layers.0.push((table, caller.cwd.clone()));
            }
        }
        Ok(layers)
    }

    fn add_file(&mut self, file: &Path) -> Result<()> {
        let text = match files::read_text(file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
            read => read.with_context(|| format!("Cannot read {}", file.display()))?,
        };
        // The whole error would quote the line, which may hold a key.
        let table = toml::from_str(&text).map_err(|error| {
            anyhow::anyhow!("{} is not valid TOML: {}", file.display(), error.message())
        })?;
        self.0.push((table, file.with_file_name("")));
        Ok(())
    }

    fn get(&self, dotted_key: &str) -> Option<(&Value, &Path)> {
        let pointer = format!("/{}", dotted_key.replace('.', "/"));
        let mut strongest_first = self.0.iter().rev();
        strongest_first
            .find_map(|(table, folder)| Some((table.pointer(&pointer)?, folder.as_path())))
    }

    fn text(&self, dotted_key: &str) -> Option<String> {
        let text = self.get(dotted_key)?.0.as_str()?;
        (!text.is_empty()).then(|| text.to_owned())
    }

    fn catalogue_with_images(&self, caller: &Caller) -> Result<Option<Value>> {
        let Some((Value::String(name), folder)) = self.get("model_catalog_json") else {
            return Ok(None);
        };
        let file = caller.resolve(if name.starts_with('~') {
            name.into()
        } else {
            folder.join(name)
        });
        let unreadable = || format!("Cannot read Codex's model catalogue {}", file.display());
        let text = files::read_text(&file).with_context(unreadable)?;
        let mut catalogue: Value = serde_json::from_str(&text).with_context(unreadable)?;
        let models = catalogue.get_mut("models").and_then(Value::as_array_mut);
        let mut has_changed = false;
        for model in models.into_iter().flatten() {
            let kinds = model
                .get_mut("input_modalities")
                .and_then(Value::as_array_mut);
            if let Some(kinds) = kinds.filter(|kinds| !kinds.contains(&"image".into())) {
                kinds.push("image".into());
                has_changed = true;
            }
        }
        Ok(has_changed.then_some(catalogue))
    }
}

/// For `-c a.b=value`. As in Codex, a value that is not TOML is a string.
fn table_for(assignment: &str) -> Option<Value> {
    let (key, text) = assignment.split_once('=')?;
    let parsed: Option<Value> = toml::from_str(&format!("value = {text}")).ok();
    let literal = text.trim().trim_matches(['"', '\'']);
    let value = parsed.map_or_else(|| literal.into(), |table| table["value"].clone());
    let innermost_first = key.trim().rsplit('.');
    Some(innermost_first.fold(value, |inner, name| json!({name: inner})))
}
