//! The remote controller: runs Pi sessions on this machine for an admin in a chat.
//!
//! It is a process of its own with a token of its own. Only the command line knows that it exists.

mod api;
mod chat;
mod child;
mod command;
mod config;
mod controller;
mod job;
mod outbox;
mod phrases;
mod prompt_run;
mod refusal;
mod rpc;
mod saved;
mod state;
mod watch;

use std::{
    net::{Ipv4Addr, SocketAddr},
    path::PathBuf,
};

use anyhow::{Context, Result};
use tokio::net::TcpListener;

use self::{config::Config, controller::Controller};
use crate::{config::Caller, platform};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Write a config for the current folder, and print a new token once
    Init {
        #[command(flatten)]
        file: ConfigPath,
        /// The address to listen on: loopback, RFC 1918 or Tailscale
        #[arg(long, default_value_t = Ipv4Addr::LOCALHOST)]
        host: Ipv4Addr,
        /// An address that may connect; by default, only the host itself
        #[arg(long, value_name = "ADDRESS")]
        allow: Vec<String>,
        /// Keep the existing config, and only replace its token
        #[arg(long, conflicts_with_all = ["host", "allow"])]
        new_token: bool,
    },
    /// Run the controller until it is stopped
    Serve(ConfigPath),
    /// Show a session's runs live
    Watch {
        alias: String,
        #[command(flatten)]
        file: ConfigPath,
    },
}

#[derive(clap::Args)]
pub struct ConfigPath {
    /// By default $KIPSEL_CONFIG, or else ~/.config/kipsel/controller.json
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

impl ConfigPath {
    fn resolve(self, caller: &Caller) -> PathBuf {
        match self.config {
            Some(file) => caller.resolve(file),
            None => caller.remote_config_file(),
        }
    }
}

pub async fn run(command: Command, caller: Caller) -> Result<()> {
    match command {
        Command::Init {
            file,
            host,
            allow,
            new_token,
        } => {
            let file = file.resolve(&caller);
            let token = if new_token {
                config::replace_token(&file)?
            } else {
                config::create(&file, host, allow, &caller)?
            };
            println!(
                "Wrote {}\nThe token, shown only this once:\n\n{token}\n",
                file.display()
            );
            println!(
                "Whoever holds it can run commands as you. Start with: pi-vision remote serve"
            );
        }
        Command::Serve(file) => serve(file.resolve(&caller), caller).await?,
        Command::Watch { alias, file } => {
            watch::show(&file.resolve(&caller), &alias, &caller.home).await?
        }
    }
    Ok(())
}

async fn serve(file: PathBuf, caller: Caller) -> Result<()> {
    let config = Config::load(&file, &caller)?;
    let stop_signal = platform::stop_signal()?;
    let address = SocketAddr::from((config.external.host, config.external.port));
    let listener = TcpListener::bind(address)
        .await
        .with_context(|| format!("Cannot listen on {address}"))?;
    let controller = Controller::new(config, caller.clone())?;
    let _watching = watch::offer(controller.state.clone(), &file, &caller.home).await?;
    println!("Listening on http://{}", listener.local_addr()?);

    let service =
        api::router(controller.clone()).into_make_service_with_connect_info::<SocketAddr>();
    let server = tokio::spawn(axum::serve(listener, service).into_future());
    tokio::select! {
        () = stop_signal => {}
        () = controller.expire_jobs() => {}
    }
    // Still serving meanwhile, so that waiting polls learn what became of their jobs.
    let stopped = controller.shut_down().await;
    server.abort();
    stopped.context("Cannot write statePath")
}
