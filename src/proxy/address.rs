//! Where the proxy listens: a port, and the secret that starts every path.

use std::{
    io::{self, Write},
    net::Ipv4Addr,
};

use tokio::net::TcpListener;

use super::Upstream;
use crate::{
    config::Home,
    files::{self, Draft},
    platform, secret,
};

/// Below the ports that systems hand out by themselves.
const USUAL_PORTS: std::ops::Range<u16> = 20_000..32_000;

pub struct Address {
    port: Port,
    pub(super) secret: String,
}

enum Port {
    Any,
    /// Another will do if this one is taken.
    Preferred(u16),
    Exactly(u16),
}

impl Address {
    /// The same after a restart, so that a client's settings can hold it.
    pub fn lasting(home: &Home, upstream: &Upstream, port: Option<u16>) -> io::Result<Self> {
        let secret = stored_secret(home)?;
        let digest = secret::digest_of(&(&secret, upstream.address()));
        let hash = xxhash_rust::xxh3::xxh3_64(digest.as_bytes());
        let usual_port = USUAL_PORTS.start + (hash % USUAL_PORTS.len() as u64) as u16;
        Ok(Self {
            port: port.map_or(Port::Preferred(usual_port), Port::Exactly),
            secret,
        })
    }

    /// For a client that gets it on its command line, where others may see it.
    pub fn for_one_run() -> Self {
        Self {
            port: Port::Any,
            secret: secret::new_token(),
        }
    }

    pub(super) async fn listen(&self) -> io::Result<TcpListener> {
        match self.port {
            Port::Any => bind(0).await,
            Port::Exactly(port) => bind(port).await,
            Port::Preferred(port) => match bind(port).await {
                Ok(listener) => Ok(listener),
                Err(_) => bind(0).await,
            },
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

async fn bind(port: u16) -> io::Result<TcpListener> {
    TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await
}
