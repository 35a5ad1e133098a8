//! All that is Pi's: its hooks and commands, its sessions, its logins, and the link to the shim.

mod cache;
mod call;
pub mod commands;
mod drafts;
mod entries;
mod gate;
mod gather;
mod history;
pub mod hooks;
pub mod link;
mod logins;
mod markup;
mod mentions;
mod message;
mod originals;
mod picker;
pub mod protocol;
mod recall;
mod session;
mod sessions;
pub mod shim;
mod turn;

pub use call::Call;
pub use sessions::Sessions;
