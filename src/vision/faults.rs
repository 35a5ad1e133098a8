//! What a provider's error means and whether anything can mend it. The body decides first, then the status.

use std::time::{Duration, SystemTime};

use reqwest::header::HeaderMap;

use super::protocol::{
    ProviderError, TokenLimit,
    dialects::{ERROR_SIGNS, Meaning},
};
use crate::{
    error::{Code, Failure},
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

/// A failure before any status was known.
pub(super) fn in_transit(failure: Failure) -> Fault {
    let may_pass = failure.code == Code::Network && !failure.message.contains("certificate");
    Fault {
        failure,
        remedy: if may_pass {
            Remedy::Retry { after: None }
        } else {
            Remedy::None
        },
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
    let retry = || Remedy::Retry {
        after: delay_in_headers(headers).or_else(|| delay_in_body(&error.body)),
    };
    let body = error.body.to_lowercase();
    let sign = ERROR_SIGNS
        .iter()
        .find(|(_, phrases)| phrases.iter().all(|phrase| body.contains(phrase)));
    let meaning = sign
        .map(|(meaning, _)| *meaning)
        .unwrap_or(match error.status {
            401 | 403 => Meaning::BadCredentials,
            402 => Meaning::NoCredit,
            413 => Meaning::TooLarge,
            429 => Meaning::Throttled,
            408 | 500 | 502..=599 => Meaning::Passing,
            _ => Meaning::Other,
        });
    let (failure, remedy) = match meaning {
        Meaning::TakesNoImages => (Code::ModelNoImage.because(cause), Remedy::None),
        Meaning::BadCredentials => (Code::Auth.because(cause), Remedy::None),
        Meaning::Throttled => (Code::RateLimit.because(cause), retry()),
        Meaning::NoCredit => {
            let fix =
                "The quota or credit is spent: check the account's billing, or add fallbacks.";
            (Code::RateLimit.with_fix(cause, fix), Remedy::None)
        }
        Meaning::Passing => (
            Code::HttpError.with_fix(cause, "Try again later, or add fallbacks."),
            retry(),
        ),
        Meaning::Moderated => (
            Code::HttpError.with_fix(cause, "Its content filter refused; choose another model."),
            Remedy::None,
        ),
        Meaning::BadImage => (Code::InvalidImage.because(cause), Remedy::None),
        Meaning::TooLarge | Meaning::Other => {
            match token_remedy(&error.message.to_lowercase(), &body, limit) {
                Some(remedy) => (
                    Code::HttpError.with_fix(cause, "Check maxTokens and maxTokensField."),
                    remedy,
                ),
                None if meaning == Meaning::Other => (Code::HttpError.because(cause), Remedy::None),
                None => {
                    let fix =
                        "Lower maxImageEdge, ask for a crop, or give the server a longer context.";
                    (Code::ImageTooLarge.with_fix(cause, fix), Remedy::None)
                }
            }
        }
    };
    Fault { failure, remedy }
}

fn token_remedy(message: &str, body: &str, limit: TokenLimit) -> Option<Remedy> {
    /// What the most limited hosted models allow.
    const SAFE_CAP: u32 = 1024;
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| body.contains(phrase));
    let names_field = body.contains(limit.field);
    if names_field
        && says(&[
            "unsupported",
            "not supported",
            "unknown",
            "unrecognized",
            "not permitted",
            "extra input",
        ])
    {
        return Some(Remedy::OtherTokenField);
    }
    // Zhipu's 1210 is any bad parameter, and does not always name it.
    if !names_field
        && !says(&[
            "\"1210\"",
            "max_output_tokens",
            "maxoutputtokens",
            "in the completion",
        ])
    {
        return None;
    }
    let numbers = message
        .split(|c: char| !c.is_ascii_digit())
        .filter_map(|digits| digits.parse::<u32>().ok());
    let stated = numbers
        .filter(|number| (128..limit.tokens).contains(number) && number % 4 == 0)
        .max();
    // A context size is no cap for the answer alone.
    if message.contains("context") {
        return (SAFE_CAP < limit.tokens).then_some(Remedy::FewerTokensOnce(SAFE_CAP));
    }
    Some(stated.unwrap_or(SAFE_CAP))
        .filter(|cap| *cap < limit.tokens)
        .map(Remedy::TokenCap)
}

fn delay_in_headers(headers: &HeaderMap) -> Option<Duration> {
    let header = |name: &str| Some(headers.get(name)?.to_str().ok()?.trim());
    let scaled = |name: &str, unit: f64| {
        Duration::try_from_secs_f64(header(name)?.parse::<f64>().ok()? * unit).ok()
    };
    let until_date = || {
        let date = httpdate::parse_http_date(header("retry-after")?).ok()?;
        Some(date.duration_since(SystemTime::now()).unwrap_or_default())
    };
    (scaled("retry-after-ms", 1e-3).or_else(|| scaled("x-ms-retry-after-ms", 1e-3)))
        .or_else(|| scaled("retry-after", 1.0))
        .or_else(until_date)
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
