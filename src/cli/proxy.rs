//! `pi-vision proxy`.

use anyhow::{Context as _, Result};
use serde::Serialize;

use super::terminal::Terminal;
use crate::{
    config::{Caller, Config},
    net::Network,
    platform,
    proxy::{Address, Proxy, Upstream},
};

#[derive(Serialize)]
struct Listening {
    url: String,
}

pub async fn run(
    upstream: &str,
    port: Option<u16>,
    caller: Caller,
    terminal: Terminal,
) -> Result<()> {
    terminal.warn(&Config::load(&caller)?.warnings);
    let stop_signal = platform::stop_signal()?;
    let upstream = Upstream::new(upstream, &Network::of(&caller))?;
    let stands_for = upstream.address();
    let address = Address::lasting(&caller.home, &upstream, port)?;
    let binding = Proxy::bind(upstream, address, caller, Default::default());
    let proxy = binding.await.context("The port cannot be used")?;

    let url = proxy.url();
    let text =
        format!("Use this base URL in the place of {stands_for}, and keep it private:\n{url}");
    terminal.print(&text, &Listening { url });
    tokio::select! {
        served = proxy.serve() => Ok(served?),
        () = stop_signal => Ok(()),
    }
}
