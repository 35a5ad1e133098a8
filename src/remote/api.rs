//! KiPSel's HTTP API, and two routes for our own chat plugin.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use axum::{
    Extension, Json, Router,
    extract::{ConnectInfo, FromRequest, Query, Request, State},
    http::{
        HeaderMap, HeaderName,
        header::{CONTENT_LENGTH, CONTENT_TYPE},
    },
    middleware::{self, Next},
    response::Response,
    routing::{get, post},
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{
    chat::{ChatHandler, ChatMessage},
    controller::Controller,
    job::{Image, Job, Prompt},
    outbox::Outgoing,
    refusal::Refusal,
    state::{Session, SessionView},
};
use crate::{secret::has_bearer, text::one_line};

type Shared = State<Arc<Controller>>;
type Answer = Result<Json<Reply>, Refusal>;

pub fn router(controller: Arc<Controller>) -> Router {
    Router::new()
        .route("/v1/health", get(health))
        .route("/v1/projects", get(projects))
        .route("/v1/sessions", get(sessions))
        .route("/v1/sessions/start", post(start))
        .route("/v1/sessions/stop", post(stop))
        .route("/v1/sessions/abort", post(abort))
        .route("/v1/jobs", post(submit))
        .route("/v1/jobs/result", get(result))
        .route("/v1/jobs/cancel", post(cancel))
        .route("/v1/chat", post(chat))
        .route("/v1/chat/outbox", post(outbox))
        .fallback(Refusal::NotFound)
        .method_not_allowed_fallback(Refusal::NotFound)
        .layer(Extension(Arc::new(ChatHandler::new(controller.clone()))))
        .layer(middleware::from_fn_with_state(controller.clone(), guard))
        .with_state(controller)
}

/// Runs before any body is read.
async fn guard(
    State(controller): Shared,
    ConnectInfo(source): ConnectInfo<SocketAddr>,
    request: Request,
    next: Next,
) -> Result<Response, Refusal> {
    if !controller.config.admits(source.ip()) {
        return Err(Refusal::Forbidden);
    }
    if !has_bearer(request.headers(), &controller.config.external.bearer_sha256) {
        return Err(Refusal::Unauthorized);
    }
    Ok(next.run(request).await)
}

/// A JSON body within `maxBodyBytes`, refused with KiPSel's codes.
struct Body<T>(T);

impl<T: DeserializeOwned> FromRequest<Arc<Controller>> for Body<T> {
    type Rejection = Refusal;

    async fn from_request(request: Request, controller: &Arc<Controller>) -> Result<Self, Refusal> {
        let headers = request.headers();
        let content_type = header(headers, CONTENT_TYPE).to_lowercase();
        if !content_type.starts_with("application/json") {
            return Err(Refusal::UnsupportedMediaType);
        }
        let limit = controller.config.limits.max_body_bytes;
        let declared_length = header(headers, CONTENT_LENGTH).parse::<usize>();
        if declared_length.is_ok_and(|length| length > limit) {
            return Err(Refusal::PayloadTooLarge);
        }
        let bytes = axum::body::to_bytes(request.into_body(), limit).await;
        let bytes = bytes.map_err(|_| Refusal::PayloadTooLarge)?;
        let object: serde_json::Map<_, _> =
            serde_json::from_slice(&bytes).map_err(|_| Refusal::InvalidJson)?;
        let body = serde_path_to_error::deserialize(object);
        body.map(Self)
            .map_err(|error| Refusal::InvalidField(one_line(&error.to_string(), 200)))
    }
}

