//! The wire formats: what we send, what comes back, and where providers differ.

pub(super) mod dialects;
mod reply;
mod request;

pub(super) use reply::{Completion, Ending, ProviderError, read_pi_reply, read_reply};
pub(super) use request::{Message, TokenLimit};
