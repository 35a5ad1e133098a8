//! One request's way through the proxy.

use std::{sync::Arc, time::Instant};

use axum::{
    body::{Body, HttpBody},
    extract::{Request, State},
    http::{HeaderMap, Method, StatusCode, header},
    response::Response,
};
use bytes::Bytes;
use parking_lot::Mutex;

use super::{
    body,
    refusal::Refusal,
    request,
    upstream::{Outgoing, Upstream},
};
use crate::{
    agents::Reports,
    config::{Caller, Config},
    events::Reporter,
    net::{self, is_from_elsewhere},
    reading::{Context, Engine},
    secret::equal_in_constant_time,
    text::matches_any,
};

/// The ends of the paths whose requests hold a conversation.
const CONVERSATION_ROUTES: [&str; 6] = [
    "/chat/completions",
    "/messages",
    "/messages/count_tokens",
    "/responses",
    "/responses/compact",
    "/responses/input_tokens",
];
/// From Claude Code, Codex and OpenCode.
const CONVERSATION_IDS: [&str; 3] = ["x-claude-code-session-id", "thread-id", "x-session-id"];

pub(super) struct Relay {
    pub upstream: Upstream,
    pub port: u16,
    /// The first segment of every path.
    pub secret: String,
    pub caller: Caller,
    pub engine: Arc<Engine>,
    pub reports: Arc<Reports>,
    pub last_active: Mutex<Instant>,
}

/// If the client hangs up, this future is dropped, and with it every call that it made.
pub(super) async fn handle(
    State(relay): State<Arc<Relay>>,
    request: Request,
) -> Result<Response, Refusal> {
    let (head, body) = request.into_parts();
    let path = relay.admit(head.uri.path(), &head.headers)?;
    let mut headers = head.headers;
    let route = path.trim_end_matches('/');
    let is_conversation = CONVERSATION_ROUTES.iter().any(|end| route.ends_with(end));
    let body = if head.method == Method::POST && is_conversation {
        Some(relay.without_images(body, &mut headers).await?.into())
    } else if body.is_end_stream() {
        None
    } else {
        Some(reqwest::Body::wrap_stream(body.into_data_stream()))
    };
    let outgoing = Outgoing {
        method: head.method,
        path,
        query: head.uri.query(),
        headers,
        body,
    };
    relay.upstream.send(outgoing).await
}

impl Relay {
    /// Returns the path after the secret.
    fn admit<'a>(&self, path: &'a str, headers: &HeaderMap) -> Result<&'a str, Refusal> {
        if is_from_elsewhere(headers, self.port) {
            let reason = "requests from browsers and for other hosts are refused";
            return Err(Refusal::new(StatusCode::FORBIDDEN, reason));
        }
        let path = path.trim_start_matches('/');
        let (first, rest) = path.split_at(path.find('/').unwrap_or(path.len()));
        if !equal_in_constant_time(first.as_bytes(), self.secret.as_bytes()) {
            let reason = "use the whole address that `pi-vision proxy` printed";
            return Err(Refusal::new(StatusCode::NOT_FOUND, reason));
        }
        let upgrade = headers.get(header::UPGRADE);
        if upgrade.is_some_and(|it| it.as_bytes().eq_ignore_ascii_case(b"websocket")) {
            let reason = "WebSockets are not served; use HTTP";
            return Err(Refusal::new(StatusCode::UPGRADE_REQUIRED, reason));
        }
        let user_agent = headers.get(header::USER_AGENT);
        if user_agent.is_some_and(|it| it == net::USER_AGENT) {
            return Err(leads_back());
        }
        Ok(rest)
    }

    async fn without_images(&self, body: Body, headers: &mut HeaderMap) -> Result<Bytes, Refusal> {
        *self.last_active.lock() = Instant::now();
        let as_sent = body::read(body).await?;
        let json = body::decoded(as_sent.clone(), headers).await?;
        let found = request::scan(&json);
        if found.images.is_empty() {
            return Ok(as_sent);
        }
        // Behind a gateway, which has replaced our user agent with its own.
        if found.is_our_own {
            return Err(leads_back());
        }
        let config = Config::load_or_broken(&self.caller);
        if matches_any(&config.native_vision_models, &found.model) {
            return Ok(as_sent);
        }
        drop(as_sent);

        let silent = Reporter::new(drop);
        let context = Context::new(self.engine.clone(), config, self.caller.clone(), silent);
        let context = Arc::new(context);
        let conversation = conversation_id(headers).unwrap_or_default();
        let texts = self
            .reports
            .texts(&context, conversation, &found.images)
            .await;
        let texts = texts.map_err(|it| Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, it))?;
        headers.remove(header::CONTENT_ENCODING);
        headers.remove(header::CONTENT_LENGTH);
        Ok(request::replace(&json, &found.blocks, &texts).into())
    }
}

fn leads_back() -> Refusal {
    let reason = "the vision model's baseUrl leads back into this proxy; set it to the provider's";
    Refusal::new(StatusCode::BAD_REQUEST, reason)
}

fn conversation_id(headers: &HeaderMap) -> Option<&str> {
    CONVERSATION_IDS
        .iter()
        .find_map(|name| headers.get(*name)?.to_str().ok())
}
