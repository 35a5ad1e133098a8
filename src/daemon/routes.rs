//! The HTTP surface, and who may use it.

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::{DefaultBodyLimit, Path, Query, Request as HttpRequest, State},
    http::{StatusCode, header},
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::{MethodRouter, get, post},
};
use bytes::Bytes;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::{
    Daemon,
    call::{Call, respond},
    commands, hooks,
    protocol::{Nothing, Reply, Request},
};
use crate::{
    secret::{bearer_matches, sha256_hex},
    vision::Usage,
};

/// Eight images at the default byte limit, in base64, with room to spare.
const MAX_BODY_BYTES: usize = 256 << 20;

type Shared = State<Arc<Daemon>>;
type Refusal = (StatusCode, Json<Value>);

pub(super) fn router(daemon: Arc<Daemon>) -> Router {
    Router::new()
        .route("/healthz", get(health))
        .route("/v1/status", get(status))
        .route("/v1/stop", post(stop))
        .route("/v1/hooks/session", hook(hooks::session))
        .route("/v1/hooks/input", hook(hooks::input))
        .route("/v1/hooks/message_end", hook(hooks::message_end))
        .route("/v1/hooks/tool_result", hook(hooks::message_end))
        .route("/v1/hooks/context", hook(hooks::context))
        .route(
            "/v1/hooks/cancel",
            post(|daemon, body| cancel(daemon, body, false)),
        )
        .route(
            "/v1/hooks/shutdown",
            post(|daemon, body| cancel(daemon, body, true)),
        )
        .route("/v1/vision/{command}", named(commands::run))
        .route("/v1/tools/{tool}", named(hooks::tool))
        .route("/v1/answers/{id}", post(answer))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .layer(middleware::from_fn_with_state(daemon.clone(), guard))
        .with_state(daemon)
}

fn refuse(status: StatusCode, message: impl ToString) -> Refusal {
    (status, Json(json!({"error": message.to_string()})))
}

/// Runs before any body is read.
async fn guard(
    State(daemon): Shared,
    request: HttpRequest,
    next: Next,
) -> Result<Response, Refusal> {
    admit(&daemon, &request)?;
    Ok(next.run(request).await)
}

fn admit(daemon: &Daemon, request: &HttpRequest) -> Result<(), Refusal> {
    let header = |name| request.headers().get(name);
    let port = daemon.record.url.rsplit(':').next().unwrap_or_default();
    // A web page can reach loopback, but not without an Origin or a Host of its own.
    let is_ours = header(header::HOST).is_some_and(|host| {
        ["127.0.0.1", "localhost"]
            .iter()
            .any(|name| *host == format!("{name}:{port}"))
    });
    if !is_ours || header(header::ORIGIN).is_some() {
        return Err(refuse(
            StatusCode::FORBIDDEN,
            "requests from browsers and for other hosts are refused",
        ));
    }
    if request.uri().path() != "/healthz" {
        if !bearer_matches(
            header(header::AUTHORIZATION).map(|value| value.as_bytes()),
            &sha256_hex(&daemon.record.token),
        ) {
            return Err(refuse(
                StatusCode::UNAUTHORIZED,
                "send the token in daemon.json as a bearer token",
            ));
        }
        let length = header(header::CONTENT_LENGTH)
            .and_then(|length| length.to_str().ok()?.parse::<usize>().ok());
        if length.is_some_and(|length| length > MAX_BODY_BYTES) {
            return Err(refuse(
                StatusCode::PAYLOAD_TOO_LARGE,
                "the request is over the limit of 256 MiB",
            ));
        }
        daemon.touch();
    }
    Ok(())
}

fn parse<E: DeserializeOwned + Default>(body: &[u8]) -> Result<Request<E>, Refusal> {
    let request: Request<E> =
        serde_json::from_slice(body).map_err(|error| refuse(StatusCode::BAD_REQUEST, error))?;
    if !request.cwd.is_absolute() {
        return Err(refuse(
            StatusCode::BAD_REQUEST,
            "cwd must be an absolute path",
        ));
    }
    Ok(request)
}

fn hook<E, F>(handle: fn(Call, E) -> F) -> MethodRouter<Arc<Daemon>>
where
    E: DeserializeOwned + Default + Send + 'static,
    F: Future<Output = Reply> + Send + 'static,
{
    post(move |State(daemon): Shared, body: Bytes| async move {
        parse(&body).map(|request| respond(daemon, request, handle))
    })
}

fn named<E, F>(handle: fn(Call, String, E) -> F) -> MethodRouter<Arc<Daemon>>
where
    E: DeserializeOwned + Default + Send + 'static,
    F: Future<Output = Reply> + Send + 'static,
{
    post(
        move |State(daemon): Shared, Path(name): Path<String>, body: Bytes| async move {
            parse(&body).map(|request| {
                respond(daemon, request, move |call, event| {
                    handle(call, name, event)
                })
            })
        },
    )
}

#[derive(Deserialize)]
struct Challenge {
    challenge: Option<String>,
}

async fn health(
    State(daemon): Shared,
    Query(Challenge { challenge }): Query<Challenge>,
) -> Response {
    if daemon.retiring.is_cancelled() {
        return refuse(StatusCode::SERVICE_UNAVAILABLE, "this daemon is stopping").into_response();
    }
    let proof = challenge.map(|challenge| daemon.record.proof(&challenge));
    Json(json!({"ok": true, "version": daemon.record.version, "proof": proof})).into_response()
}

async fn status(State(daemon): Shared) -> Json<Value> {
    let sessions = daemon.sessions.all();
    let (mut usage, mut cache_hits) = (Usage::default(), 0);
    for tally in sessions.iter().map(|session| session.handoff.tally()) {
        usage += tally.usage;
        cache_hits += tally.cache_hits;
    }
    Json(json!({
        "version": daemon.record.version, "pid": daemon.record.pid, "url": daemon.record.url,
        "sessions": sessions.len(), "requests": daemon.requests.len(), "callsInFlight": daemon.engine.calls_in_flight(),
        "tasks": tokio::runtime::Handle::current().metrics().num_alive_tasks(), "usage": usage, "cacheHits": cache_hits,
    }))
}

#[derive(Deserialize)]
struct Stop {
    #[serde(default)]
    drain: bool,
}

async fn stop(State(daemon): Shared, Query(Stop { drain }): Query<Stop>) -> Json<Value> {
    if !drain {
        daemon.sessions.cancel_all();
    }
    daemon.retiring.cancel();
    Json(json!({}))
}

async fn cancel(State(daemon): Shared, body: Bytes, forget: bool) -> Result<Json<Value>, Refusal> {
    let id = parse::<Nothing>(&body)?.session.id;
    daemon
        .sessions
        .find(&id)
        .inspect(|session| session.handoff.cancel());
    if forget {
        daemon.sessions.remove(&id);
    }
    Ok(Json(json!({})))
}

async fn answer(
    State(daemon): Shared,
    Path(id): Path<String>,
    body: Bytes,
) -> Result<Json<Value>, Refusal> {
    let waiter = daemon
        .asked
        .lock()
        .unwrap()
        .remove(&id)
        .ok_or_else(|| refuse(StatusCode::NOT_FOUND, "nobody waits for this answer"))?;
    let _ = waiter.send(
        serde_json::from_slice(&body).map_err(|error| refuse(StatusCode::BAD_REQUEST, error))?,
    );
    Ok(Json(json!({})))
}
