//! What a provider's error means, and what could help. The body decides first, then the status.

use std::time::{Duration, SystemTime};

use reqwest::header::HeaderMap;

use super::{
    dialects::{ERROR_SIGNS, Meaning},
    limits::{Kind, Refusal},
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
    /// A request within the limit that was named.
    Adjust {
        refusal: Refusal,
        may_be_transient: bool,
    },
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
    let cause = match error.status {
        0 => format!("The call failed: {said}"),
        status => format!("The provider answered HTTP {status}: {said}"),
    };
    let meaning = meaning_of(error);
    let refusal = Refusal::in_error(error, limit).filter(|refusal| match meaning {
        Meaning::NoCredit => refusal.kind == Kind::AffordableTokens,
        Meaning::TakesNoImages | Meaning::BadCredentials | Meaning::Moderated => false,
        _ => true,
    });
    if let Some(refusal) = refusal {
        return Fault {
            failure: failure_past_limit(refusal.kind, cause),
            remedy: Remedy::Adjust {
                refusal,
                may_be_transient: refusal.may_be_transient(error.status),
            },
        };
    }
    let remedy = match meaning {
        Meaning::Throttled | Meaning::Transient => Remedy::Retry {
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
        429 => Meaning::Throttled,
        0 | 408 | 500 | 502..=599 => Meaning::Transient,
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
        Meaning::Transient => Code::HttpError.with_fix(cause, "Try again later, or add fallbacks."),
        Meaning::Moderated => Code::HttpError
            .with_fix(cause, "Its content filter refused; choose another model.")
            .blaming_the_picture(),
        Meaning::BadImage => Code::InvalidImage.because(cause),
        Meaning::Other => Failure {
            blame: Blame::Unclear,
            ..Code::HttpError.because(cause)
        },
    }
}

/// For when the adjusted request is refused too.
fn failure_past_limit(kind: Kind, cause: String) -> Failure {
    match kind {
        Kind::TokenField | Kind::Tokens => {
            Code::HttpError.with_fix(cause, "Check maxTokens and maxTokensField.")
        }
        Kind::AffordableTokens => failure_for(Meaning::NoCredit, cause),
        Kind::SystemRole => failure_for(Meaning::Other, cause),
        Kind::Images => Code::ImageTooLarge.with_fix(cause, "Set maxImagesPerRequest lower."),
        Kind::Context | Kind::SharedContext => Code::ImageTooLarge.with_fix(
            cause,
            "Give the server a longer context, lower maxImageEdge, or ask for a crop.",
        ),
        Kind::ImageEdge | Kind::ImagePixels | Kind::ImageBytes | Kind::RequestBytes => {
            Code::ImageTooLarge.with_fix(cause, "Lower maxImageEdge, or ask for a crop.")
        }
    }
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
    let (_, rest) = body.split_once("retryDelay")?;
    let value = rest.trim_start_matches(['"', '\\', ':', ' ']);
    let (seconds, _) = value.split_once('s')?;
    Duration::try_from_secs_f64(seconds.parse().ok()?).ok()
}

/// Validation errors often quote the request.
fn without_image_data(message: &str) -> String {
    let is_base64 = |c: char| c.is_ascii_alphanumeric() || matches!(c, '+' | '/' | '=');
    message
        .split_inclusive(|c| !is_base64(c))
        .map(|run| if run.len() > 80 { "… " } else { run })
        .collect()
}
