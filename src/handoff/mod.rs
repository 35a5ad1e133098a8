//! The automatic handoff: which images of a Pi message are read, what is remembered, and what the model is told.

pub mod entries;
pub mod gate;
mod gather;
pub mod mentions;
pub mod recall;
pub mod report;
mod session;
mod turn;

pub use gather::{Attachment, Message, Origin, over_the_limit};
pub use session::{Session, Tally};
pub use turn::{Handoff, Turn, cover_history};
