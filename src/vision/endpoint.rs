//! An address that pictures and credentials may be sent to. The constructor is the guard.

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use url::Url;

use super::{
    http::{Network, is_loopback},
    protocol::dialects::Dialect,
};
use crate::{
    config::Protocol,
    error::{Code, Result},
    secret::{self, Secret, sha256_hex},
    text::one_line,
};

/// Headers that say who is calling, not who may.
const PUBLIC_HEADERS: [&str; 5] = [
    "http-referer",
    "x-title",
    "user-agent",
    "accept",
    "anthropic-version",
];
/// A shorter key is a placeholder such as "ollama", which a picture may well show.
const SHORTEST_REAL_KEY: usize = 12;

pub(super) struct Endpoint {
    pub protocol: Protocol,
    pub dialect: &'static Dialect,
    pub url: Url,
    pub headers: HeaderMap,
    pub is_loopback: bool,
    pub network: Network,
    /// The URL without its query or login: safe to show.
    pub address: String,
    /// Changes with the URL or any credential.
    pub digest: String,
    credentials: Vec<Secret>,
    other_values: Vec<Secret>,
}

impl Endpoint {
    pub fn check(
        protocol: Protocol,
        base_url: &Secret,
        api_key: Option<&Secret>,
        extra_headers: &[(String, Secret)],
        require_https: bool,
        network: &Network,
    ) -> Result<Self> {
        let url = Url::parse(base_url.expose())
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"));
        let mut url = url.ok_or_else(|| {
            Code::Config.with_fix(
                "baseUrl is not a web address",
                "Write it like https://api.example.com/v1.",
            )
        })?;
        url.set_path(&request_path(protocol, url.path()));
        let address = format!("{}{}", url.origin().ascii_serialization(), url.path());
        let is_loopback = is_loopback(&url);
        if require_https && url.scheme() == "http" && !is_loopback {
            let fix = "Use an https:// baseUrl or, on a network that you trust, set requireHttps to false.";
            return Err(Code::Config.with_fix(
                format!("{address} would get images and keys unencrypted"),
                fix,
            ));
        }

        let dialect = Dialect::of(protocol, &url);
        let mut headers = HeaderMap::new();
        for (name, value) in dialect.fixed_headers {
            insert(&mut headers, name, value, "headers")?;
        }
        if let Some(key) = api_key {
            insert(
                &mut headers,
                dialect.key_header,
                &format!("{}{}", dialect.key_prefix, key.expose()),
                "apiKey",
            )?;
        }
        let mut credentials: Vec<Secret> = api_key
            .into_iter()
            .cloned()
            .chain(url.password().map(Secret::new))
            .collect();
        let mut other_values = Vec::new();
        for (name, value) in extra_headers {
            insert(&mut headers, name, value.expose(), "headers")?;
            if PUBLIC_HEADERS
                .iter()
                .any(|public| name.eq_ignore_ascii_case(public))
            {
                other_values.push(value.clone());
            } else {
                // Servers echo "Bearer abc" as just "abc".
                credentials.extend(
                    value
                        .expose()
                        .rsplit_once(' ')
                        .map(|(_, token)| Secret::new(token)),
                );
                credentials.push(value.clone());
            }
        }
        let in_query = url.query_pairs().filter(|(name, _)| name != "api-version");
        credentials.extend(in_query.map(|(_, value)| Secret::new(value)));

        let sent: Vec<_> = headers
            .iter()
            .map(|(name, value)| (name.as_str(), value.as_bytes()))
            .collect();
        let digest = sha256_hex(format!("{:?}", (url.as_str(), sent)));
        let network = network.clone();
        Ok(Self {
            protocol,
            dialect,
            url,
            headers,
            is_loopback,
            network,
            address,
            digest,
            credentials,
            other_values,
        })
    }

    pub fn has_credentials(&self) -> bool {
        !self.credentials.is_empty()
    }

    /// All that the server's error text must not repeat, however short.
    pub fn secrets(&self) -> impl Iterator<Item = &Secret> {
        self.credentials.iter().chain(&self.other_values)
    }

    pub fn mask_answer(&self, text: &str) -> String {
        secret::mask(
            text,
            self.credentials
                .iter()
                .filter(|secret| secret.expose().len() >= SHORTEST_REAL_KEY),
        )
    }
}

fn request_path(protocol: Protocol, base: &str) -> String {
    let base = base.trim_end_matches('/');
    match protocol {
        Protocol::OpenAi => format!(
            "{}/chat/completions",
            base.trim_end_matches("/chat/completions")
        ),
        Protocol::Anthropic => format!(
            "{}/v1/messages",
            base.trim_end_matches("/messages").trim_end_matches("/v1")
        ),
    }
}

fn insert(headers: &mut HeaderMap, name: &str, value: &str, setting: &str) -> Result<()> {
    let parsed = HeaderName::try_from(name).ok().zip(
        HeaderValue::try_from(value)
            .ok()
            .filter(|_| value.is_ascii()),
    );
    let (name, mut value) = parsed.ok_or_else(|| {
        let cause = format!(
            "{setting} gives the header \"{}\" a character it cannot carry",
            one_line(name, 24)
        );
        Code::Config.with_fix(
            cause,
            "Paste it again, without line breaks or curly quotes.",
        )
    })?;
    value.set_sensitive(true);
    headers.insert(name, value);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn url_for(protocol: Protocol, base: &str) -> Result<String, Code> {
        let endpoint = Endpoint::check(
            protocol,
            &Secret::new(base),
            None,
            &[],
            true,
            &Network::default(),
        );
        endpoint
            .map(|endpoint| endpoint.url.to_string())
            .map_err(|failure| failure.code)
    }

    #[test]
    fn every_spelling_of_a_base_url_gives_one_address() {
        for end in ["", "/", "/chat/completions", "/chat/completions/"] {
            let url = url_for(
                Protocol::OpenAi,
                &format!("https://a.test/v1{end}?api-version=1"),
            );
            assert_eq!(
                url.unwrap(),
                "https://a.test/v1/chat/completions?api-version=1"
            );
        }
        for end in ["", "/", "/v1", "/v1/", "/v1/messages"] {
            let url = url_for(Protocol::Anthropic, &format!("https://a.test{end}"));
            assert_eq!(url.unwrap(), "https://a.test/v1/messages");
        }
    }

    #[test]
    fn plain_http_is_for_loopback_only() {
        for host in ["localhost", "127.0.0.1", "127.8.8.8", "[::1]"] {
            assert!(
                url_for(Protocol::OpenAi, &format!("http://{host}:1/v1")).is_ok(),
                "{host}"
            );
        }
        for base in [
            "http://a.test",
            "http://127.0.0.1.a.test",
            "http://localhost@a.test",
            "ftp://localhost",
            "a.test",
        ] {
            assert_eq!(url_for(Protocol::OpenAi, base), Err(Code::Config), "{base}");
        }
    }
}
