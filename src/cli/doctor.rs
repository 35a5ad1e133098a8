//! `pi-vision doctor`.

use anyhow::Result;
use serde_json::{Value, json};

use super::{setup::shim_folder, terminal::Output};
use crate::{
    config::Caller,
    daemon::client,
    error::Code,
    hosts::PI_SHIM,
    vision::{
        Context,
        selftest::{self, Check},
    },
};

pub async fn run(context: &Context, output: Output) -> Result<bool> {
    let caller = &context.caller;
    let daemon = client::start(&caller.home)
        .await
        .map(|it| format!("version {}, pid {}", it.record.version, it.record.pid));
    let daemon = Check {
        name: "daemon".into(),
        outcome: daemon.map_err(|error| Code::Storage.because(format!("{error:#}"))),
    };
    let mut checks = vec![
        selftest::check_config(&context.config, &caller.home),
        check_shim(caller),
        daemon,
    ];
    checks.extend(selftest::check_models(context).await.0);

    let is_well = checks.iter().all(|check| check.outcome.is_ok());
    let to_json = |Check { name, outcome }: &Check| json!({"name": name, "detail": outcome.as_ref().ok(), "error": outcome.as_ref().err()});
    let lines: Vec<String> = checks.iter().map(ToString::to_string).collect();
    output.print(
        &lines.join("\n"),
        json!({"ok": is_well, "checks": checks.iter().map(to_json).collect::<Value>()}),
    );
    Ok(is_well)
}

/// No shim at all is fine: the CLI and MCP need none.
fn check_shim(caller: &Caller) -> Check {
    let folders = [true, false].map(|project| shim_folder(caller, project));
    let outcome = match folders
        .iter()
        .find(|folder| folder.join("index.ts").exists())
    {
        None => Ok("not installed; to use pi-vision in Pi, run `pi-vision install`".into()),
        Some(folder) if PI_SHIM.is_current(folder) => Ok(folder.display().to_string()),
        Some(folder) => Err(Code::Config.with_fix(
            format!("{} does not match this binary", folder.display()),
            "Run `pi-vision install`.",
        )),
    };
    Check {
        name: "shim".into(),
        outcome,
    }
}
