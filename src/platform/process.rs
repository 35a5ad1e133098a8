//! How processes are started, found and ended.

use std::process::Command;

/// Lets a child outlive its parent's terminal and escape its Ctrl+C.
pub fn detach(command: &mut Command) {
    #[cfg(unix)]
    // SAFETY: `setsid` is async-signal-safe and touches no memory.
    unsafe {
        std::os::unix::process::CommandExt::pre_exec(command, || {
            libc::setsid();
            Ok(())
        });
    }
    #[cfg(windows)]
    {
        use std::{io, os::windows::io::AsRawHandle};
        use windows_sys::Win32::Foundation::{HANDLE_FLAG_INHERIT, SetHandleInformation};
        // A child gets every handle that can be inherited, whatever its own streams are. Whoever
        // reads ours would then wait for that child to end.
        for handle in [
            io::stdin().as_raw_handle(),
            io::stdout().as_raw_handle(),
            io::stderr().as_raw_handle(),
        ] {
            // SAFETY: this only clears a flag, and fails for a handle that is not valid.
            unsafe { SetHandleInformation(handle, HANDLE_FLAG_INHERIT, 0) };
        }
        const DETACHED_PROCESS: u32 = 0x8;
        const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;
        std::os::windows::process::CommandExt::creation_flags(
            command,
            DETACHED_PROCESS | CREATE_NEW_PROCESS_GROUP,
        );
    }
}

/// Windows would open a console for each child of the daemon, which has none.
pub fn without_window(command: &mut Command) {
    #[cfg(windows)]
    {
        const CREATE_NO_WINDOW: u32 = 0x0800_0000;
        std::os::windows::process::CommandExt::creation_flags(command, CREATE_NO_WINDOW);
    }
    #[cfg(not(windows))]
    let _ = command;
}

/// On Linux, has the kernel end a child when the thread that started it ends.
pub fn end_with_parent(command: &mut Command) {
    #[cfg(target_os = "linux")]
    // SAFETY: `prctl` is async-signal-safe and touches no memory.
    unsafe {
        std::os::unix::process::CommandExt::pre_exec(command, || {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGTERM);
            Ok(())
        });
    }
    #[cfg(not(target_os = "linux"))]
    let _ = command;
}

/// Sends SIGTERM where there is one. `pid` must be a child that has not been waited for, or it
/// could be reused.
pub fn ask_to_exit(pid: u32) {
    #[cfg(unix)]
    // SAFETY: sending a signal touches no memory.
    unsafe {
        libc::kill(pid as libc::pid_t, libc::SIGTERM);
    }
    #[cfg(not(unix))]
    let _ = pid;
}

/// Takes variables out of this process's environment. Call it before any thread is started.
pub fn unset_variables(names: &[&str]) {
    for name in names {
        // SAFETY: no other thread exists that could read the environment meanwhile.
        unsafe { std::env::remove_var(name) };
    }
}

/// Whether a process exists. `None` where that cannot be told cheaply.
pub fn is_running(pid: u32) -> Option<bool> {
    #[cfg(unix)]
    // SAFETY: signal 0 is never delivered; it only checks.
    return libc::pid_t::try_from(pid)
        .ok()
        .map(|pid| pid > 0 && unsafe { libc::kill(pid, 0) } == 0);
    #[cfg(not(unix))]
    return (pid == std::process::id()).then_some(true);
}
