//! Models that are reached through the logins of the program that we run in.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use serde::Deserialize;

use super::protocol::{Completion, Message, ProviderError};
use crate::{config::Connection, error::Result, secret::Secret};

#[async_trait]
pub trait Host: Send + Sync {
    /// Asked afresh for each request, since logins expire.
    async fn login(&self, provider: &str, model_id: &str) -> Result<Login>;
}

pub struct Login {
    pub reach: Reach,
    pub price: Price,
}

pub enum Reach {
    /// A plain key at a plain address.
    Direct(Connection),
    /// The host makes the call, for protocols and logins that we do not speak.
    Delegated(Arc<dyn Delegate>),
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
    async fn complete(
        &self,
        message: &Message<'_>,
        max_tokens: u32,
        timeout: Duration,
    ) -> Result<Completion, DelegateError>;

    /// Calls to one provider share its limit on concurrency.
    fn provider(&self) -> &str;

    /// A call ends with the host that makes it, so only callers with equal ids may share one.
    fn host_id(&self) -> &str;

    /// What error messages must not repeat.
    fn secrets(&self) -> &[Secret];
}

pub enum DelegateError {
    Provider(ProviderError),
    HostLeft,
}
