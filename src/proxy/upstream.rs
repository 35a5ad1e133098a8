//! Passing a request on, and its reply back.

use axum::{
    body::Body,
    http::{self, HeaderMap, Method, StatusCode, header},
    response::Response,
};
use reqwest::{Client, redirect};
use url::Url;

use super::refusal::Refusal;
use crate::{
    error::{Code, Result},
    net::{Network, TransportError, safe_to_show},
};

/// These are about one connection, and not about the message.
const HOP_BY_HOP: [&str; 9] = [
    "connection",
    "expect",
    "host",
    "keep-alive",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "transfer-encoding",
    "upgrade",
];

pub struct Upstream {
    base: Url,
    client: Client,
    is_behind_proxy: bool,
}

pub(super) struct Outgoing<'a> {
    pub method: Method,
    /// Empty, or with its leading slash.
    pub path: &'a str,
    pub query: Option<&'a str>,
    pub headers: HeaderMap,
    pub body: Option<reqwest::Body>,
}

impl Upstream {
    pub fn new(address: &str, network: &Network) -> Result<Self> {
        let base = Url::parse(address.trim()).ok();
        let Some(base) = base.filter(|url| matches!(url.scheme(), "http" | "https")) else {
            let fix = "Write it like https://api.example.com/v1.";
            return Err(Code::BadArgument.with_fix("The upstream is not a web address", fix));
        };
        if !base.username().is_empty() || base.password().is_some() {
            let fix = "Take it out, and have the client send it as an Authorization header.";
            return Err(Code::BadArgument.with_fix("The upstream's address holds a login", fix));
        }
        let client = network
            .bare_client_for(&base)?
            .redirect(redirect::Policy::none());
        Ok(Self {
            client: client.build().map_err(TransportError::from)?,
            is_behind_proxy: network.has_proxy_for(&base),
            base,
        })
    }

    pub fn address(&self) -> String {
        safe_to_show(&self.base)
    }

    /// The reply streams, and dropping it ends the upstream's request.
    pub(super) async fn send(&self, outgoing: Outgoing<'_>) -> Result<Response, Refusal> {
        let mut request =
            reqwest::Request::new(outgoing.method, self.url(outgoing.path, outgoing.query));
        *request.headers_mut() = end_to_end(outgoing.headers);
        *request.body_mut() = outgoing.body;
        let reply = self
            .client
            .execute(request)
            .await
            .map_err(|error| self.unreachable(error))?;

        let (mut head, body) = http::Response::from(reply).into_parts();
        head.headers = end_to_end(head.headers);
        head.version = http::Version::HTTP_11;
        Ok(Response::from_parts(head, Body::new(body)))
    }

    fn url(&self, path: &str, query: Option<&str>) -> Url {
        let mut url = self.base.clone();
        url.set_path(&format!("{}{path}", self.base.path().trim_end_matches('/')));
        let queries: Vec<&str> = self.base.query().into_iter().chain(query).collect();
        url.set_query((!queries.is_empty()).then(|| queries.join("&")).as_deref());
        url
    }

    fn unreachable(&self, error: reqwest::Error) -> Refusal {
        let mut reason = TransportError::from(error).to_string();
        if self.is_behind_proxy {
            reason += ". It goes through the proxy in HTTPS_PROXY, HTTP_PROXY or ALL_PROXY, \
                       unless NO_PROXY lists the host.";
        }
        Refusal::new(StatusCode::BAD_GATEWAY, reason)
    }
}

fn end_to_end(mut headers: HeaderMap) -> HeaderMap {
    let listed = headers
        .get(header::CONNECTION)
        .and_then(|it| it.to_str().ok());
    let listed = listed.unwrap_or_default().to_owned();
    for name in listed.split(',').map(str::trim).chain(HOP_BY_HOP) {
        headers.remove(name);
    }
    headers
}
