//! The background process that Pi's shim talks to.

pub mod client;
mod record;
mod routes;
mod server;
mod state;
mod status;
mod stream;

pub use server::{IDLE_LIMIT, serve};
pub use status::Status;