fn header(headers: &HeaderMap, name: HeaderName) -> &str {
    headers
        .get(name)
        .and_then(|value| value.to_str().ok())
        .unwrap_or_default()
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct SessionRequest {
    alias: String,
    project: Option<String>,
    profile: Option<String>,
    force: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct JobRequest {
    request_id: String,
    alias: String,
    text: String,
    images: Vec<Image>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ResultQuery {
    request_id: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Receipts {
    delivered: Vec<String>,
}

#[derive(Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
enum Reply {
    Health {
        ok: bool,
        sessions: usize,
    },
    Projects {
        projects: Vec<String>,
        profiles: Vec<ProfileView>,
        defaults: Defaults,
    },
    Sessions {
        sessions: Vec<SessionView>,
    },
    Session {
        session: SessionView,
    },
    Aborting {
        job_id: Option<String>,
        alias: String,
    },
    Job {
        job: Job,
    },
    Chat {
        replies: Vec<String>,
    },
    Outbox {
        letters: Vec<Outgoing>,
    },
}

#[derive(Serialize)]
struct ProfileView {
    name: String,
    vision: bool,
}

#[derive(Serialize)]
struct Defaults {
    project: String,
    profile: String,
}

async fn health(State(controller): Shared) -> Json<Reply> {
    let sessions = controller.state.read().live_sessions().count();
    Json(Reply::Health { ok: true, sessions })
}

async fn projects(State(controller): Shared) -> Json<Reply> {
    let config = &controller.config;
    let profiles = config
        .profiles
        .entries
        .iter()
        .map(|(name, profile)| ProfileView {
            name: name.clone(),
            vision: profile.takes_pictures(),
        });
    Json(Reply::Projects {
        projects: config.projects.names(),
        profiles: profiles.collect(),
        defaults: Defaults {
            project: config.projects.default.clone(),
            profile: config.profiles.default.clone(),
        },
    })
}

async fn sessions(State(controller): Shared) -> Json<Reply> {
    let sessions = controller
        .state
        .read()
        .sessions
        .values()
        .map(Session::view)
        .collect();
    Json(Reply::Sessions { sessions })
}

async fn start(State(controller): Shared, Body(request): Body<SessionRequest>) -> Answer {
    let starting = controller.start(
        &request.alias,
        request.project.as_deref(),
        request.profile.as_deref(),
    );
    Ok(Json(Reply::Session {
        session: starting.await?,
    }))
}

async fn stop(State(controller): Shared, Body(request): Body<SessionRequest>) -> Answer {
    let session = controller.stop(&request.alias, request.force).await?;
    Ok(Json(Reply::Session { session }))
}

async fn abort(State(controller): Shared, Body(request): Body<SessionRequest>) -> Answer {
    let job_id = controller.abort(&request.alias)?;
    Ok(Json(Reply::Aborting {
        job_id,
        alias: request.alias,
    }))
}

async fn submit(State(controller): Shared, Body(request): Body<JobRequest>) -> Answer {
    let JobRequest {
        request_id,
        alias,
        text,
        images,
    } = request;
    if !(8..=128).contains(&request_id.chars().count()) {
        return Err(Refusal::InvalidField(
            "requestId must have 8 to 128 characters".into(),
        ));
    }
    let job = controller.submit(&request_id, &alias, Prompt { text, images }, None)?;
    Ok(Json(Reply::Job { job }))
}

async fn result(State(controller): Shared, Query(query): Query<ResultQuery>) -> Answer {
    let job = controller
        .result(&query.request_id.ok_or(Refusal::JobNotFound)?)
        .await?;
    Ok(Json(Reply::Job { job }))
}

async fn cancel(State(controller): Shared, Body(request): Body<JobRequest>) -> Answer {
    Ok(Json(Reply::Job {
        job: controller.cancel(&request.request_id)?,
    }))
}

async fn chat(
    handler: Extension<Arc<ChatHandler>>,
    Body(message): Body<ChatMessage>,
) -> Json<Reply> {
    Json(Reply::Chat {
        replies: handler.answer(message).await,
    })
}

/// A long poll. A reply stays until the plugin says that it arrived, so an outage only delays it.
async fn outbox(State(controller): Shared, Body(receipts): Body<Receipts>) -> Json<Reply> {
    let state = &controller.state;
    state.change(|state| state.outbox.acknowledge(&receipts.delivered));
    let limit = Duration::from_millis(controller.config.limits.result_poll_ms);
    state.wait(limit, |state| !state.outbox.is_empty()).await;
    Json(Reply::Outbox {
        letters: state.read().outbox.next_batch(),
    })
}
