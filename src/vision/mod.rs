//! Asking one remote model about pictures. Knows nothing of fallbacks, caches or reports.

mod answer;
mod attempts;
mod batch;
mod client;
mod dialects;
mod endpoint;
mod faults;
mod health;
mod host;
mod inquiry;
mod limiter;
mod limits;
mod model;
mod prompt;
mod protocol;
mod question;
mod usage;

#[cfg(test)]
mod replays;

pub use answer::{CutOff, Remark, Summary};
pub use client::Client;
pub use dialects::fit_of;
pub use host::{Delegate, DelegateError, DelegatedCall, Host, Login, Price};
pub use model::RemoteModel;
pub use prompt::is_our_prompt;
pub use protocol::{Completion, Ending, Part, ProviderError};
pub use question::{Earlier, Question};
pub use usage::Usage;
