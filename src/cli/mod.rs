//! The command line: the one place that reads this process's environment, folder and terminal.

mod arguments;
mod describe;
mod doctor;
mod library;
mod setup;
mod terminal;

use std::{env, process::ExitCode, sync::Arc, time::Duration};

use anyhow::{Context as _, Result};
use arguments::{Arguments, Command};
use clap::{CommandFactory, Parser};
use terminal::{Output, with_progress_bar};

use crate::{
    config::{Caller, Config, Home},
    daemon,
    error::{Code, Failure},
    host::Host,
    mcp, platform,
    tools::Toolbox,
    vision::{Context, Engine},
};

const WRONG_USAGE: u8 = 2;

pub fn main() -> ExitCode {
    let Arguments { command, json } = Arguments::parse();
    let output = Output { json };
    let outcome = caller().and_then(|caller| {
        // The TLS library would trust these instead of the system's roots. They travel with each caller instead.
        platform::unset_variables(&["SSL_CERT_FILE", "SSL_CERT_DIR"]);
        platform::allow_many_files();
        platform::reuse_memory();
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .enable_all()
            .max_blocking_threads(32)
            .build()?;
        let outcome = runtime.block_on(run(command, caller, output));
        // Not waiting for a read of standard input, or for pixel work that nobody wants any more.
        runtime.shutdown_background();
        outcome
    });
    match outcome {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            output.error(&error);
            let is_usage = error
                .downcast_ref::<Failure>()
                .is_some_and(|failure| failure.code == Code::BadArgument);
            if is_usage {
                WRONG_USAGE.into()
            } else {
                ExitCode::FAILURE
            }
        }
    }
}

fn caller() -> Result<Caller> {
    let env = env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
        .collect();
    let cwd = env::current_dir().context("The current folder cannot be read")?;
    let caller = Caller {
        home: Home(Default::default()),
        cwd,
        env,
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

/// `Ok(false)` if the command ran but an image or a check failed.
async fn run(command: Command, caller: Caller, output: Output) -> Result<bool> {
    match command {
        Command::Install(install) => setup::install(install, &caller, output)?,
        Command::Uninstall(place) => setup::uninstall(place, &caller, output).await?,
        Command::Serve { port, idle_seconds } => {
            tracing_subscriber::fmt()
                .with_writer(std::io::stderr)
                .with_target(false)
                .init();
            daemon::serve(caller.home, port, Duration::from_secs(idle_seconds)).await?;
        }
        Command::Start => setup::start(&caller.home, output).await?,
        Command::Stop => setup::stop(&caller.home, output).await?,
        Command::Status => return setup::status(&caller.home, output).await,
        Command::Remote(command) => crate::remote::run(command, caller).await?,
        Command::Mcp => mcp::serve(caller).await?,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "pi-vision", &mut script);
            output.line(&String::from_utf8_lossy(&script));
        }
        Command::Doctor => {
            let config = Config::load_or_broken(&caller);
            return with_toolbox(config, caller, async |toolbox| {
                doctor::run(&toolbox.context, output).await
            })
            .await;
        }
        Command::Describe(arguments) => {
            let config = Config::load_or_broken(&caller);
            output.warn(&config.warnings);
            return with_toolbox(config, caller, async |toolbox| {
                describe::run(toolbox, arguments, output).await
            })
            .await;
        }
        Command::Library(command) => {
            let config = Config::load(&caller)?;
            output.warn(&config.warnings);
            return library::run(command, config, caller, output).await;
        }
    }
    Ok(true)
}

async fn with_toolbox(
    config: Config,
    caller: Caller,
    work: impl AsyncFnOnce(&Toolbox) -> Result<bool>,
) -> Result<bool> {
    let (host, events) = Host::connect(None);
    let toolbox = Toolbox::outside_pi(
        Context::new(Engine::new(&caller.home), config, caller, host),
        Arc::default(),
    );
    with_progress_bar(work(&toolbox), events).await
}
