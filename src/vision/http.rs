//! HTTP clients, built from the caller's proxy and CA settings and kept for their connections.

use std::{
    num::NonZeroUsize,
    path::PathBuf,
    sync::{Arc, Mutex},
    time::Duration,
};

use lru::LruCache;
use reqwest::{
    Certificate, Client, ClientBuilder, NoProxy, Proxy, Response, header::HeaderMap, redirect,
};
use url::{Host, Url};

use super::{
    endpoint::Endpoint,
    preconnect::{self, Preconnector},
};
use crate::{
    config::Caller,
    error::{Code, Failure, Result, with_sources},
};

const MAX_REPLY_BYTES: usize = 1 << 20;
pub(super) const POOL_IDLE: Duration = Duration::from_secs(90);

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Network {
    http_proxy: Option<String>,
    https_proxy: Option<String>,
    no_proxy: Option<String>,
    ca_file: Option<PathBuf>,
    ca_dir: Option<PathBuf>,
}

impl Network {
    pub fn of(caller: &Caller) -> Self {
        let either_case = |name: &str| {
            caller
                .var(name)
                .or_else(|| caller.var(&name.to_uppercase()))
                .map(String::from)
        };
        Self {
            http_proxy: either_case("http_proxy").or_else(|| either_case("all_proxy")),
            https_proxy: either_case("https_proxy").or_else(|| either_case("all_proxy")),
            no_proxy: either_case("no_proxy"),
            ca_file: caller.var("SSL_CERT_FILE").map(|path| caller.resolve(path)),
            ca_dir: caller.var("SSL_CERT_DIR").map(|path| caller.resolve(path)),
        }
    }

    /// A client for `url`'s origin that never uses this process's own proxy variables.
    pub fn client_for(&self, url: &Url) -> Result<ClientBuilder> {
        // Fails only if it is installed already.
        #[allow(deprecated, reason = "ring builds with any C compiler, and quickly")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let mut builder = Client::builder()
            .no_proxy()
            .user_agent(concat!("pi-vision/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(Duration::from_secs(15))
            .pool_idle_timeout(POOL_IDLE);
        let proxy = if url.scheme() == "https" {
            &self.https_proxy
        } else {
            &self.http_proxy
        };
        if let Some(proxy) = proxy.as_ref().filter(|_| !is_loopback(url)) {
            let proxy = Proxy::all(proxy).map_err(|_| {
                Code::Config.with_fix(
                    "The proxy variable is not an address",
                    "Write it like http://proxy:8080.",
                )
            })?;
            let exempt = format!(
                "localhost,127.0.0.0/8,::1,{}",
                self.no_proxy.as_deref().unwrap_or_default()
            );
            builder =
                builder.proxy(proxy.no_proxy(NoProxy::from_string(exempt.trim_end_matches(','))));
        }
        if url.scheme() == "http" && is_loopback(url) {
            // Loading the system's roots takes longer than the whole request.
            return Ok(builder.tls_certs_only([]));
        }
        let extra = rustls_native_certs::load_certs_from_paths(
            self.ca_file.as_deref(),
            self.ca_dir.as_deref(),
        );
        Ok(builder.tls_certs_merge(
            extra
                .certs
                .iter()
                .filter_map(|der| Certificate::from_der(der).ok()),
        ))
    }
}

pub(super) fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.to_canonical().is_loopback(),
        None => false,
    }
}

type Pool = (Client, Arc<Preconnector>);

pub(super) struct Clients(Mutex<LruCache<(url::Origin, Network), Pool>>);

impl Default for Clients {
    fn default() -> Self {
        Self(Mutex::new(LruCache::new(NonZeroUsize::new(16).unwrap())))
    }
}

impl Clients {
    fn pool(&self, endpoint: &Endpoint) -> Result<Pool> {
        let build = || {
            let builder = endpoint
                .network
                .client_for(&endpoint.url)?
                .redirect(redirect::Policy::none());
            Ok((
                builder
                    .connector_layer(preconnect::Layer)
                    .build()
                    .map_err(unreachable)?,
                Arc::default(),
            ))
        };
        let key = (endpoint.url.origin(), endpoint.network.clone());
        self.0
            .lock()
            .unwrap()
            .try_get_or_insert(key, build)
            .cloned()
    }

    /// Starts opening a connection, if there is none, and returns at once.
    pub async fn preconnect(&self, endpoint: &Endpoint) {
        if let Ok((client, preconnector)) = self.pool(endpoint) {
            preconnector.start(&client, &endpoint.url).await;
        }
    }

    pub async fn post(&self, endpoint: &Endpoint, body: Vec<u8>) -> Result<Reply> {
        let (client, preconnector) = self.pool(endpoint)?;
        let _in_use = preconnector.in_use();
        let request = client
            .post(endpoint.url.clone())
            .header("content-type", "application/json");
        let response = request
            .headers(endpoint.headers.clone())
            .body(body)
            .send()
            .await
            .map_err(unreachable)?;
        if response.status().is_redirection() {
            let status = response.status().as_u16();
            return Err(Code::RedirectBlocked
                .because(format!("{} redirected (HTTP {status})", endpoint.address)));
        }
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        Ok(Reply {
            status,
            headers,
            body: String::from_utf8_lossy(&read_capped(response).await?).into_owned(),
        })
    }
}

pub(super) struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: String,
}

async fn read_capped(mut response: Response) -> Result<Vec<u8>> {
    let too_long = || Code::HttpError.because("The reply is over the limit of 1 MiB");
    if response
        .content_length()
        .is_some_and(|length| length > MAX_REPLY_BYTES as u64)
    {
        return Err(too_long());
    }
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(unreachable)? {
        if body.len() + chunk.len() > MAX_REPLY_BYTES {
            return Err(too_long());
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

pub(super) fn unreachable(error: reqwest::Error) -> Failure {
    let origin = error
        .url()
        .map(|url| format!(" to {}", url.origin().ascii_serialization()))
        .unwrap_or_default();
    let cause = format!(
        "The request{origin} failed: {}",
        with_sources(&error.without_url())
    );
    if cause.contains("certificate") {
        Code::Network.with_fix(
            cause,
            "If your network inspects TLS, name its CA certificate in SSL_CERT_FILE.",
        )
    } else {
        Code::Network.because(cause)
    }
}

/// A client for one of our own processes. `None` if `url` is not on this machine.
pub fn loopback_client(url: &str) -> Option<Client> {
    let url = Url::parse(url).ok().filter(is_loopback)?;
    Network::default()
        .client_for(&url)
        .ok()?
        .redirect(redirect::Policy::none())
        .build()
        .ok()
}
