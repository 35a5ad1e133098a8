pub mod config;
pub mod error;
pub mod host;
pub mod picture;
pub mod platform;
pub mod secret;
pub mod text;
pub mod vision;
