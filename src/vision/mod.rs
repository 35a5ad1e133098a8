//! Asking one remote model about pictures. Knows nothing of fallbacks, caches or reports.

mod attempts;
mod client;
mod dialects;
mod endpoint;
mod faults;
mod health;
mod host;
mod limiter;
mod model;
mod prompt;
mod protocol;
mod question;
mod response;
mod summary;
mod token_limits;
mod usage;

#[cfg(test)]
mod replays;

pub use client::Client;
pub use host::{Delegate, DelegateError, Host, Login, Price, Reach};
pub use model::RemoteModel;
pub use protocol::{Completion, Ending, Message, Part, ProviderError};
pub use question::{Earlier, Question};
pub use response::CutOff;
pub use summary::Summary;
pub use usage::Usage;
