//! The controller's config file, with KiPSel's keys. Those for its xterm windows are ignored.

use std::{
    net::{IpAddr, Ipv4Addr},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use ipnet::Ipv4Net;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    config::{Caller, ConfigFile, JsonObject},
    secret::{new_token, sha256_hex},
};

pub struct Config {
    pub external: External,
    sources: Vec<Ipv4Net>,
    pub state_path: Option<PathBuf>,
    pub pi_executable: PathBuf,
    pub projects: Named<PathBuf>,
    pub profiles: Named<Profile>,
    pub limits: Limits,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct AsWritten {
    external: External,
    state_path: Option<PathBuf>,
    #[serde(default)]
    terminal: Terminal,
    projects: JsonObject,
    profiles: JsonObject,
    #[serde(default)]
    defaults: Defaults,
    #[serde(default)]
    limits: Limits,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct External {
    pub host: Ipv4Addr,
    #[serde(default = "usual_port")]
    pub port: u16,
    allowed_sources: Vec<String>,
    pub bearer_sha256: String,
}

fn usual_port() -> u16 {
    8787
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Terminal {
    pi_executable: Option<PathBuf>,
}

#[derive(Default, Deserialize)]
struct Defaults {
    project: Option<String>,
    profile: Option<String>,
}

#[derive(Deserialize)]
pub struct Profile {
    /// Pi's default model if left out.
    pub model: Option<String>,
    vision: Option<bool>,
}

impl Profile {
    pub fn takes_pictures(&self) -> bool {
        self.vision != Some(false)
    }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Limits {
    pub max_sessions: usize,
    pub max_jobs_per_alias: usize,
    pub max_text_chars: usize,
    pub max_image_count: usize,
    pub max_image_bytes_per_image: usize,
    pub max_image_bytes_total: usize,
    pub max_body_bytes: usize,
    pub job_ttl_ms: u64,
    pub result_poll_ms: u64,
    pub stop_grace_ms: u64,
    pub signal_grace_ms: u64,
    pub heartbeat_timeout_ms: u64,
    pub watchdog_interval_ms: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            max_sessions: 3,
            max_jobs_per_alias: 20,
            max_text_chars: 100_000,
            max_image_count: 3,
            max_image_bytes_per_image: 5 << 20,
            max_image_bytes_total: 8 << 20,
            max_body_bytes: 12 << 20,
            job_ttl_ms: 1_800_000,
            result_poll_ms: 25_000,
            stop_grace_ms: 15_000,
            signal_grace_ms: 3_000,
            heartbeat_timeout_ms: 60_000,
            watchdog_interval_ms: 15_000,
        }
    }
}

impl Config {
    pub fn load(file: &Path, caller: &Caller) -> Result<Self> {
        ensure!(
            file.exists(),
            "There is no {}. Run `pi-vision remote init`.",
            file.display()
        );
        let values = Value::Object(ConfigFile::read_at(file.into())?.values);
        Self::check(values, caller).with_context(|| format!("{} is not valid", file.display()))
    }

    fn check(values: Value, caller: &Caller) -> Result<Self> {
        let AsWritten {
            mut external,
            state_path,
            terminal,
            projects,
            profiles,
            defaults,
            limits,
        } = serde_path_to_error::deserialize(values)?;
        ensure!(
            is_private(external.host.into()),
            "external.host must be a loopback, RFC 1918 or Tailscale address"
        );
        let sources: Vec<Ipv4Net> = external
            .allowed_sources
            .iter()
            .map(|text| private_range(text))
            .collect::<Result<_>>()?;
        ensure!(
            !sources.is_empty(),
            "external.allowedSources is empty, so nobody could connect"
        );
        external.bearer_sha256 = external.bearer_sha256.trim().to_lowercase();
        let is_hash = hex::decode(&external.bearer_sha256).is_ok_and(|hash| hash.len() == 32);
        ensure!(
            is_hash,
            "external.bearerSha256 must be 64 hex digits; `remote init --new-token` writes it"
        );

        let mut projects = Named::<PathBuf>::read("project", projects, defaults.project)?;
        for (name, folder) in &mut projects.entries {
            let is_absolute = folder.is_absolute() || folder.starts_with("~");
            *folder = caller.resolve(&folder);
            ensure!(
                is_absolute && folder.is_dir(),
                "projects.{name} must be the absolute path of a folder"
            );
        }
        let profiles = Named::read("profile", profiles, defaults.profile)?;
        Ok(Self {
            state_path: state_path.map(|path| caller.resolve(path)),
            pi_executable: terminal.pi_executable.unwrap_or_else(|| "pi".into()),
            external,
            sources,
            projects,
            profiles,
            limits,
        })
    }

    pub fn admits(&self, source: IpAddr) -> bool {
        let IpAddr::V4(source) = source.to_canonical() else {
            return false;
        };
        self.sources.iter().any(|network| network.contains(&source))
    }
}

/// Projects or profiles, in the file's order.
pub struct Named<T> {
    pub entries: Vec<(String, T)>,
    pub default: String,
}

impl<T: serde::de::DeserializeOwned> Named<T> {
    /// Unless one is chosen, the first entry is the default.
    fn read(kind: &str, written: JsonObject, chosen: Option<String>) -> Result<Self> {
        let default = match chosen.or_else(|| written.keys().next().cloned()) {
            Some(name) if written.contains_key(&name) => name,
            Some(name) => bail!("defaults.{kind} is {name:?}, which is not among the {kind}s"),
            None => bail!("{kind}s is empty"),
        };
        let mut entries = Vec::new();
        for (name, value) in written {
            ensure!(
                is_name(&name),
                "{kind}s: {name:?} must be 1 to 32 letters, digits, _ or -"
            );
            let entry = serde_json::from_value(value).with_context(|| format!("{kind}s.{name}"))?;
            entries.push((name, entry));
        }
        Ok(Self { entries, default })
    }

    pub fn get(&self, wanted: &str) -> Option<&T> {
        self.entries
            .iter()
            .find(|(name, _)| name == wanted)
            .map(|(_, entry)| entry)
    }

    pub fn names(&self) -> Vec<String> {
        self.entries.iter().map(|(name, _)| name.clone()).collect()
    }
}

fn private_range(text: &str) -> Result<Ipv4Net> {
    let range = text
        .parse()
        .ok()
        .or_else(|| text.parse::<Ipv4Addr>().ok().map(Ipv4Net::from));
    range.filter(|range| is_private(*range)).ok_or_else(|| {
        anyhow!("external.allowedSources: {text:?} is not a private address or range")
    })
}

/// For aliases, projects and profiles.
pub fn is_name(name: &str) -> bool {
    name.len() <= 32
        && name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-')
}

/// Whether all of `network` is loopback, RFC 1918, or the shared range that Tailscale uses.
fn is_private(network: Ipv4Net) -> bool {
    let ranges = [
        ([127, 0], 8),
        ([10, 0], 8),
        ([172, 16], 12),
        ([192, 168], 16),
        ([100, 64], 10),
    ];
    ranges.into_iter().any(|([a, b], bits)| {
        Ipv4Net::new_assert(Ipv4Addr::new(a, b, 0, 0), bits).contains(&network)
    })
}

/// Returns the token. Only its hash is written.
pub fn create(
    file: &Path,
    host: Ipv4Addr,
    mut sources: Vec<String>,
    caller: &Caller,
) -> Result<String> {
    ensure!(
        !file.exists(),
        "{} already exists. To replace only its token, add --new-token.",
        file.display()
    );
    if sources.is_empty() {
        sources.push(host.to_string());
    }
    let values = json!({
        "external": {
            "host": host,
            "port": usual_port(),
            "allowedSources": sources,
            "bearerSha256": sha256_hex(""),
        },
        "statePath": file.with_extension("state.json").to_string_lossy(),
        "projects": {"default": caller.cwd.to_string_lossy()},
        "profiles": {"default": {}},
    });
    Config::check(values.clone(), caller)?;
    write_with_new_token(file, values)
}

pub fn replace_token(file: &Path) -> Result<String> {
    let values = Value::Object(ConfigFile::read_at(file.into())?.values);
    ensure!(
        values["external"].is_object(),
        "{} is not a controller's config",
        file.display()
    );
    write_with_new_token(file, values)
}

fn write_with_new_token(file: &Path, mut values: Value) -> Result<String> {
    let token = new_token();
    values["external"]["bearerSha256"] = sha256_hex(&token).into();
    ConfigFile {
        path: file.into(),
        values: serde_json::from_value(values)?,
    }
    .write()?;
    Ok(token)
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_private_ranges_count_as_private() {
        let is_private = |text: &str| super::is_private(text.parse().unwrap());
        assert!(
            [
                "127.0.0.1/32",
                "10.0.0.0/8",
                "172.31.0.1/32",
                "192.168.1.0/24",
                "100.127.255.255/32"
            ]
            .into_iter()
            .all(is_private)
        );
        let public = [
            "0.0.0.0/32",
            "0.0.0.0/0",
            "10.0.0.0/7",
            "172.32.0.1/32",
            "100.128.0.1/32",
            "169.254.0.1/32",
            "203.0.113.1/32",
        ];
        assert!(!public.into_iter().any(is_private));
    }
}
