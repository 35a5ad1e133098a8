//! Our own error replies, in a shape that clients of all three protocols show.

use axum::{
    Json,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use serde::Serialize;

pub(super) struct Refusal {
    status: StatusCode,
    reason: String,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "error")]
struct Body {
    error: Detail,
}

#[derive(Serialize)]
struct Detail {
    r#type: &'static str,
    message: String,
}

impl Refusal {
    pub fn new(status: StatusCode, reason: impl ToString) -> Self {
        Self {
            status,
            reason: reason.to_string(),
        }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let error = Detail {
            r#type: if self.status.is_server_error() {
                "api_error"
            } else {
                "invalid_request_error"
            },
            message: format!("pi-vision proxy: {}", self.reason),
        };
        (self.status, Json(Body { error })).into_response()
    }
}
