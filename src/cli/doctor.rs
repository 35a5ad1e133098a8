//! `pi-vision doctor`.

use std::sync::Arc;

use serde::Serialize;

use super::terminal::Terminal;
use crate::{
    config::{Caller, Home},
    daemon::client,
    error::{Code, Failure, Result},
    integrations::PI_SHIM,
    library::Library,
    reading::{
        Context,
        selftest::{self, Check},
    },
    text::count,
};

#[derive(Serialize)]
struct Diagnosis<'a> {
    ok: bool,
    checks: Vec<CheckJson<'a>>,
}

#[derive(Serialize)]
struct CheckJson<'a> {
    name: &'a str,
    detail: Option<&'a String>,
    error: Option<&'a Failure>,
}

/// Returns whether every check passed.
pub async fn run(context: &Arc<Context>, terminal: Terminal) -> bool {
    let caller = &context.caller;
    let mut checks = vec![
        selftest::check_config(&context.config, &caller.home),
        check_shim(caller),
        Check::new("daemon", check_daemon(&caller.home).await),
        Check::new("library", check_library(&caller.home).await),
    ];
    checks.extend(selftest::check_models(context).await);

    let ok = selftest::all_passed(&checks);
    let as_json = checks.iter().map(|check| CheckJson {
        name: &check.name,
        detail: check.outcome.as_ref().ok(),
        error: check.outcome.as_ref().err(),
    });
    terminal.print(
        &selftest::to_text(&checks),
        &Diagnosis {
            ok,
            checks: as_json.collect(),
        },
    );
    ok
}

/// No shim at all is fine: the CLI and MCP need none.
fn check_shim(caller: &Caller) -> Check {
    let folders = [true, false].map(|for_project| caller.extension_dir(for_project));
    let Some(folder) = folders.iter().find(|it| it.join("index.ts").exists()) else {
        let text = "pi-vision is not added to Pi. To use it there, run `pi-vision install`.";
        return Check::remark("shim", text.into());
    };
    if PI_SHIM.is_current(folder) {
        return Check::new("shim", Ok(format!("added to Pi, in {}", folder.display())));
    }
    let cause = format!("{} does not match this binary", folder.display());
    Check::new(
        "shim",
        Err(Code::Config.with_fix(cause, "Run `pi-vision install`.")),
    )
}

async fn check_library(home: &Home) -> Result<String> {
    Ok(match Library::check(home).await? {
        Some(answers) => format!("intact, with {}", count(answers as usize, "answer")),
        None => "nothing is stored yet".into(),
    })
}

async fn check_daemon(home: &Home) -> Result<String> {
    match client::start(home).await {
        Ok(running) => Ok(format!(
            "version {}, pid {}",
            running.record.version, running.record.pid
        )),
        Err(error) => Err(Code::Storage.because(format!("{error:#}"))),
    }
}
