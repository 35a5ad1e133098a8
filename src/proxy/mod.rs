//! A base URL that stands for a model's own, and puts a report in the place of each image.

mod body;
mod refusal;
mod relay;
mod request;
mod upstream;

use std::{
    io::{self, Write},
    net::Ipv4Addr,
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{Router, serve::ListenerExt};
use relay::Relay;
use tokio::net::TcpListener;
pub use upstream::Upstream;

use crate::{
    agents::Reports,
    config::{Caller, Home},
    files::{self, Draft},
    platform,
    reading::Engine,
    secret,
};

/// Below the ports that systems hand out by themselves.
const USUAL_PORTS: std::ops::Range<u16> = 20_000..32_000;
const TIDY_INTERVAL: Duration = Duration::from_secs(1);

pub struct Proxy {
    listener: TcpListener,
    relay: Arc<Relay>,
}

pub struct Address {
    /// `None` for any that is free.
    port: Option<u16>,
    /// Whether another port will do if that one is taken.
    is_a_wish: bool,
    secret: String,
}

impl Address {
    /// The same after a restart, so that a client's settings can hold it.
    pub fn lasting(home: &Home, upstream: &Upstream, port: Option<u16>) -> io::Result<Self> {
        let secret = stored_secret(home)?;
        let hash = xxhash_rust::xxh3::xxh3_64(
            secret::digest_of(&(&secret, upstream.address())).as_bytes(),
        );
        let usual_port = USUAL_PORTS.start + (hash % USUAL_PORTS.len() as u64) as u16;
        Ok(Self {
            port: Some(port.unwrap_or(usual_port)),
            is_a_wish: port.is_none(),
            secret,
        })
    }

    /// For a client that gets it on its command line, where others may see it.
    pub fn for_one_run() -> Self {
        Self {
            port: None,
            is_a_wish: false,
            secret: secret::new_token(),
        }
    }
}

impl Proxy {
    pub async fn bind(
        upstream: Upstream,
        address: Address,
        caller: Caller,
        reports: Arc<Reports>,
    ) -> io::Result<Self> {
        let listener = match listen(address.port.unwrap_or(0)).await {
            Err(_) if address.is_a_wish => listen(0).await?,
            bound => bound?,
        };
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

async fn listen(port: u16) -> io::Result<TcpListener> {
    TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await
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

/// Of two processes that start at once, the second takes the first one's.
fn stored_secret(home: &Home) -> io::Result<String> {
    let file = home.state("proxy-secret");
    if !file.exists() {
        platform::create_private_dir(&home.state_dir())?;
        let mut draft = Draft::of(file.clone())?;
        draft.file().write_all(secret::new_token().as_bytes())?;
        draft.file().sync_all()?;
        match draft.create() {
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
            _ => {}
        }
    }
    let secret = files::read_text(&file)?.trim().to_owned();
    if secret.len() < 32 || hex::decode(&secret).is_err() {
        let cause = format!(
            "{} is damaged; delete it to get a new address",
            file.display()
        );
        return Err(io::Error::other(cause));
    }
    Ok(secret)
}
