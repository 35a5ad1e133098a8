//! An address that pictures and credentials may be sent to. The constructor is the guard.

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use url::Url;

use super::dialects::Dialect;
use crate::{
    config::{Connection, Protocol},
    error::{Code, Result},
    net::{Network, is_loopback, safe_to_show},
    secret::{Secret, sha256_hex},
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

pub(super) struct Endpoint {
    pub dialect: &'static Dialect,
    pub url: Url,
    pub headers: HeaderMap,
    pub is_loopback: bool,
    pub network: Network,
    /// The URL without its query or login: safe to show.
    pub address: String,
    /// Changes with the URL or any header.
    pub digest: String,
    credentials: Vec<Secret>,
    header_values: Vec<Secret>,
}

impl Endpoint {
    pub fn check(connection: &Connection, require_https: bool, network: &Network) -> Result<Self> {
        let url = request_url(connection)?;
        let address = safe_to_show(&url);
        let is_loopback = is_loopback(&url);
        if require_https && url.scheme() == "http" && !is_loopback {
            let cause = format!("{address} would get images and keys unencrypted");
            let fix = "Use an https:// baseUrl or, on a network that you trust, set requireHttps \
                       to false.";
            return Err(Code::Config.with_fix(cause, fix));
        }
        let dialect = Dialect::of(connection.protocol, &url);
        let headers = request_headers(connection, dialect)?;
        Ok(Self {
            digest: digest(&url, &headers),
            credentials: credentials(connection, &url),
            header_values: connection
                .headers
                .iter()
                .map(|(_, value)| value.clone())
                .collect(),
            network: network.clone(),
            dialect,
            url,
            headers,
            is_loopback,
            address,
        })
    }

    pub fn digest_of(connection: &Connection) -> Option<String> {
        let url = request_url(connection).ok()?;
        let headers = request_headers(connection, Dialect::of(connection.protocol, &url)).ok()?;
        Some(digest(&url, &headers))
    }

    pub fn has_credentials(&self) -> bool {
        !self.credentials.is_empty()
    }

    /// All that the server's error text must not repeat, however short.
    pub fn secrets(&self) -> impl Iterator<Item = &Secret> {
        self.credentials.iter().chain(&self.header_values)
    }

    pub fn credentials(&self) -> &[Secret] {
        &self.credentials
    }
}

fn request_url(connection: &Connection) -> Result<Url> {
    match Url::parse(connection.base_url.expose()) {
        Ok(mut url) if matches!(url.scheme(), "http" | "https") => {
            url.set_path(&request_path(connection.protocol, url.path()));
            Ok(url)
        }
        _ => Err(Code::Config.with_fix(
            "baseUrl is not a web address",
            "Write it like https://api.example.com/v1.",
        )),
    }
}

fn request_headers(connection: &Connection, dialect: &Dialect) -> Result<HeaderMap> {
    let mut headers = HeaderMap::new();
    for (name, value) in dialect.fixed_headers {
        insert(&mut headers, name, value, "headers")?;
    }
    if let Some(key) = &connection.api_key {
        let value = format!("{}{}", dialect.key_prefix, key.expose());
        insert(&mut headers, dialect.key_header, &value, "apiKey")?;
    }
    for (name, value) in &connection.headers {
        insert(&mut headers, name, value.expose(), "headers")?;
    }
    Ok(headers)
}

fn credentials(connection: &Connection, url: &Url) -> Vec<Secret> {
    let mut credentials = Vec::from_iter(connection.api_key.clone());
    credentials.extend(url.password().map(Secret::new));
    for (name, value) in &connection.headers {
        if !PUBLIC_HEADERS.contains(&name.to_lowercase().as_str()) {
            // Servers echo "Bearer abc" as just "abc".
            let token = value
                .expose()
                .rsplit_once(' ')
                .map(|(_, token)| Secret::new(token));
            credentials.extend(token);
            credentials.push(value.clone());
        }
    }
    let in_query = url.query_pairs().filter(|(name, _)| name != "api-version");
    credentials.extend(in_query.map(|(_, value)| Secret::new(value)));
    credentials
}

/// Part of the model's fingerprint, so this spelling stays.
fn digest(url: &Url, headers: &HeaderMap) -> String {
    let pairs = headers
        .iter()
        .map(|(name, value)| format!("({:?}, {:?})", name.as_str(), value.as_bytes()));
    let pairs: Vec<String> = pairs.collect();
    sha256_hex(format!("({:?}, [{}])", url.as_str(), pairs.join(", ")))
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
    let (Ok(name), Some(mut value)) = (HeaderName::try_from(name), ascii_value(value)) else {
        let name = one_line(name, 24);
        return Err(Code::Config.with_fix(
            format!("{setting} gives the header \"{name}\" a character it cannot carry"),
            "Paste it again, without line breaks or curly quotes.",
        ));
    };
    value.set_sensitive(true);
    headers.insert(name, value);
    Ok(())
}

fn ascii_value(text: &str) -> Option<HeaderValue> {
    HeaderValue::try_from(text).ok().filter(|_| text.is_ascii())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn url_for(protocol: Protocol, base: &str) -> Result<String, Code> {
        let connection = Connection {
            protocol,
            base_url: Secret::new(base),
            api_key: None,
            headers: Vec::new(),
        };
        let endpoint = Endpoint::check(&connection, true, &Network::default());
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
