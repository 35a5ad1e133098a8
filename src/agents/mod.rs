//! Images in the conversations of agents other than Pi.
//!
//! Such an agent sends its whole history with each request, and keeps nothing of ours. So the text
//! that stands for each image is stored here, and is the same in every later request.

mod earlier;
mod held;
mod image;
mod keys;
mod place;
pub mod plugin;
mod reports;

pub use image::{Image, Original, Payload};
pub use reports::Reports;
