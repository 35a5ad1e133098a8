//! One `pi --mode rpc` child, from its start to its exit. Only the task that holds it signals it.

use std::{io, process::Stdio, time::Duration};

use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    process::{self, Child, ChildStderr, ChildStdin},
    sync::mpsc,
    time::{Instant, interval, timeout},
};

use super::{
    config::Limits,
    job::{Outcome, Status},
    prompt_run::{Run, Step},
    rpc::{Command, Event},
    state::{Phase, Session, SharedState, State},
    watch,
};
use crate::{platform, text};

const DIALOGS: [&str; 4] = ["select", "confirm", "input", "editor"];
/// No job has this request id.
const HEARTBEAT_ID: &str = "";

/// Returns the child's pid.
pub fn spawn(
    mut command: process::Command,
    alias: &str,
    state: &SharedState,
    limits: Limits,
) -> io::Result<Option<u32>> {
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true);
    // If we are killed, Pi sees its input close and exits. This covers a Pi too busy to notice.
    platform::end_with_parent(command.as_std_mut());
    let child = command.spawn()?;
    let pid = child.id();
    tokio::spawn(supervise(child, alias.to_owned(), state.clone(), limits));
    Ok(pid)
}

async fn supervise(mut child: Child, alias: String, state: SharedState, limits: Limits) {
    let (commands, unsent) = mpsc::unbounded_channel();
    tokio::spawn(write_commands(child.stdin.take().expect("piped"), unsent));
    let last_line = tokio::spawn(last_line(child.stderr.take().expect("piped")));
    let driver = Driver {
        state: &state,
        alias: &alias,
        commands,
        run: None,
        is_streaming: false,
    };
    let code = driver.drive(&mut child, &limits).await;

    // The driver is gone, and with it Pi's input, which is Pi's cue to exit.
    let status = end(&mut child, &limits).await;
    let said = match timeout(Duration::from_millis(200), last_line).await {
        Ok(Ok(line)) => line,
        _ => String::new(),
    };
    let reason = format!("Pi ended ({status}). {said}");
    let outcome = Outcome::Failed {
        code,
        reason: reason.clone(),
    };
    state.change(|state| {
        state.conclude_all(&alias, &outcome);
        let session = session(state, &alias);
        // With a new feed, which ends the old one's watchers.
        *session = Session::new(session.binding.clone(), Phase::Stopped);
        session.exit_reason = reason;
    });
}

/// Waits, then asks, then kills. Returns how the child ended.
async fn end(child: &mut Child, limits: &Limits) -> String {
    if !exits_within(child, limits.stop_grace_ms).await {
        if let Some(pid) = child.id() {
            platform::ask_to_exit(pid);
        }
        if !exits_within(child, limits.signal_grace_ms).await {
            let _ = child.kill().await;
        }
    }
    match child.wait().await {
        Ok(status) => status.to_string(),
        Err(error) => error.to_string(),
    }
}

async fn exits_within(child: &mut Child, millis: u64) -> bool {
    timeout(Duration::from_millis(millis), child.wait())
        .await
        .is_ok()
}

fn session<'a>(state: &'a mut State, alias: &str) -> &'a mut Session {
    state
        .sessions
        .get_mut(alias)
        .expect("sessions are never removed")
}

/// A task of its own, so that a Pi that stops reading cannot block the reading of its output.
async fn write_commands(mut stdin: ChildStdin, mut commands: mpsc::UnboundedReceiver<Command>) {
    while let Some(command) = commands.recv().await {
        let line = text::to_json(&command) + "\n";
        if stdin.write_all(line.as_bytes()).await.is_err() {
            return;
        }
    }
}

async fn last_line(stderr: ChildStderr) -> String {
    let mut lines = BufReader::new(stderr).split(b'\n');
    let mut last = String::new();
    while let Ok(Some(line)) = lines.next_segment().await {
        let line = text::one_line(&String::from_utf8_lossy(&line), 300);
        if !line.is_empty() {
            last = line;
        }
    }
    last
}

struct Driver<'a> {
    state: &'a SharedState,
    alias: &'a str,
    commands: mpsc::UnboundedSender<Command>,
    run: Option<Run>,
    /// An extension can start a run of its own, during which Pi would refuse a prompt.
    is_streaming: bool,
}

