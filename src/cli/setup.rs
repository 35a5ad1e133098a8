//! Installing into other programs, and starting and stopping the daemon.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;

use super::{
    arguments::{Install, OtherHost},
    terminal::Output,
};
use crate::{
    config::{Caller, Home},
    daemon::client::{self, Running},
    hosts::{self, ASTRBOT_PLUGIN, Bundle, PI_SHIM, SKILL},
    tools,
};

pub fn shim_folder(caller: &Caller, project: bool) -> PathBuf {
    let base = if project {
        caller.cwd.join(".pi")
    } else {
        caller.home.0.clone()
    };
    base.join("extensions").join("vision-handoff")
}

fn destination(install: &Install, caller: &Caller) -> (&'static Bundle, PathBuf) {
    let (bundle, usual) = match &install.host {
        None => (&PI_SHIM, shim_folder(caller, install.project)),
        Some(OtherHost::Skill) => (
            &SKILL,
            caller
                .resolve(if install.project { "." } else { "~" })
                .join(".claude/skills/pi-vision"),
        ),
        Some(OtherHost::Astrbot { dir }) => (
            &ASTRBOT_PLUGIN,
            caller.resolve(dir).join("astrbot_plugin_pi_vision"),
        ),
    };
    (
        bundle,
        install
            .into
            .as_ref()
            .map_or(usual, |folder| caller.resolve(folder)),
    )
}

pub fn install(install: Install, caller: &Caller, output: Output) -> Result<()> {
    let (bundle, folder) = destination(&install, caller);
    let next_step = match install.host {
        None => hosts::install_pi_shim(&folder, tools::definitions())
            .map(|()| "Start Pi, or run /reload in it, and paste an image."),
        Some(OtherHost::Skill) => bundle
            .install(&folder)
            .map(|()| "The agent finds it when it next starts."),
        Some(OtherHost::Astrbot { .. }) => bundle
            .install(&folder)
            .map(|()| "Restart AstrBot, then set controller_url and controller_bearer."),
    }?;
    output.print(
        &format!("Installed in {}\n{next_step}", folder.display()),
        json!({"installed": folder.to_string_lossy()}),
    );
    Ok(())
}

pub async fn uninstall(install: Install, caller: &Caller, output: Output) -> Result<()> {
    let (bundle, folder) = destination(&install, caller);
    let removed = bundle.uninstall(&folder)?;
    if install.host.is_none()
        && let Some(running) = Running::find(&caller.home).await
    {
        running.stop(&caller.home, true).await?;
    }
    let text = match removed {
        true => format!(
            "Removed from {}\nYour config and library in {} were kept.",
            folder.display(),
            caller.home.0.display()
        ),
        false => format!("Nothing is installed in {}", folder.display()),
    };
    output.print(&text, json!({"removed": removed}));
    Ok(())
}

pub async fn start(home: &Home, output: Output) -> Result<()> {
    let record = client::start(home).await?.record;
    output.print(
        &format!(
            "The daemon is running at {} (pid {}).",
            record.url, record.pid
        ),
        json!(record),
    );
    Ok(())
}

pub async fn stop(home: &Home, output: Output) -> Result<()> {
    let running = Running::find(home).await;
    if let Some(running) = &running {
        running.stop(home, false).await?;
    }
    output.print(
        if running.is_some() {
            "Stopped."
        } else {
            "The daemon is not running."
        },
        json!({"stopped": running.is_some()}),
    );
    Ok(())
}

pub async fn status(home: &Home, output: Output) -> Result<bool> {
    let Some(running) = Running::find(home).await else {
        output.print(
            "The daemon is not running. Pi starts it when needed.",
            json!({"running": false}),
        );
        return Ok(false);
    };
    let mut status = running.status().await?;
    status["running"] = true.into();
    let record = &running.record;
    let text = format!(
        "The daemon {} is running at {} (pid {}).\nSessions: {}, calls: {}, cache hits: {}, in flight: {}",
        record.version,
        record.url,
        record.pid,
        status["sessions"],
        status["usage"]["calls"],
        status["cacheHits"],
        status["callsInFlight"],
    );
    output.print(&text, status);
    Ok(true)
}
