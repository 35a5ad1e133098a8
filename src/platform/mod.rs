//! Everything that differs between operating systems.

mod files;
mod process;
mod program;
mod resources;
mod signals;

pub use files::{
    CLAUDE_MANAGED_SETTINGS, create_private_dir, open_private, path_from_bytes, private_temp_dir,
};
pub use process::{
    ask_to_exit, detach, end_with_parent, is_running, unset_variables, without_window,
};
pub use program::{lasting_program, own_program};
pub use resources::{allow_many_files, limit_memory, release_memory, reuse_memory};
pub use signals::{run_in_our_place, stop_signal};
