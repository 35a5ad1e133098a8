//! The HTTP surface, and who may use it.

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::{DefaultBodyLimit, Path, Query, Request as HttpRequest, State},
    http::{HeaderMap, StatusCode, header},
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::{MethodRouter, get, post},
};
use bytes::Bytes;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{
    state::Daemon,
    status::{Health, Status},
    stream::respond,
};
use crate::{
    agents::plugin,
    net::is_from_elsewhere,
    pi::{
        Call, commands, hooks,
        protocol::{Envelope, Nothing, Reply, Request},
    },
    secret::{has_bearer, sha256_hex},
};

/// Room for an image at the default byte limit, in base64, or for many screenshots.
const MAX_BODY_BYTES: usize = 256 << 20;

type Shared = State<Arc<Daemon>>;

pub(super) fn router(daemon: Arc<Daemon>) -> Router {
    Router::new()
        .route("/healthz", get(health))
        .route("/v1/status", get(status))
        .route("/v1/stop", post(stop))
        .route("/v1/hooks/session", hook(hooks::session))
        .route("/v1/hooks/draft", hook(hooks::draft))
        .route("/v1/hooks/input", hook(hooks::input))
        .route("/v1/hooks/message_end", hook(hooks::message_end))
        .route("/v1/hooks/tool_result", hook(hooks::message_end))
        .route("/v1/hooks/context", hook(hooks::context))
        .route("/v1/hooks/cancel", post(cancel))
        .route("/v1/hooks/shutdown", post(shut_down))
        .route("/v1/vision/{command}", named(commands::run))
        .route("/v1/tools/{tool}", named(hooks::tool))
        .route("/v1/reports", post(reports))
        .route("/v1/answers/{id}", post(answer))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .layer(middleware::from_fn_with_state(daemon.clone(), guard))
        .with_state(daemon)
}

#[derive(Serialize)]
struct Refusal {
    #[serde(skip)]
    status: StatusCode,
    error: String,
}

fn refuse(status: StatusCode, reason: impl ToString) -> Refusal {
    Refusal {
        status,
        error: reason.to_string(),
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.status, Json(self)).into_response()
    }
}

/// Runs before any body is read.
async fn guard(
    State(daemon): Shared,
    request: HttpRequest,
    next: Next,
) -> Result<Response, Refusal> {
    let headers = request.headers();
    if is_from_elsewhere(headers, daemon.port) {
        let reason = "requests from browsers and for other hosts are refused";
        return Err(refuse(StatusCode::FORBIDDEN, reason));
    }
    if request.uri().path() != "/healthz" {
        if !has_bearer(headers, &sha256_hex(&daemon.record.token)) {
            let reason = "send the token in daemon.json as a bearer token";
            return Err(refuse(StatusCode::UNAUTHORIZED, reason));
        }
        if declared_length(headers).is_some_and(|length| length > MAX_BODY_BYTES) {
            let reason = "the request is over the limit of 256 MiB";
            return Err(refuse(StatusCode::PAYLOAD_TOO_LARGE, reason));
        }
        daemon.touch();
    }
    Ok(next.run(request).await)
}

fn declared_length(headers: &HeaderMap) -> Option<usize> {
    headers
        .get(header::CONTENT_LENGTH)?
        .to_str()
        .ok()?
        .parse()
        .ok()
}

fn from_json<T: DeserializeOwned>(body: &[u8]) -> Result<T, Refusal> {
    serde_json::from_slice(body).map_err(|error| refuse(StatusCode::BAD_REQUEST, error))
}

fn parse<Event: DeserializeOwned + Default>(body: &[u8]) -> Result<(Envelope, Event), Refusal> {
    let (envelope, event) = from_json::<Request<Event>>(body)?.open();
    if !envelope.cwd.is_absolute() {
        return Err(refuse(
            StatusCode::BAD_REQUEST,
            "cwd must be an absolute path",
        ));
    }
    Ok((envelope, event))
}

fn hook<Event, F>(handle: fn(Call, Event) -> F) -> MethodRouter<Arc<Daemon>>
where
    Event: DeserializeOwned + Default + Send + 'static,
    F: Future<Output = crate::error::Result<Reply>> + Send + 'static,
{
    post(move |State(daemon): Shared, body: Bytes| async move {
        let (envelope, event) = parse(&body)?;
        Ok::<_, Refusal>(respond(daemon, envelope, move |call| handle(call, event)))
    })
}

fn named<Event, F>(handle: fn(Call, String, Event) -> F) -> MethodRouter<Arc<Daemon>>
where
    Event: DeserializeOwned + Default + Send + 'static,
    F: Future<Output = crate::error::Result<Reply>> + Send + 'static,
{
    post(
        move |State(daemon): Shared, Path(name): Path<String>, body: Bytes| async move {
            let (envelope, event) = parse(&body)?;
            Ok::<_, Refusal>(respond(daemon, envelope, move |call| {
                handle(call, name, event)
            }))
        },
    )
}

async fn reports(State(daemon): Shared, body: Bytes) -> Result<Response, Refusal> {
    let (envelope, request) = parse(&body)?;
    Ok(respond(daemon.clone(), envelope, async move |call| {
        let context = call.context_without_host();
        Ok(Reply::of_texts(
            plugin::texts(&daemon.reports, &context, request).await?,
        ))
    }))
}

#[derive(Deserialize)]
struct HealthQuery {
    challenge: Option<String>,
}

async fn health(State(daemon): Shared, query: Query<HealthQuery>) -> Result<Json<Health>, Refusal> {
    if daemon.retiring.is_cancelled() {
        return Err(refuse(
            StatusCode::SERVICE_UNAVAILABLE,
            "this daemon is stopping",
        ));
    }
    let proof = query
        .challenge
        .as_deref()
        .map(|challenge| daemon.record.proof(challenge));
    Ok(Json(Health {
        ok: true,
        version: daemon.record.version.clone(),
        proof,
    }))
}

async fn status(State(daemon): Shared) -> Json<Status> {
    Json(daemon.status())
}

#[derive(Deserialize)]
struct StopQuery {
    #[serde(default)]
    drain: bool,
}

async fn stop(State(daemon): Shared, query: Query<StopQuery>) -> Json<Reply> {
    if !query.drain {
        daemon.sessions.cancel_all();
    }
    daemon.retiring.cancel();
    Json::default()
}

async fn cancel(State(daemon): Shared, body: Bytes) -> Result<Json<Reply>, Refusal> {
    let (envelope, Nothing {}) = parse(&body)?;
    daemon.sessions.cancel(&envelope.session.id);
    Ok(Json::default())
}

async fn shut_down(State(daemon): Shared, body: Bytes) -> Result<Json<Reply>, Refusal> {
    let (envelope, Nothing {}) = parse(&body)?;
    daemon.sessions.close(&envelope.session.id);
    Ok(Json::default())
}

async fn answer(
    State(daemon): Shared,
    Path(id): Path<String>,
    body: Bytes,
) -> Result<Json<Reply>, Refusal> {
    let waiter = daemon.asked.lock().remove(&id);
    let waiter =
        waiter.ok_or_else(|| refuse(StatusCode::NOT_FOUND, "nobody waits for this answer"))?;
    let _ = waiter.send(from_json(&body)?);
    Ok(Json::default())
}
