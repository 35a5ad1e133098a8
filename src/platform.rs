//! Everything that differs between operating systems.

use std::{
    fs::{self, File, OpenOptions},
    io,
    path::{Path, PathBuf},
    process::{Command, ExitCode, ExitStatus},
    time::UNIX_EPOCH,
};

/// An organisation's settings for Claude Code, which outrank all others.
pub const CLAUDE_MANAGED_SETTINGS: &str = if cfg!(target_os = "macos") {
    "/Library/Application Support/ClaudeCode/managed-settings.json"
} else if cfg!(windows) {
    r"C:\Program Files\ClaudeCode\managed-settings.json"
} else {
    "/etc/claude-code/managed-settings.json"
};

/// Only its owner can enter it, and it is deleted when dropped.
pub fn private_temp_dir(prefix: &str) -> io::Result<tempfile::TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder.prefix(prefix).tempdir()
}

/// Creates a folder, and any missing parent, that only its owner can enter.
pub fn create_private_dir(path: &Path) -> io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}

/// Opens a file for appending, creating it so that only its owner can read it.
pub fn open_private(path: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.create(true).read(true).append(true).open(path)
}

/// Only Unix names are any bytes; elsewhere what is not UTF-8 is replaced.
pub fn path_from_bytes(bytes: Vec<u8>) -> PathBuf {
    #[cfg(unix)]
    return <std::ffi::OsString as std::os::unix::ffi::OsStringExt>::from_vec(bytes).into();
    #[cfg(not(unix))]
    return String::from_utf8_lossy(&bytes).into_owned().into();
}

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
        use std::os::windows::io::AsRawHandle;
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

/// This program's file. On Linux it can be started even after an upgrade has replaced it.
pub fn own_program() -> PathBuf {
    if cfg!(target_os = "linux") {
        return "/proc/self/exe".into();
    }
    std::env::current_exe().unwrap_or_else(|_| "pi-vision".into())
}

