//! Failed exchanges, in words that hold no secret.

use std::{error::Error, io};

use crate::error::{Code, Failure};

/// Why an exchange gave no reply that could be read.
#[derive(Debug, thiserror::Error)]
pub enum TransportError {
    #[error("{0}")]
    Connection(String),
    #[error("{0}")]
    Certificate(String),
    #[error("{origin} redirected (HTTP {status})")]
    Redirected { origin: String, status: u16 },
    #[error("The reply is over the limit of 1 MiB")]
    TooLong,
    #[error("{}", .0.message)]
    Settings(#[from] Failure),
}

impl From<reqwest::Error> for TransportError {
    fn from(error: reqwest::Error) -> Self {
        // The rest of the URL may hold a key.
        let to_origin = match error.url() {
            Some(url) => format!(" to {}", url.origin().ascii_serialization()),
            None => String::new(),
        };
        let error = error.without_url();
        let mut causes: Vec<String> = sources(&error).map(ToString::to_string).collect();
        causes.dedup();
        let cause = format!("The request{to_origin} failed: {}", causes.join(": "));
        let is_untrusted = sources(&error).any(|source| {
            matches!(
                source.downcast_ref(),
                Some(rustls::Error::InvalidCertificate(_))
            )
        });
        if is_untrusted {
            Self::Certificate(cause)
        } else {
            Self::Connection(cause)
        }
    }
}

/// An error and all below it: HTTP clients put the useful part at the bottom.
fn sources<'a>(
    error: &'a (dyn Error + 'static),
) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |&error| {
        // An `io::Error`'s own `source` skips the error that it wraps.
        match error.downcast_ref().and_then(io::Error::get_ref) {
            Some(wrapped) => Some(wrapped as &dyn Error),
            None => error.source(),
        }
    })
}

impl From<TransportError> for Failure {
    fn from(error: TransportError) -> Self {
        match error {
            TransportError::Connection(_) => Code::Network.because(error),
            TransportError::Certificate(_) => Code::Network.with_fix(
                error,
                "If your network inspects TLS, name its CA certificate in SSL_CERT_FILE.",
            ),
            TransportError::Redirected { .. } => Code::RedirectBlocked.because(error),
            TransportError::TooLong => Code::HttpError.because(error),
            TransportError::Settings(failure) => failure,
        }
    }
}
