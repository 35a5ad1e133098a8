//! The wire formats: what we send, and what comes back.

mod completion;
mod reply;
mod request;
mod shapes;
mod thinking;

pub use completion::{Completion, Ending, ProviderError};
pub(super) use reply::read_reply;
pub(super) use request::TokenLimit;
pub use request::{Message, Part};