/// The file to start a long-lived process of this program from. Windows locks a running program
/// against an upgrade, so there it is a copy in `folder`.
pub fn lasting_program(folder: &Path) -> io::Result<PathBuf> {
    let own = std::env::current_exe()?;
    if !cfg!(windows) {
        return Ok(own);
    }
    // The copy has the same time, by which builds are ordered.
    let modified = fs::metadata(&own)?.modified()?;
    let stamp = modified
        .duration_since(UNIX_EPOCH)
        .unwrap_or_default()
        .as_nanos();
    let copy = folder.join(format!("pi-vision-{stamp}.exe"));
    if copy.exists() {
        return Ok(copy);
    }
    // This fails, rightly, for a copy that is still running.
    let is_old = |path: &PathBuf| path.extension().is_some_and(|it| it == "exe") && *path != copy;
    let entries = fs::read_dir(folder)?.flatten().map(|entry| entry.path());
    entries
        .filter(is_old)
        .for_each(|old| drop(fs::remove_file(old)));
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    io::copy(&mut File::open(&own)?, &mut draft)?;
    draft.as_file().set_modified(modified)?;
    match draft.into_temp_path().persist_noclobber(&copy) {
        Err(refused) if !copy.exists() => Err(refused.error),
        _ => Ok(copy),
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

/// On Linux, makes this process fail rather than take more, and leave no dump of the user's data.
pub fn limit_memory(bytes: u64) {
    #[cfg(target_os = "linux")]
    for (resource, most) in [(libc::RLIMIT_DATA, bytes), (libc::RLIMIT_CORE, 0)] {
        let mut limit = libc::rlimit {
            rlim_cur: 0,
            rlim_max: 0,
        };
        // SAFETY: both calls get a pointer to a live `rlimit`.
        unsafe {
            if libc::getrlimit(resource, &mut limit) == 0 {
                limit.rlim_cur = limit.rlim_cur.min(most);
                libc::setrlimit(resource, &limit);
            }
        }
    }
    #[cfg(not(target_os = "linux"))]
    let _ = bytes;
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

/// Runs a program on our terminal, gives it the signals that are meant for us, and returns its
/// exit status as a shell would give it.
pub async fn run_in_our_place(mut command: Command) -> io::Result<ExitCode> {
    end_with_parent(&mut command);
    let mut child = tokio::process::Command::from(command).spawn()?;
    let _passing = PassedSignals::to(child.id().unwrap_or_default())?;
    Ok(exit_code(child.wait().await?))
}

fn exit_code(status: ExitStatus) -> ExitCode {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return ExitCode::from(128 + signal as u8);
    }
    status
        .code()
        .and_then(|code| u8::try_from(code).ok())
        .map_or(ExitCode::FAILURE, ExitCode::from)
}

/// Until it is dropped, by which time the process id may be another's.
#[cfg(unix)]
struct PassedSignals(Vec<signal_hook_registry::SigId>);

#[cfg(unix)]
impl PassedSignals {
    fn to(pid: u32) -> io::Result<Self> {
        use libc::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
        let pass_on = move |info: &libc::siginfo_t| {
            // SAFETY: both calls are async-signal-safe, and `info` is the kernel's.
            unsafe {
                // A key on the terminal has reached the child already, and twice would mean "quit".
                let is_key = matches!(info.si_signo, SIGINT | SIGQUIT) && info.si_pid() == 0;
                if !is_key {
                    libc::kill(pid as libc::pid_t, info.si_signo);
                }
            }
        };
        let signals = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2].into_iter();
        // SAFETY: the handler is async-signal-safe, and cannot panic.
        let registered =
            signals.map(|it| unsafe { signal_hook_registry::register_sigaction(it, pass_on) });
        Ok(Self(registered.collect::<io::Result<_>>()?))
    }
}

#[cfg(unix)]
impl Drop for PassedSignals {
    fn drop(&mut self) {
        for &id in &self.0 {
            signal_hook_registry::unregister(id);
        }
    }
}

/// The console gives Ctrl+C to the child as well, so we only have to outlive it.
#[cfg(windows)]
struct PassedSignals(
    #[expect(dead_code, reason = "held for its effect")] tokio::signal::windows::CtrlC,
);

#[cfg(windows)]
impl PassedSignals {
    fn to(_pid: u32) -> io::Result<Self> {
        tokio::signal::windows::ctrl_c().map(Self)
    }
}

/// Takes variables out of this process's environment. Call it before any thread is started.
pub fn unset_variables(names: &[&str]) {
    for name in names {
        // SAFETY: no other thread exists that could read the environment meanwhile.
        unsafe { std::env::remove_var(name) };
    }
}

/// Resolves on Ctrl+C or, where there is one, SIGTERM. Listens from the moment it is called.
pub fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    #[cfg(unix)]
    {
        use tokio::signal::unix::{SignalKind, signal};
        let mut interrupt = signal(SignalKind::interrupt())?;
        let mut terminate = signal(SignalKind::terminate())?;
        Ok(async move {
            tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
        })
    }
    #[cfg(windows)]
    {
        let mut interrupt = tokio::signal::windows::ctrl_c()?;
        Ok(async move {
            interrupt.recv().await;
        })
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

/// Has glibc keep one heap and reuse it for large buffers. Fresh pages cost more than the pixel
/// work done in them, and [`release_memory`] cannot reach the ends of the heaps that glibc makes
/// for threads.
pub fn reuse_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: `mallopt` has no preconditions.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
        libc::mallopt(libc::M_MMAP_THRESHOLD, 32 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 64 << 20);
    }
}

/// Hands freed memory back to the system; glibc would keep it.
pub fn release_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: `malloc_trim` has no preconditions.
    unsafe {
        libc::malloc_trim(0);
    }
}

/// Lifts the soft limit on open files, which is too low on macOS for 200 requests at once.
pub fn allow_many_files() {
    #[cfg(unix)]
    // SAFETY: both calls get a pointer to a live `rlimit`.
    unsafe {
        let mut limit = libc::rlimit {
            rlim_cur: 0,
            rlim_max: 0,
        };
        if libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) == 0 && limit.rlim_cur < 4096 {
            limit.rlim_cur = limit.rlim_max.min(4096);
            libc::setrlimit(libc::RLIMIT_NOFILE, &limit);
        }
    }
}
