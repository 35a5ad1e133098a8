//! Installing into other programs, and starting and stopping the daemon.

use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;

use super::{
    arguments::{Install, Integration},
    terminal::Terminal,
};
use crate::{
    config::{Caller, Home},
    daemon::{
        Status,
        client::{self, Running},
    },
    integrations::{self, ASTRBOT_PLUGIN, Bundle, OPENCODE_PLUGIN, PI_SHIM, SKILL},
    paths::PathText,
    pi,
};

/// Each is printed as an object with one field.
#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Done {
    Installed(PathText),
    Removed(bool),
    Stopped(bool),
}

#[derive(Serialize)]
struct StatusJson<'a> {
    #[serde(flatten)]
    status: Option<&'a Status>,
    running: bool,
}

impl Install {
    fn bundle(&self) -> &'static Bundle {
        match self.integration {
            None => &PI_SHIM,
            Some(Integration::Skill) => &SKILL,
            Some(Integration::Opencode) => &OPENCODE_PLUGIN,
            Some(Integration::Astrbot { .. }) => &ASTRBOT_PLUGIN,
        }
    }

    fn folder(&self, caller: &Caller) -> PathBuf {
        match (&self.into, &self.integration) {
            (Some(folder), _) => caller.resolve(folder),
            (None, None) => caller.extension_dir(self.project),
            (None, Some(Integration::Skill)) => caller
                .resolve(if self.project { "." } else { "~" })
                .join(".claude/skills/pi-vision"),
            (None, Some(Integration::Opencode)) if self.project => {
                caller.resolve(".opencode/plugins")
            }
            (None, Some(Integration::Opencode)) => caller
                .resolve(caller.var("XDG_CONFIG_HOME").unwrap_or("~/.config"))
                .join("opencode/plugins"),
            (None, Some(Integration::Astrbot { dir })) => {
                caller.resolve(dir).join("astrbot_plugin_pi_vision")
            }
        }
    }
}

pub fn install(install: Install, caller: &Caller, terminal: Terminal) -> Result<()> {
    let folder = install.folder(caller);
    match install.integration {
        None => pi::shim::install(&folder)?,
        Some(Integration::Opencode) => integrations::install_opencode_plugin(&folder)?,
        Some(_) => install.bundle().install(&folder)?,
    }
    let next_step = match install.integration {
        None => "Start Pi, or run /reload in it, and paste an image.",
        Some(Integration::Opencode) => "Restart OpenCode, and paste an image.",
        Some(Integration::Skill) => "The agent finds it when it next starts.",
        Some(Integration::Astrbot { .. }) => {
            "Restart AstrBot, then set controller_url and controller_bearer."
        }
    };
    let text = format!("Installed in {}\n{next_step}", folder.display());
    terminal.print(&text, &Done::Installed(PathText::of(&folder)));
    Ok(())
}

pub async fn uninstall(install: Install, caller: &Caller, terminal: Terminal) -> Result<()> {
    let folder = install.folder(caller);
    let removed = install.bundle().uninstall(&folder)?;
    if install.integration.is_none()
        && let Some(running) = Running::find(&caller.home).await?
    {
        running.stop(&caller.home, true).await?;
    }
    let text = if removed {
        format!(
            "Removed from {}\nYour config and library in {} were kept.",
            folder.display(),
            caller.home.0.display()
        )
    } else {
        format!("Nothing is installed in {}", folder.display())
    };
    terminal.print(&text, &Done::Removed(removed));
    Ok(())
}

pub async fn start(home: &Home, terminal: Terminal) -> Result<()> {
    let record = client::start(home).await?.record;
    let text = format!(
        "The daemon is running at {} (pid {}).",
        record.url, record.pid
    );
    terminal.print(&text, &record);
    Ok(())
}

pub async fn stop(home: &Home, terminal: Terminal) -> Result<()> {
    match Running::find(home).await? {
        Some(running) => {
            running.stop(home, false).await?;
            terminal.print("Stopped.", &Done::Stopped(true));
        }
        None => terminal.print("The daemon is not running.", &Done::Stopped(false)),
    }
    Ok(())
}

/// Returns whether the daemon is running.
pub async fn status(home: &Home, terminal: Terminal) -> Result<bool> {
    let status = match Running::find(home).await? {
        Some(running) => Some(running.status().await?),
        None => None,
    };
    let text = match &status {
        Some(status) => describe(status),
        None => "The daemon is not running. Pi starts it when needed.".into(),
    };
    let running = status.is_some();
    terminal.print(
        &text,
        &StatusJson {
            status: status.as_ref(),
            running,
        },
    );
    Ok(running)
}

fn describe(status: &Status) -> String {
    let Status {
        version,
        url,
        pid,
        sessions,
        cache_hits,
        calls_in_flight,
        ..
    } = status;
    format!(
        "The daemon {version} is running at {url} (pid {pid}).\n\
         Sessions: {sessions}, calls: {}, cache hits: {cache_hits}, in flight: {calls_in_flight}",
        status.usage.calls
    )
}
