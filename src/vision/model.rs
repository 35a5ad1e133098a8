//! A remote model, resolved for one caller: its endpoint checked, or its login fetched.

use std::time::Duration;

use super::{
    dialects,
    endpoint::Endpoint,
    host::{Login, Price},
};
use crate::{
    config::{Config, Connection, ModelChoice},
    error::Result,
    net::Network,
    picture::Fit,
    secret::digest_of,
};

/// A local server usually has one GPU; a provider has many.
const LOOPBACK_CONCURRENCY: usize = 2;
const PROVIDER_CONCURRENCY: usize = 8;

pub struct RemoteModel {
    pub(super) choice: ModelChoice,
    pub(super) route: Route,
    pub(super) timeout: Duration,
    pub(super) max_retries: u32,
    /// How many calls it takes at once.
    pub concurrency: usize,
    /// Changes with any of its settings or credentials.
    pub fingerprint: String,
}

pub(super) enum Route {
    Http(Box<Endpoint>),
    Hosted(Box<Login>),
}

impl RemoteModel {
    pub fn direct(
        choice: &ModelChoice,
        connection: &Connection,
        config: &Config,
        network: &Network,
    ) -> Result<Self> {
        let endpoint = Endpoint::check(connection, config.require_https, network)?;
        let fingerprint = choice.fingerprint(&endpoint.digest);
        let route = Route::Http(endpoint.into());
        Ok(Self::new(choice, route, fingerprint, config))
    }

    pub fn hosted(choice: &ModelChoice, login: Login, config: &Config) -> Self {
        let digest = login.plain.as_ref().and_then(Endpoint::digest_of);
        let fingerprint = choice.fingerprint(&digest.unwrap_or_default());
        Self::new(choice, Route::Hosted(login.into()), fingerprint, config)
    }

    fn new(choice: &ModelChoice, route: Route, fingerprint: String, config: &Config) -> Self {
        let is_loopback = match &route {
            Route::Http(endpoint) => endpoint.is_loopback,
            Route::Hosted(login) => login.is_loopback,
        };
        let usual_concurrency = if is_loopback {
            LOOPBACK_CONCURRENCY
        } else {
            PROVIDER_CONCURRENCY
        };
        Self {
            fingerprint,
            choice: choice.clone(),
            route,
            timeout: config.timeout,
            max_retries: config.max_retries,
            concurrency: config.max_concurrent_requests.unwrap_or(usual_concurrency),
        }
    }

    /// Where calls go. Holds no secret.
    pub fn address(&self) -> &str {
        match &self.route {
            Route::Http(endpoint) => &endpoint.address,
            Route::Hosted(login) => &login.provider,
        }
    }

    /// `None` if the host makes the calls.
    pub fn has_credentials(&self) -> Option<bool> {
        match &self.route {
            Route::Http(endpoint) => Some(endpoint.has_credentials()),
            Route::Hosted(_) => None,
        }
    }

    /// The host that makes the calls, if we do not.
    pub fn host_id(&self) -> Option<&str> {
        match &self.route {
            Route::Http(_) => None,
            Route::Hosted(login) => Some(&login.host_id),
        }
    }

    /// What its provider is known to pass on unshrunk.
    pub(super) fn fit(&self) -> Fit {
        dialects::fit_of(&self.choice.id, self.choice.image_detail)
    }

    /// What its limits are remembered under.
    pub(super) fn identity(&self) -> String {
        digest_of(&(&self.fingerprint, self.address()))
    }

    pub(super) fn price(&self) -> Price {
        match &self.route {
            Route::Http(_) => Price::default(),
            Route::Hosted(login) => login.price,
        }
    }
}
