//! Listening for signals, and passing them on to a child.

use std::{
    io,
    process::{Command, ExitCode, ExitStatus},
};

use super::end_with_parent;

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

/// Passes signals to a child until it is dropped, after which the process id may be another's.
#[cfg(unix)]
struct PassedSignals(Vec<signal_hook_registry::SigId>);

#[cfg(unix)]
impl PassedSignals {
    fn to(pid: u32) -> io::Result<Self> {
        use libc::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
        let signals = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2].into_iter();
        // SAFETY: the handler is async-signal-safe, and cannot panic.
        let registered = signals.map(|it| unsafe {
            signal_hook_registry::register_sigaction(it, move |info| pass_on(info, pid))
        });
        Ok(Self(registered.collect::<io::Result<_>>()?))
    }
}

#[cfg(unix)]
fn pass_on(info: &libc::siginfo_t, pid: u32) {
    // SAFETY: both calls are async-signal-safe, and `info` is the kernel's.
    unsafe {
        // A key on the terminal has reached the child already, and twice would mean "quit".
        let is_key = matches!(info.si_signo, libc::SIGINT | libc::SIGQUIT) && info.si_pid() == 0;
        if !is_key {
            libc::kill(pid as libc::pid_t, info.si_signo);
        }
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