impl Driver<'_> {
    /// Returns when the session is to end, with the error code for any jobs that are left.
    async fn drive(mut self, child: &mut Child, limits: &Limits) -> &'static str {
        // By newline alone: Pi leaves U+2028 unescaped.
        let mut lines = BufReader::new(child.stdout.take().expect("piped")).split(b'\n');
        let mut changes = self.state.changes();
        let mut heartbeat = interval(Duration::from_millis(limits.watchdog_interval_ms.max(10)));
        let mut last_heard = Instant::now();
        let code = loop {
            tokio::select! {
                line = lines.next_segment() => {
                    let Ok(Some(line)) = line else { break "session-ended" };
                    last_heard = Instant::now();
                    self.handle(&Event::parse(&line));
                }
                _ = changes.changed() => {}
                _ = heartbeat.tick() => {
                    if last_heard.elapsed() > Duration::from_millis(limits.heartbeat_timeout_ms) {
                        let _ = child.start_kill();
                        break "extension-unresponsive";
                    }
                    self.send(Command::GetState { id: HEARTBEAT_ID.into() });
                }
                _ = child.wait() => break "session-ended",
            }
            if self.follow_state() == Phase::Stopping {
                break "session-ended";
            }
        };
        // Pi must be able to write its last events, or it could not exit in order.
        tokio::spawn(async move { while let Ok(Some(_)) = lines.next_segment().await {} });
        code
    }

    fn send(&self, command: Command) {
        // Fails only once Pi is gone, which the loop notices by itself.
        let _ = self.commands.send(command);
    }

    fn handle(&mut self, event: &Event) {
        match event {
            Event::AgentStart => self.is_streaming = true,
            Event::AgentSettled => self.is_streaming = false,
            // Nobody is there to answer, and Pi would wait for ever.
            Event::ExtensionUiRequest { id, method, .. } if DIALOGS.contains(&method.as_str()) => {
                self.send(Command::ExtensionUiResponse {
                    id: id.clone(),
                    cancelled: true,
                });
            }
            Event::Response(response) if response.id.as_deref() == Some(HEARTBEAT_ID) => {
                self.note_heartbeat()
            }
            _ => {}
        }
        if let Some(text) = watch::narrate(event) {
            // Fails only if nobody watches.
            let _ = self.state.read().sessions[self.alias].feed.send(text);
        }
        match self.run.as_mut().map(|run| run.observe(event)) {
            None | Some(Step::Wait) => {}
            Some(Step::Send(command)) => self.send(command),
            Some(Step::End(outcome)) => self.end_run(outcome),
        }
    }

    fn note_heartbeat(&self) {
        self.state.change(|state| {
            let session = session(state, self.alias);
            session.last_heartbeat_at = Some(text::now());
            if session.phase == Phase::Starting {
                session.phase = Phase::Running;
            }
        });
    }

    fn end_run(&mut self, outcome: Outcome) {
        let Some(run) = self.run.take() else { return };
        self.state.change(|state| {
            state.conclude(&run.request_id, outcome);
            let session = session(state, self.alias);
            session.active = None;
            session.wants_abort = false;
        });
    }

    /// Aborts or starts a run, as the shared state asks. Returns the session's phase.
    fn follow_state(&mut self) -> Phase {
        let state = self.state.read();
        let session = &state.sessions[self.alias];
        let phase = session.phase;
        let is_free = self.run.is_none() && !self.is_streaming;
        let should_start = phase == Phase::Running && is_free && !session.queue.is_empty();
        if session.wants_abort
            && let Some(abort) = self.run.as_mut().and_then(Run::abort)
        {
            self.send(abort);
        }
        drop(state);
        if should_start {
            self.start_next();
        }
        phase
    }

    fn start_next(&mut self) {
        let next = self.state.change(|state| {
            let next = session(state, self.alias).queue.pop_front()?;
            state
                .jobs
                .get_mut(&next.request_id)?
                .advance(Status::Running);
            session(state, self.alias).active = Some(next.request_id.clone());
            Some(next)
        });
        if let Some(next) = next {
            let run = Run::new(next.request_id);
            self.send(run.first_command(next.prompt));
            self.run = Some(run);
        }
    }
}
