//! One run of another agent through a proxy of its own. None of the user's files is changed.

mod arguments;
mod claude;
mod codex;

use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    path::{Path, PathBuf},
    process::{Command, ExitCode},
    sync::Arc,
};

use anyhow::{Context as _, Result};
use arguments::Arguments;

use crate::{
    agents::Reports,
    config::Caller,
    error::Code,
    mcp,
    net::Network,
    platform,
    proxy::{Address, Proxy, Upstream},
};

const SERVER_NAME: &str = "pi-vision";

/// What has to be known of an agent in order to redirect it.
trait Agent {
    /// The base URL that it would use by itself.
    fn upstream(&self) -> &str;

    /// Variables that its own settings add, which may say how to reach the upstream.
    fn variables(&self) -> BTreeMap<String, String> {
        BTreeMap::new()
    }

    fn redirect(&self, run: &Run, command: &mut Command) -> Result<()>;
}

/// What an agent is pointed at.
struct Run<'a> {
    url: &'a str,
    /// The command that serves our tools, and its arguments.
    mcp_program: PathBuf,
    mcp_arguments: [String; 3],
    /// Private, and gone after the run.
    folder: &'a Path,
    no_proxy: &'a str,
}

pub async fn run(command_line: Vec<OsString>, caller: Caller) -> Result<ExitCode> {
    let (name, rest) = command_line.split_first().context("Name claude or codex")?;
    let arguments = Arguments(rest.to_vec());
    let Installed { agent, program } = find_agent(name, arguments, &caller)?;

    let mut as_agent = caller.clone();
    as_agent.env.extend(agent.variables());
    let upstream = Upstream::new(agent.upstream(), &Network::of(&as_agent))?;
    let reports = Arc::new(Reports::with_recall());
    let proxy = Proxy::bind(
        upstream,
        Address::for_one_run(),
        caller.clone(),
        reports.clone(),
    )
    .await?;
    let folder = platform::private_temp_dir("pi-vision-run-")?;
    let ticket = folder.path().join("mcp");
    let tools = mcp::Listener::bind(&ticket).await?;

    let no_proxy = with_loopback(&as_agent);
    let run = Run {
        url: &proxy.url(),
        mcp_program: std::env::current_exe()?,
        mcp_arguments: [
            "mcp".into(),
            "--attach".into(),
            ticket.display().to_string(),
        ],
        folder: folder.path(),
        no_proxy: &no_proxy,
    };
    let mut command = Command::new(&program);
    command.envs(&caller.env);
    command.envs(["NO_PROXY", "no_proxy"].map(|name| (name, &no_proxy)));
    agent.redirect(&run, &mut command)?;

    tokio::spawn(tools.serve(caller, proxy.engine(), reports));
    tokio::spawn(proxy.serve());
    let status = platform::run_in_our_place(command).await;
    status.with_context(|| format!("{} could not be started", program.display()))
}

struct Installed {
    agent: Box<dyn Agent>,
    program: PathBuf,
}

fn find_agent(name: &OsStr, arguments: Arguments, caller: &Caller) -> Result<Installed> {
    let program = caller
        .find_program(name)
        .with_context(|| format!("{} is not installed, or not on PATH", name.display()));
    match Path::new(name).file_stem().and_then(OsStr::to_str) {
        Some("claude") => Ok(Installed {
            agent: Box::new(claude::Claude::find(arguments, caller)?),
            program: program?,
        }),
        Some("codex") => {
            let program = program?;
            let agent = Box::new(codex::Codex::find(arguments, caller, &program)?);
            Ok(Installed { agent, program })
        }
        _ => {
            let fix = "Name claude or codex. For OpenCode, run `pi-vision install opencode`; for \
                       any other, `pi-vision proxy`.";
            let failure = Code::BadArgument.with_fix("pi-vision cannot run this agent", fix);
            Err(failure.into())
        }
    }
}

/// Both agents would send even a loopback request through `HTTP_PROXY`.
fn with_loopback(caller: &Caller) -> String {
    match caller.var("no_proxy").or(caller.var("NO_PROXY")) {
        Some("*") => "*".into(),
        Some(hosts) => format!("{hosts},127.0.0.1"),
        None => "127.0.0.1".into(),
    }
}
