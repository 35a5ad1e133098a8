//! `remote watch`: a session's runs as text, on a loopback port whose token can do nothing else.

use std::{
    convert::Infallible,
    fs,
    io::{self, Write},
    net::Ipv4Addr,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use axum::{Router, body::Body, extract, http::HeaderMap, routing::get};
use futures_util::stream;
use serde::{Deserialize, Serialize};
use tokio::{net::TcpListener, sync::broadcast::error::RecvError};
use tokio_util::task::AbortOnDropHandle;

use super::{
    config::is_name,
    refusal::Refusal,
    rpc::{Event, Update},
    state::SharedState,
};
use crate::{
    config::Home,
    files::{self, Durability},
    net::loopback_client,
    secret::{has_bearer, new_token, sha256_hex},
    text::{one_line, printable, to_json},
};

/// Where the controller for one config file can be watched.
#[derive(Deserialize, Serialize)]
struct Address {
    url: String,
    token: String,
}

impl Address {
    fn file(config: &Path, home: &Home) -> PathBuf {
        let digest = sha256_hex(config.as_os_str().as_encoded_bytes());
        home.state(&format!("remote-{}.json", &digest[..12]))
    }
}

#[derive(Clone)]
struct Watched {
    state: SharedState,
    token_sha256: String,
}

/// Serves until the handle is dropped.
pub async fn offer(
    state: SharedState,
    config: &Path,
    home: &Home,
) -> Result<AbortOnDropHandle<io::Result<()>>> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let address = Address {
        url: format!("http://{}", listener.local_addr()?),
        token: new_token(),
    };
    let file = Address::file(config, home);
    files::write_atomically(&file, to_json(&address).as_bytes(), Durability::Disposable)?;

    let watched = Watched {
        state,
        token_sha256: sha256_hex(&address.token),
    };
    let router = Router::new()
        .route("/{alias}", get(feed))
        .with_state(watched);
    Ok(AbortOnDropHandle::new(tokio::spawn(
        axum::serve(listener, router).into_future(),
    )))
}

async fn feed(
    watched: extract::State<Watched>,
    alias: extract::Path<String>,
    headers: HeaderMap,
) -> Result<Body, Refusal> {
    if !has_bearer(&headers, &watched.token_sha256) {
        return Err(Refusal::Unauthorized);
    }
    let feed = watched
        .state
        .change(|state| Ok(state.live(&alias)?.feed.subscribe()))?;
    Ok(Body::from_stream(stream::unfold(feed, async |mut feed| {
        let text = match feed.recv().await {
            Ok(text) => printable(&text),
            Err(RecvError::Lagged(_)) => "[…]".into(),
            Err(RecvError::Closed) => return None,
        };
        Some((Ok::<_, Infallible>(text), feed))
    })))
}

pub async fn show(config: &Path, alias: &str, home: &Home) -> Result<()> {
    ensure!(is_name(alias), Refusal::InvalidAlias.in_english());
    let mut response = connect(config, alias, home).await.with_context(|| {
        let config = config.display();
        format!("No controller is running for {config}. Start `pi-vision remote serve`.")
    })?;
    ensure!(
        response.status().is_success(),
        Refusal::SessionNotFound.in_english()
    );
    eprintln!("Watching {alias}. Ctrl+C leaves it running.");
    while let Ok(Some(chunk)) = response.chunk().await {
        io::stdout().write_all(&chunk)?;
        io::stdout().flush()?;
    }
    eprintln!("The session has ended.");
    Ok(())
}

async fn connect(config: &Path, alias: &str, home: &Home) -> Option<reqwest::Response> {
    let json = fs::read(Address::file(config, home)).ok()?;
    let Address { url, token } = serde_json::from_slice(&json).ok()?;
    loopback_client(&url)?
        .get(format!("{url}/{alias}"))
        .bearer_auth(token)
        .send()
        .await
        .ok()
}

/// What a watcher should see of one of Pi's events.
pub fn narrate(event: &Event) -> Option<String> {
    Some(match event {
        Event::MessageEnd { message } if message.role == "user" => {
            let parts = message
                .content
                .iter()
                .map(|it| it.text.as_deref().unwrap_or("[picture]"));
            let text = parts.collect::<Vec<_>>().join("\n");
            format!("\n> {}\n\n", text.replace('\n', "\n> "))
        }
        Event::MessageEnd { message } => format!(
            "\n[error] {}\n",
            one_line(message.error_message.as_ref()?, 300)
        ),
        Event::MessageUpdate {
            assistant_message_event: Update::TextDelta { delta },
        } => delta.clone(),
        Event::ToolExecutionStart { tool_name, args } => {
            format!("\n[{tool_name}] {}\n", one_line(&args.to_string(), 200))
        }
        Event::AgentSettled => "\n[done]\n".into(),
        _ => return None,
    })
}
