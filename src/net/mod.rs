//! HTTP clients, built from the caller's proxy and CA settings.

mod error;
mod pool;
mod preconnect;

use std::{path::PathBuf, time::Duration};

pub use error::TransportError;
pub use pool::{Pool, Post};
use reqwest::{
    Certificate, Client, ClientBuilder, NoProxy, Proxy,
    header::{self, HeaderMap},
    redirect,
};
use url::{Host, Url};

use crate::{
    config::Caller,
    error::{Code, Result},
};

pub const USER_AGENT: &str = concat!("pi-vision/", env!("CARGO_PKG_VERSION"));
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const POOL_IDLE: Duration = Duration::from_secs(90);

/// How one caller reaches the outside.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Network {
    http_proxy: Option<String>,
    https_proxy: Option<String>,
    no_proxy: Option<String>,
    ca_file: Option<PathBuf>,
    ca_dir: Option<PathBuf>,
}

impl Network {
    pub fn of(caller: &Caller) -> Self {
        let any_proxy = in_either_case(caller, "all_proxy");
        Self {
            http_proxy: in_either_case(caller, "http_proxy").or(any_proxy.clone()),
            https_proxy: in_either_case(caller, "https_proxy").or(any_proxy),
            no_proxy: in_either_case(caller, "no_proxy"),
            ca_file: caller.var("SSL_CERT_FILE").map(|path| caller.resolve(path)),
            ca_dir: caller.var("SSL_CERT_DIR").map(|path| caller.resolve(path)),
        }
    }

    /// A client for `url`'s origin that never uses this process's own proxy variables.
    pub fn client_for(&self, url: &Url) -> Result<ClientBuilder> {
        Ok(self.bare_client_for(url)?.user_agent(USER_AGENT))
    }

    /// The same, for requests that are someone else's.
    pub fn bare_client_for(&self, url: &Url) -> Result<ClientBuilder> {
        // Fails only if it is installed already.
        #[allow(deprecated, reason = "ring builds with any C compiler, and quickly")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let mut builder = Client::builder()
            .no_proxy()
            .connect_timeout(CONNECT_TIMEOUT)
            .pool_idle_timeout(POOL_IDLE);
        if let Some(proxy) = self.proxy_for(url)? {
            builder = builder.proxy(proxy);
        }
        if url.scheme() == "http" && is_loopback(url) {
            // Loading the system's roots takes longer than the whole request.
            return Ok(builder.tls_certs_only([]));
        }
        Ok(builder.tls_certs_merge(self.extra_roots()))
    }

    pub fn has_proxy_for(&self, url: &Url) -> bool {
        matches!(self.proxy_for(url), Ok(Some(_)))
    }

    fn proxy_for(&self, url: &Url) -> Result<Option<Proxy>> {
        let address = if url.scheme() == "https" {
            &self.https_proxy
        } else {
            &self.http_proxy
        };
        let Some(address) = address.as_ref().filter(|_| !is_loopback(url)) else {
            return Ok(None);
        };
        let proxy = Proxy::all(address).map_err(|_| {
            Code::Config.with_fix(
                "The proxy variable is not an address",
                "Write it like http://proxy:8080.",
            )
        })?;
        let mut exempt = vec!["localhost,127.0.0.0/8,::1"];
        exempt.extend(self.no_proxy.as_deref());
        Ok(Some(
            proxy.no_proxy(NoProxy::from_string(&exempt.join(","))),
        ))
    }

    fn extra_roots(&self) -> Vec<Certificate> {
        let found = rustls_native_certs::load_certs_from_paths(
            self.ca_file.as_deref(),
            self.ca_dir.as_deref(),
        );
        found
            .certs
            .iter()
            .filter_map(|der| Certificate::from_der(der).ok())
            .collect()
    }
}

fn in_either_case(caller: &Caller, name: &str) -> Option<String> {
    let value = caller
        .var(name)
        .or_else(|| caller.var(&name.to_uppercase()));
    value.map(String::from)
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.to_canonical().is_loopback(),
        None => false,
    }
}

/// Without its query or login.
pub fn safe_to_show(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}

/// A web page can reach loopback, but not without an Origin or a Host of its own.
pub fn is_from_elsewhere(headers: &HeaderMap, own_port: u16) -> bool {
    let own_hosts = [
        format!("127.0.0.1:{own_port}"),
        format!("localhost:{own_port}"),
    ];
    let is_for_us = headers
        .get(header::HOST)
        .is_some_and(|host| own_hosts.iter().any(|own| host == own));
    !is_for_us || headers.contains_key(header::ORIGIN)
}

/// A client for one of our own processes. `None` if `url` is not on this machine.
pub fn loopback_client(url: &str) -> Option<Client> {
    let url = Url::parse(url).ok().filter(is_loopback)?;
    let builder = Network::default().client_for(&url).ok()?;
    builder.redirect(redirect::Policy::none()).build().ok()
}
