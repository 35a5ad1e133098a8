//! Eyes for text-only models. The binary is the product; this library exists for its tests and
//! benchmarks.
//!
//! Each group below imports only from itself and the groups after it. See docs/architecture.md.

// Doors
pub mod cli;
mod daemon;
mod mcp;
mod proxy;
mod remote;
mod run;

// Adapters
mod agents;
mod integrations;
mod pi;
mod tools;

// Store
mod library;

// Core
mod reading;

// Seeing
mod measure;
mod ocr;
mod vision;

// Pixels
pub mod document;
pub mod picture;

// Floor
pub mod config;
pub mod error;
mod events;
mod files;
mod net;
mod paths;
mod platform;
mod secret;
mod statistics;
mod text;

#[cfg(test)]
mod testing;
