//! The one way to read a picture. Every door is an adapter over [`Reader::read`].
//!
//! An [`Input`] is opened, the [`Chain`] of models is walked with a [`Cache`] before each, and
//! what comes of it is a [`Reading`]. A report and a JSON object are renderings of that.

mod cache;
mod call;
mod chain;
mod context;
mod copies;
mod engine;
mod input;
mod key;
pub mod local;
pub mod names;
pub mod pasted;
mod print;
mod reader;
pub mod report;
mod request;
mod result;
pub mod selftest;
mod single_flight;
mod surveys;
mod tally;
mod walk;

#[cfg(test)]
mod tests;

pub use cache::{Cache, Claim, NoCache, Original, Query, Record, Reuse};
pub use chain::Model;
pub use context::Context;
pub use engine::Engine;
pub use input::{Content, Input, Task};
pub use reader::Reader;
pub use result::{Answer, Completeness, Note, Provenance, Reading, Source, Subject};
pub use surveys::Survey;
pub use tally::{Meter, Tally};
