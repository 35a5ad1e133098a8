//! What a provider's error means, and what could help. The body decides first, then the status.

use std::time::{Duration, SystemTime};

use reqwest::header::HeaderMap;

use super::{
    dialects::{ERROR_SIGNS, Meaning},
    protocol::{ProviderError, TokenLimit},
};
use crate::{
    error::{Blame, Code, Failure},
    net::TransportError,
    secret::{Secret, mask},
    text::one_line,
};

pub(super) struct Fault {
    pub failure: Failure,
    pub remedy: Remedy,
}

#[derive(Debug, PartialEq)]
pub(super) enum Remedy {
    None,
    Retry {
        after: Option<Duration>,
    },
    OtherTokenField,
    TokenCap(u32),
    /// This picture left too little of the context for the answer; the next may not.
    FewerTokensOnce(u32),
}

impl From<TransportError> for Fault {
    fn from(error: TransportError) -> Self {
        let remedy = match error {
            TransportError::Connection(_) => Remedy::Retry { after: None },
            _ => Remedy::None,
        };
        Self {
            failure: error.into(),
            remedy,
        }
    }
}

pub(super) fn classify<'a>(
    error: &ProviderError,
    headers: &HeaderMap,
    limit: TokenLimit,
    secrets: impl IntoIterator<Item = &'a Secret>,
) -> Fault {
    // Masked before it is shortened, or the cut could split a secret.
    let said = one_line(&without_image_data(&mask(&error.message, secrets)), 300);
    let cause = format!("The provider answered HTTP {}: {said}", error.status);
    let meaning = meaning_of(error);
    if matches!(meaning, Meaning::TooLarge | Meaning::Other)
        && let Some(remedy) = token_remedy(error, limit)
    {
        let failure = Code::HttpError.with_fix(cause, "Check maxTokens and maxTokensField.");
        return Fault { failure, remedy };
    }
    let remedy = match meaning {
        Meaning::Throttled | Meaning::Passing => Remedy::Retry {
            after: delay_in_headers(headers).or_else(|| delay_in_body(&error.body)),
        },
        _ => Remedy::None,
    };
    Fault {
        failure: failure_for(meaning, cause),
        remedy,
    }
}

fn meaning_of(error: &ProviderError) -> Meaning {
    let body = error.body.to_lowercase();
    for (meaning, phrases) in ERROR_SIGNS {
        if phrases.iter().all(|phrase| body.contains(phrase)) {
            return *meaning;
        }
    }
    match error.status {
        401 | 403 => Meaning::BadCredentials,
        402 => Meaning::NoCredit,
        413 => Meaning::TooLarge,
        429 => Meaning::Throttled,
        408 | 500 | 502..=599 => Meaning::Passing,
        _ => Meaning::Other,
    }
}

fn failure_for(meaning: Meaning, cause: String) -> Failure {
    match meaning {
        Meaning::TakesNoImages => Code::ModelNoImage.because(cause),
        Meaning::BadCredentials => Code::Auth.because(cause),
        Meaning::Throttled => Code::RateLimit.because(cause),
        Meaning::NoCredit => Code::RateLimit.with_fix(
            cause,
            "The quota or credit is spent: check the account's billing, or add fallbacks.",
        ),
        Meaning::Passing => Code::HttpError.with_fix(cause, "Try again later, or add fallbacks."),
        Meaning::Moderated => Code::HttpError
            .with_fix(cause, "Its content filter refused; choose another model.")
            .blaming_the_picture(),
        Meaning::BadImage => Code::InvalidImage.because(cause),
        Meaning::TooLarge => Code::ImageTooLarge.with_fix(
            cause,
            "Lower maxImageEdge, ask for a crop, or give the server a longer context.",
        ),
        Meaning::Other => Failure {
            blame: Blame::Unclear,
            ..Code::HttpError.because(cause)
        },
    }
}

fn token_remedy(error: &ProviderError, limit: TokenLimit) -> Option<Remedy> {
    /// What the most limited hosted models allow.
    const SAFE_CAP: u32 = 1024;
    const UNKNOWN_FIELD: [&str; 6] = [
        "unsupported",
        "not supported",
        "unknown",
        "unrecognized",
        "not permitted",
        "extra input",
    ];
    // Zhipu's 1210 is any bad parameter, and does not always name it.
    const ABOUT_THE_LIMIT: [&str; 4] = [
        "\"1210\"",
        "max_output_tokens",
        "maxoutputtokens",
        "in the completion",
    ];

    let body = error.body.to_lowercase();
    let names_field = body.contains(limit.field.name());
    if names_field && contains_any(&body, &UNKNOWN_FIELD) {
        return Some(Remedy::OtherTokenField);
    }
    if !names_field && !contains_any(&body, &ABOUT_THE_LIMIT) {
        return None;
    }
    // A context size is no cap for the answer alone.
    if error.message.to_lowercase().contains("context") {
        return (SAFE_CAP < limit.tokens).then_some(Remedy::FewerTokensOnce(SAFE_CAP));
    }
    let cap = stated_cap(&error.message, limit.tokens).unwrap_or(SAFE_CAP);
    (cap < limit.tokens).then_some(Remedy::TokenCap(cap))
}

fn contains_any(text: &str, phrases: &[&str]) -> bool {
    phrases.iter().any(|phrase| text.contains(phrase))
}

/// The largest number in a message that could be a cap below what was asked for.
fn stated_cap(message: &str, asked: u32) -> Option<u32> {
    let numbers = message
        .split(|c: char| !c.is_ascii_digit())
        .filter_map(|digits| digits.parse().ok());
    numbers
        .filter(|number: &u32| (128..asked).contains(number) && number.is_multiple_of(4))
        .max()
}

fn delay_in_headers(headers: &HeaderMap) -> Option<Duration> {
    const SECONDS_PER_UNIT: [(&str, f64); 3] = [
        ("retry-after-ms", 1e-3),
        ("x-ms-retry-after-ms", 1e-3),
        ("retry-after", 1.0),
    ];
    let as_number = SECONDS_PER_UNIT.iter().find_map(|(name, unit)| {
        let units: f64 = header(headers, name)?.parse().ok()?;
        Duration::try_from_secs_f64(units * unit).ok()
    });
    as_number.or_else(|| {
        let date = httpdate::parse_http_date(header(headers, "retry-after")?).ok()?;
        Some(date.duration_since(SystemTime::now()).unwrap_or_default())
    })
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    Some(headers.get(name)?.to_str().ok()?.trim())
}

/// Gemini's `"retryDelay": "36s"`.
fn delay_in_body(body: &str) -> Option<Duration> {
    let value = body
        .split_once("retryDelay")?
        .1
        .trim_start_matches(['"', '\\', ':', ' ']);
    Duration::try_from_secs_f64(value.split_once('s')?.0.parse().ok()?).ok()
}

/// Validation errors often quote the request.
fn without_image_data(message: &str) -> String {
    let is_base64 = |c: char| c.is_ascii_alphanumeric() || matches!(c, '+' | '/' | '=');
    message
        .split_inclusive(|c| !is_base64(c))
        .map(|run| if run.len() > 80 { "… " } else { run })
        .collect()
}
