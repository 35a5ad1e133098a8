//! `remote watch`: a session's runs as text, over a loopback port with a token that can do nothing else.

use std::{
    convert::Infallible,
    io::Write,
    net::Ipv4Addr,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, ensure};
use axum::{
    Router,
    body::Body,
    extract,
    http::{HeaderMap, header::AUTHORIZATION},
    routing::get,
};
use serde_json::Value;
use tokio::{net::TcpListener, sync::broadcast::error::RecvError};
use tokio_util::task::AbortOnDropHandle;

use super::{config::is_name, controller::Controller, refusal::Refusal};
use crate::{
    config::Home,
    platform::{self, Durability},
    secret::{bearer_matches, new_token, sha256_hex},
    text::{one_line, printable},
    vision::loopback_client,
};

/// Where the controller for one config file leaves its watch address and token.
fn record_file(config: &Path, home: &Home) -> PathBuf {
    home.state(&format!(
        "remote-{}.json",
        &sha256_hex(config.as_os_str().as_encoded_bytes())[..12]
    ))
}

pub async fn offer(
    controller: Arc<Controller>,
    config: &Path,
    home: &Home,
) -> Result<AbortOnDropHandle<std::io::Result<()>>> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let token = new_token();
    let record = serde_json::to_vec(&(format!("http://{}", listener.local_addr()?), &token))?;
    platform::write_atomically(&record_file(config, home), &record, Durability::Disposable)?;

    let stream = async move |extract::Path(alias): extract::Path<String>, headers: HeaderMap| {
        if !bearer_matches(
            headers.get(AUTHORIZATION).map(|value| value.as_bytes()),
            &sha256_hex(&token),
        ) {
            return Err(Refusal::Unauthorized);
        }
        let feed = controller
            .change(|state| state.live(&alias).map(|session| session.feed.subscribe()))?;
        Ok(Body::from_stream(futures_util::stream::unfold(
            feed,
            |mut feed| async {
                let text = match feed.recv().await {
                    Ok(text) => text,
                    Err(RecvError::Lagged(_)) => "[…]".into(),
                    Err(RecvError::Closed) => return None,
                };
                Some((Ok::<_, Infallible>(printable(&text)), feed))
            },
        )))
    };
    let router = Router::new().route("/{alias}", get(stream));
    Ok(AbortOnDropHandle::new(tokio::spawn(
        axum::serve(listener, router).into_future(),
    )))
}

pub async fn show(config: &Path, alias: &str, home: &Home) -> Result<()> {
    ensure!(is_name(alias), Refusal::InvalidAlias.explain(false));
    let not_running = || {
        format!(
            "No controller is running for {}. Start `pi-vision remote serve`.",
            config.display()
        )
    };
    let record = std::fs::read(record_file(config, home))
        .ok()
        .and_then(|record| serde_json::from_slice(&record).ok());
    let (url, token): (String, String) = record.with_context(not_running)?;
    let request = loopback_client(&url)
        .with_context(not_running)?
        .get(format!("{url}/{alias}"))
        .bearer_auth(token);
    let mut response = request.send().await.ok().with_context(not_running)?;
    ensure!(
        response.status().is_success(),
        Refusal::SessionNotFound.explain(false)
    );
    eprintln!("Watching {alias}. Ctrl+C leaves it running.");
    while let Ok(Some(chunk)) = response.chunk().await {
        std::io::stdout()
            .write_all(&chunk)
            .and_then(|()| std::io::stdout().flush())?;
    }
    eprintln!("The session has ended.");
    Ok(())
}

/// What a watcher should see of one of Pi's events.
pub fn narrate(event: &Value) -> Option<String> {
    let (message, update) = (&event["message"], &event["assistantMessageEvent"]);
    match event["type"].as_str()? {
        "message_end" if message["role"] == "user" => {
            let parts = message["content"]
                .as_array()?
                .iter()
                .map(|part| part["text"].as_str().unwrap_or("[picture]"));
            Some(format!(
                "\n> {}\n\n",
                parts.collect::<Vec<_>>().join("\n").replace('\n', "\n> ")
            ))
        }
        "message_end" => message["errorMessage"]
            .as_str()
            .map(|error| format!("\n[error] {}\n", one_line(error, 300))),
        "message_update" if update["type"] == "text_delta" => {
            update["delta"].as_str().map(String::from)
        }
        "tool_execution_start" => Some(format!(
            "\n[{}] {}\n",
            event["toolName"].as_str()?,
            one_line(&event["args"].to_string(), 200)
        )),
        "agent_settled" => Some("\n[done]\n".into()),
        _ => None,
    }
}
