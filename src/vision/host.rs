//! Models that are reached through the logins of the program that we run in.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use serde::Deserialize;

use super::protocol::{Completion, Message, ProviderError};
use crate::{
    config::{Connection, JsonObject},
    error::Result,
    secret::Secret,
};

/// The host makes every call to its own models, so that all its rules on routing and privacy hold.
#[async_trait]
pub trait Host: Send + Sync {
    /// Asked afresh for each request, since logins expire.
    async fn login(&self, provider: &str, model_id: &str) -> Result<Login>;
}

pub struct Login {
    pub delegate: Arc<dyn Delegate>,
    /// Calls to one provider share its limit on concurrency.
    pub provider: String,
    pub is_loopback: bool,
    pub price: Price,
    /// A call ends with the host that makes it, so only callers with equal ids may share one.
    pub host_id: String,
    /// What error messages must not repeat.
    pub secrets: Vec<Secret>,
    /// What answers must not repeat either.
    pub key: Option<Secret>,
    /// Set for a plain key at a plain address. Such a model takes `extraBody`, and the keys in
    /// version 1 sessions depend on its connection. We never call it ourselves.
    pub plain: Option<Connection>,
}

/// US dollars per million tokens.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
pub struct Price {
    pub input: f64,
    pub output: f64,
}

/// Calls one model on our behalf.
#[async_trait]
pub trait Delegate: Send + Sync {
    async fn complete(&self, call: DelegatedCall<'_>) -> Result<Completion, DelegateError>;
}

pub struct DelegatedCall<'a> {
    pub message: &'a Message<'a>,
    pub max_tokens: u32,
    /// Fields to add to the request. They never replace the host's own.
    pub extra_body: Option<&'a JsonObject>,
    pub timeout: Duration,
}

pub enum DelegateError {
    Provider(ProviderError),
    HostLeft,
}
