//! A base URL that stands for a model's own, and puts a report in the place of each image.

mod address;
mod body;
mod refusal;
mod relay;
mod request;
mod upstream;

use std::{
    io,
    sync::Arc,
    time::{Duration, Instant},
};

pub use address::Address;
use axum::{Router, serve::ListenerExt};
use relay::Relay;
use tokio::net::TcpListener;
pub use upstream::Upstream;

use crate::{agents::Reports, config::Caller, reading::Engine};

const TIDY_INTERVAL: Duration = Duration::from_secs(1);

pub struct Proxy {
    listener: TcpListener,
    relay: Arc<Relay>,
}

impl Proxy {
    pub async fn bind(
        upstream: Upstream,
        address: Address,
        caller: Caller,
        reports: Arc<Reports>,
    ) -> io::Result<Self> {
        let listener = address.listen().await?;
        let relay = Relay {
            upstream,
            port: listener.local_addr()?.port(),
            secret: address.secret,
            engine: Engine::new(&caller.home),
            caller,
            reports,
            last_active: Instant::now().into(),
        };
        Ok(Self {
            listener,
            relay: relay.into(),
        })
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/{}", self.relay.port, self.relay.secret)
    }

    pub fn engine(&self) -> Arc<Engine> {
        self.relay.engine.clone()
    }

    /// Never returns, unless it fails.
    pub async fn serve(self) -> io::Result<()> {
        let listener = self.listener.tap_io(|it| drop(it.set_nodelay(true)));
        let router = Router::new()
            .fallback(relay::handle)
            .with_state(self.relay.clone());
        tokio::select! {
            served = axum::serve(listener, router).into_future() => served,
            () = tidy(&self.relay) => Ok(()),
        }
    }
}

async fn tidy(relay: &Relay) {
    loop {
        tokio::time::sleep(TIDY_INTERVAL).await;
        let mut last_active = relay.last_active.lock();
        if relay.engine.calls_in_flight() > 0 {
            *last_active = Instant::now();
        } else if last_active.elapsed() > TIDY_INTERVAL {
            relay.engine.tidy_after(last_active.elapsed());
        }
    }
}
