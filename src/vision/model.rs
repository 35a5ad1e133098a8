//! A remote model, resolved for one caller: its endpoint checked, or its login fetched.

use std::{sync::Arc, time::Duration};

use super::{
    endpoint::Endpoint,
    host::{Delegate, Login, Price, Reach},
};
use crate::{
    config::{Config, ModelChoice},
    error::Result,
    net::Network,
};

/// A local server usually has one GPU; a provider has many.
const LOOPBACK_CONCURRENCY: usize = 2;
const PROVIDER_CONCURRENCY: usize = 8;

pub struct RemoteModel {
    pub(super) choice: ModelChoice,
    pub(super) route: Route,
    pub(super) price: Price,
    pub(super) timeout: Duration,
    pub(super) max_retries: u32,
    /// How many calls it takes at once.
    pub concurrency: usize,
    /// Changes with any of its settings or credentials.
    pub fingerprint: String,
}

pub(super) enum Route {
    Http(Box<Endpoint>),
    Delegated(Arc<dyn Delegate>),
}

impl RemoteModel {
    pub fn new(
        choice: &ModelChoice,
        login: Login,
        config: &Config,
        network: &Network,
    ) -> Result<Self> {
        let route = match login.reach {
            Reach::Direct(connection) => {
                Route::Http(Endpoint::check(&connection, config.require_https, network)?.into())
            }
            Reach::Delegated(delegate) => Route::Delegated(delegate),
        };
        let usual_concurrency = match &route {
            Route::Http(endpoint) if endpoint.is_loopback => LOOPBACK_CONCURRENCY,
            _ => PROVIDER_CONCURRENCY,
        };
        let credentials = match &route {
            Route::Http(endpoint) => endpoint.digest.as_str(),
            Route::Delegated(_) => "",
        };
        Ok(Self {
            fingerprint: choice.fingerprint(credentials),
            choice: choice.clone(),
            route,
            price: login.price,
            timeout: config.timeout,
            max_retries: config.max_retries,
            concurrency: config.max_concurrent_requests.unwrap_or(usual_concurrency),
        })
    }

    /// Where calls go. Holds no secret.
    pub fn address(&self) -> &str {
        match &self.route {
            Route::Http(endpoint) => &endpoint.address,
            Route::Delegated(delegate) => delegate.provider(),
        }
    }

    /// `None` if the host makes the calls.
    pub fn has_credentials(&self) -> Option<bool> {
        match &self.route {
            Route::Http(endpoint) => Some(endpoint.has_credentials()),
            Route::Delegated(_) => None,
        }
    }

    /// The host that makes the calls, if we do not.
    pub fn host_id(&self) -> Option<&str> {
        match &self.route {
            Route::Http(_) => None,
            Route::Delegated(delegate) => Some(delegate.host_id()),
        }
    }
}
