//! The command line: the one place that reads this process's environment, folder and terminal.

mod arguments;
mod describe;
mod doctor;
mod library;
mod measure;
mod proxy;
mod setup;
mod terminal;

use std::{collections::BTreeMap, env, process::ExitCode, time::Duration};

use anyhow::{Context as _, Result};
use arguments::{Arguments, Command};
use clap::{CommandFactory, Parser};
use terminal::Terminal;

use crate::{
    config::{Caller, Config, Home},
    daemon, document,
    error::{Code, Failure},
    events::Reporter,
    mcp, platform,
    reading::{Context, Engine},
    tools::Toolbox,
};

const WRONG_USAGE: u8 = 2;

pub fn main() -> ExitCode {
    let Arguments { command, json } = Arguments::parse();
    let terminal = Terminal { json };
    run_to_end(command, terminal).unwrap_or_else(|error| {
        terminal.error(&error);
        match error.downcast_ref() {
            Some(Failure {
                code: Code::BadArgument,
                ..
            }) => WRONG_USAGE.into(),
            _ => ExitCode::FAILURE,
        }
    })
}

fn run_to_end(command: Command, terminal: Terminal) -> Result<ExitCode> {
    if let Command::Decode = command {
        document::serve_as_decoder()?;
        return Ok(ExitCode::SUCCESS);
    }
    let caller = caller()?;
    // The TLS library would trust these instead of the system's roots. They travel with the caller.
    platform::unset_variables(&["SSL_CERT_FILE", "SSL_CERT_DIR"]);
    platform::allow_many_files();
    platform::reuse_memory();
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .enable_all()
        .max_blocking_threads(32)
        .build()?;
    let outcome = runtime.block_on(run(command, caller, terminal));
    // Not waiting for a read of standard input, or for pixel work that nobody wants any more.
    runtime.shutdown_background();
    outcome
}

fn caller() -> Result<Caller> {
    let mut variables = BTreeMap::new();
    for (name, value) in env::vars_os() {
        variables.extend(name.into_string().ok().zip(value.into_string().ok()));
    }
    let cwd = env::current_dir().context("The current folder cannot be read")?;
    let caller = Caller {
        home: Home(Default::default()),
        cwd,
        env: variables,
    };
    let agent_dir = match caller.var("PI_CODING_AGENT_DIR") {
        Some(named) => caller.resolve(named),
        None => env::home_dir()
            .context("Set HOME or PI_CODING_AGENT_DIR")?
            .join(".pi")
            .join("agent"),
    };
    Ok(Caller {
        home: Home(agent_dir),
        ..caller
    })
}

async fn run(command: Command, caller: Caller, terminal: Terminal) -> Result<ExitCode> {
    let mut is_success = true;
    match command {
        Command::Install(install) => setup::install(install, &caller, terminal)?,
        Command::Uninstall(place) => setup::uninstall(place, &caller, terminal).await?,
        Command::Serve { port, idle_seconds } => {
            tracing_subscriber::fmt()
                .with_writer(std::io::stderr)
                .with_target(false)
                .init();
            daemon::serve(caller.home, port, Duration::from_secs(idle_seconds)).await?;
        }
        Command::Start => setup::start(&caller.home, terminal).await?,
        Command::Stop => setup::stop(&caller.home, terminal).await?,
        Command::Status => is_success = setup::status(&caller.home, terminal).await?,
        Command::Remote(command) => crate::remote::run(command, caller).await?,
        Command::Mcp { attach: None } => mcp::serve(caller).await?,
        Command::Mcp {
            attach: Some(ticket),
        } => mcp::attach(&ticket).await?,
        Command::Run { command } => return crate::run::run(command, caller).await,
        Command::Proxy { upstream, port } => proxy::run(&upstream, port, caller, terminal).await?,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "pi-vision", &mut script);
            terminal.line(&String::from_utf8_lossy(&script));
        }
        Command::Decode => unreachable!("it needs no runtime"),
        Command::Doctor => {
            let toolbox = toolbox(Config::load_or_broken(&caller), caller);
            is_success = doctor::run(&toolbox.context, terminal).await;
        }
        Command::Describe(arguments) => {
            let config = Config::load_or_broken(&caller);
            terminal.warn(&config.warnings);
            is_success = describe::run(&toolbox(config, caller), arguments, terminal).await?;
        }
        Command::Measure(arguments) => {
            let config = Config::load(&caller)?;
            terminal.warn(&config.warnings);
            measure::run(&toolbox(config, caller), arguments, terminal).await?;
        }
        Command::Library(command) => {
            let config = library::config_for(&command, Config::load(&caller)?)?;
            terminal.warn(&config.warnings);
            is_success = library::run(&toolbox(config, caller), command, terminal).await?;
        }
    }
    Ok(if is_success {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

fn toolbox(config: Config, caller: Caller) -> Toolbox {
    let engine = Engine::new(&caller.home);
    let progress = Reporter::new(terminal::draw_progress);
    Toolbox::new(Context::new(engine, config, caller, progress).into())
}
