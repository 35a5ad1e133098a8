//! KiPSel's HTTP API, and two routes for our own chat plugin.

use std::{collections::HashMap, net::SocketAddr, sync::Arc, time::Duration};

use axum::{
    Json, Router,
    extract::{ConnectInfo, FromRequest, Query, Request, State},
    http::header::{AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE},
    middleware::{self, Next},
    response::Response,
    routing::{get, post},
};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::{chat, controller::Controller, job::Prompt, refusal::Refusal};
use crate::secret::bearer_matches;

type Shared = State<Arc<Controller>>;
type Answer = Result<Json<Value>, Refusal>;

pub fn router(controller: Arc<Controller>) -> Router {
    let desk = Arc::new(chat::Desk::new(controller.clone()));
    let chat = async move |Body(message)| -> Answer {
        Ok(Json(json!({"replies": desk.answer(message).await})))
    };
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
    if !bearer_matches(
        request
            .headers()
            .get(AUTHORIZATION)
            .map(|value| value.as_bytes()),
        &controller.config.external.bearer_sha256,
    ) {
        return Err(Refusal::Unauthorized);
    }
    Ok(next.run(request).await)
}

/// A JSON body within `maxBodyBytes`, refused with KiPSel's codes.
struct Body<T>(T);

impl<T: DeserializeOwned> FromRequest<Arc<Controller>> for Body<T> {
    type Rejection = Refusal;

    async fn from_request(request: Request, controller: &Arc<Controller>) -> Result<Self, Refusal> {
        let (head, body) = request.into_parts();
        let header = |name| {
            head.headers
                .get(name)
                .and_then(|value| value.to_str().ok())
                .unwrap_or_default()
        };
        if !header(CONTENT_TYPE)
            .to_lowercase()
            .starts_with("application/json")
        {
            return Err(Refusal::UnsupportedMediaType);
        }
        let limit = controller.config.limits.max_body_bytes;
        if header(CONTENT_LENGTH)
            .parse()
            .is_ok_and(|length: usize| length > limit)
        {
            return Err(Refusal::PayloadTooLarge);
        }
        let bytes = axum::body::to_bytes(body, limit)
            .await
            .map_err(|_| Refusal::PayloadTooLarge)?;
        serde_json::from_slice(&bytes).map(Self).map_err(|error| {
            if error.is_data() {
                Refusal::InvalidRequest
            } else {
                Refusal::InvalidJson
            }
        })
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct AboutSession {
    alias: String,
    project: Option<String>,
    profile: Option<String>,
    force: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct AboutJob {
    request_id: String,
    alias: String,
    #[serde(flatten)]
    prompt: Prompt,
}

async fn health(State(controller): Shared) -> Json<Value> {
    Json(
        json!({"ok": true, "sessions": controller.state.borrow().sessions.values().filter(|it| it.is_live()).count()}),
    )
}

async fn projects(State(controller): Shared) -> Json<Value> {
    let config = &controller.config;
    Json(json!({
        "projects": config.projects.iter().map(|(name, _)| name).collect::<Vec<_>>(),
        "profiles": config.profiles.iter().map(|(name, it)| json!({"name": name, "vision": it.takes_pictures()})).collect::<Value>(),
        "defaults": {"project": config.default_project, "profile": config.default_profile},
    }))
}

async fn sessions(State(controller): Shared) -> Json<Value> {
    Json(
        json!({"sessions": controller.state.borrow().sessions.values().map(|it| it.to_json()).collect::<Value>()}),
    )
}

async fn start(State(controller): Shared, Body(it): Body<AboutSession>) -> Answer {
    Ok(Json(
        json!({"session": controller.start(&it.alias, it.project.as_deref(), it.profile.as_deref()).await?}),
    ))
}

async fn stop(State(controller): Shared, Body(it): Body<AboutSession>) -> Answer {
    Ok(Json(
        json!({"session": controller.stop(&it.alias, it.force).await?}),
    ))
}

async fn abort(State(controller): Shared, Body(it): Body<AboutSession>) -> Answer {
    Ok(Json(
        json!({"jobId": controller.abort(&it.alias)?, "alias": it.alias}),
    ))
}

async fn submit(State(controller): Shared, Body(it): Body<AboutJob>) -> Answer {
    if !(8..=128).contains(&it.request_id.chars().count()) {
        return Err(Refusal::InvalidRequest);
    }
    Ok(Json(
        json!({"job": controller.submit(&it.request_id, &it.alias, it.prompt, None)?}),
    ))
}

async fn result(State(controller): Shared, Query(query): Query<HashMap<String, String>>) -> Answer {
    Ok(Json(
        json!({"job": controller.result(query.get("requestId").ok_or(Refusal::JobNotFound)?).await?}),
    ))
}

async fn cancel(State(controller): Shared, Body(it): Body<AboutJob>) -> Answer {
    Ok(Json(json!({"job": controller.cancel(&it.request_id)?})))
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Receipts {
    delivered: Vec<String>,
}

/// A long poll. A letter stays until the plugin says that it arrived, so an outage only delays it.
async fn outbox(
    State(controller): Shared,
    Body(Receipts { delivered }): Body<Receipts>,
) -> Json<Value> {
    const LETTERS_PER_POLL: usize = 100;
    controller.change(|state| {
        state
            .outbox
            .retain(|letter| !delivered.contains(&letter.id))
    });
    controller
        .wait(
            Duration::from_millis(controller.config.limits.result_poll_ms),
            |state| !state.outbox.is_empty(),
        )
        .await;
    Json(
        json!({"letters": controller.state.borrow().outbox.iter().take(LETTERS_PER_POLL).collect::<Vec<_>>()}),
    )
}
