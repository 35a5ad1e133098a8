//! Values that must never be shown, the masking of text that may echo them, tokens and hashes.

use std::{
    cmp::Reverse,
    fmt,
    io::{self, Read},
};

use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

/// Has no `Display` or `Serialize`, so it cannot reach a log or a file by accident.
#[derive(Clone, PartialEq, Eq, Deserialize)]
pub struct Secret(String);

impl Secret {
    pub fn new(value: impl Into<String>) -> Self {
        Self(value.into())
    }

    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(MASK)
    }
}

const MASK: &str = "***";

/// Replaces every secret in `text`, also where it is JSON- or URL-escaped.
pub fn mask<'a>(text: &str, secrets: impl IntoIterator<Item = &'a Secret>) -> String {
    let mut spellings: Vec<String> = secrets.into_iter().flat_map(spellings).collect();
    spellings.retain(|spelling| !spelling.is_empty());
    // Longest first: one secret may contain another.
    spellings.sort_by_key(|spelling| Reverse(spelling.len()));
    let mut masked = text.to_owned();
    for spelling in &spellings {
        masked = masked.replace(spelling, MASK);
    }
    masked
}

fn spellings(Secret(value): &Secret) -> [String; 4] {
    let in_url = url::form_urlencoded::byte_serialize(value.as_bytes()).collect();
    [
        value.clone(),
        value.escape_default().to_string(),
        value.replace('/', "\\/"),
        in_url,
    ]
}

/// 256 random bits, in hex.
pub fn new_token() -> String {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).expect("the system has a source of randomness");
    hex::encode(bytes)
}

pub fn sha256_of_stream(mut source: impl Read) -> io::Result<String> {
    let mut hasher = Sha256::new();
    let mut buffer = vec![0; 1 << 18];
    loop {
        match source.read(&mut buffer)? {
            0 => return Ok(hex::encode(hasher.finalize())),
            length => hasher.update(&buffer[..length]),
        }
    }
}

pub fn sha256_hex(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// The SHA-256 of a value's JSON.
pub fn digest_of(value: &impl Serialize) -> String {
    sha256_hex(serde_json::to_vec(value).expect("our own types serialise"))
}

/// Whether a request carries the bearer token with this hash. Compares in constant time.
pub fn has_bearer(headers: &HeaderMap, token_sha256: &str) -> bool {
    let header = headers.get(AUTHORIZATION).map(HeaderValue::as_bytes);
    let Some(token) = header.and_then(|header| header.strip_prefix(b"Bearer ")) else {
        return false;
    };
    equal_in_constant_time(sha256_hex(token).as_bytes(), token_sha256.as_bytes())
}

pub fn equal_in_constant_time(given: &[u8], expected: &[u8]) -> bool {
    given.ct_eq(expected).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn masks_short_nested_and_escaped_secrets() {
        let secrets = ["k9", "k9-long", "a/b\"c"].map(Secret::new);
        let text = r#"k9 k9-long a/b\"c a%2Fb%22c"#;
        assert_eq!(mask(text, &secrets), "*** *** *** ***");
    }
}
