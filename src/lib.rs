//! Eyes for text-only models. The binary is the product; this library exists for its tests and benchmarks.
//!
//! Each group below imports only from itself and the groups after it. See docs/architecture.md.

// Doors
pub mod cli;
mod daemon;
mod mcp;
mod remote;

// Tools
mod tools;

// Work
pub mod handoff;
mod hosts;
mod library;

// Seeing
pub mod vision;

// Pixels
pub mod picture;

// Floor
pub mod config;
pub mod error;
mod host;
mod platform;
mod secret;
mod text;
