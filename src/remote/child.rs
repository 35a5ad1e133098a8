//! One `pi --mode rpc` child, from its start to its exit. Only the task that holds a child ever signals it.

use std::{io, path::Path, process::Stdio, sync::Arc, time::Duration};

use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    process::{Child, ChildStderr, ChildStdin, Command},
    sync::mpsc,
    time::{Instant, interval, timeout},
};

use super::{
    controller::Controller,
    job::{Outcome, Status},
    run::{Run, Step},
    state::{Binding, Phase, Session, State},
    watch,
};
use crate::{platform, text};

const DIALOGS: [&str; 4] = ["select", "confirm", "input", "editor"];

/// Returns the child's pid.
pub fn spawn(
    controller: &Arc<Controller>,
    binding: &Binding,
    folder: &Path,
    model: Option<&str>,
) -> io::Result<Option<u32>> {
    let mut command = Command::new(&controller.config.pi_executable);
    command
        .args([
            "--mode",
            "rpc",
            "--no-session",
            "--session-id",
            &binding.session_id,
            "-e",
        ])
        .arg(&controller.shim);
    command.args(model.into_iter().flat_map(|model| ["--model", model]));
    command
        .current_dir(folder)
        .envs(&controller.caller.env)
        .env("PI_CODING_AGENT_DIR", &controller.caller.home.0);
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true);
    // If we are killed, Pi sees its input close and exits. This covers a Pi too busy to notice.
    platform::end_with_parent(command.as_std_mut());
    let child = command.spawn()?;
    let pid = child.id();
    tokio::spawn(supervise(controller.clone(), binding.alias.clone(), child));
    Ok(pid)
}

async fn supervise(controller: Arc<Controller>, alias: String, mut child: Child) {
    let (commands, unsent) = mpsc::unbounded_channel();
    tokio::spawn(write_commands(child.stdin.take().expect("piped"), unsent));
    let last_words = tokio::spawn(last_line(child.stderr.take().expect("piped")));
    let driver = Driver {
        controller: &controller,
        alias: &alias,
        commands,
        run: None,
        is_streaming: false,
    };
    let code = driver.drive(&mut child).await;

    // The driver is gone, and with it Pi's input, which is Pi's cue to exit.
    let limits = &controller.config.limits;
    if timeout(Duration::from_millis(limits.stop_grace_ms), child.wait())
        .await
        .is_err()
    {
        child.id().into_iter().for_each(platform::ask_to_exit);
        if timeout(Duration::from_millis(limits.signal_grace_ms), child.wait())
            .await
            .is_err()
        {
            let _ = child.kill().await;
        }
    }
    let status = child
        .wait()
        .await
        .map_or_else(|error| error.to_string(), |status| status.to_string());
    let said = timeout(Duration::from_millis(200), last_words)
        .await
        .ok()
        .and_then(Result::ok)
        .unwrap_or_default();
    let reason = format!("Pi ended ({status}). {said}");
    controller.change(|state| {
        state.conclude_all(&alias, || Outcome::Failed {
            code,
            reason: reason.clone(),
        });
        let session = session(state, &alias);
        // A new feed, which ends the old one's watchers.
        *session = Session {
            last_words: reason,
            ..Session::new(session.binding.clone(), Phase::Stopped)
        };
    });
}

fn session<'a>(state: &'a mut State, alias: &str) -> &'a mut Session {
    state
        .sessions
        .get_mut(alias)
        .expect("sessions are never removed")
}

/// A task of its own, so that a Pi that stops reading cannot block the reading of its output.
async fn write_commands(mut stdin: ChildStdin, mut commands: mpsc::UnboundedReceiver<Value>) {
    while let Some(command) = commands.recv().await {
        if stdin
            .write_all(format!("{command}\n").as_bytes())
            .await
            .is_err()
        {
            return;
        }
    }
}

async fn last_line(stderr: ChildStderr) -> String {
    let (mut lines, mut last) = (BufReader::new(stderr).split(b'\n'), String::new());
    while let Ok(Some(line)) = lines.next_segment().await {
        last = Some(text::one_line(&String::from_utf8_lossy(&line), 300))
            .filter(|line| !line.is_empty())
            .unwrap_or(last);
    }
    last
}

struct Driver<'a> {
    controller: &'a Controller,
    alias: &'a str,
    commands: mpsc::UnboundedSender<Value>,
    run: Option<Run>,
    /// An extension can start a run of its own, during which Pi would refuse a prompt.
    is_streaming: bool,
}

impl Driver<'_> {
    /// Returns when the session is to end, with the error code for any jobs that are left.
    async fn drive(mut self, child: &mut Child) -> &'static str {
        let limits = &self.controller.config.limits;
        // By newline alone: Pi leaves U+2028 unescaped.
        let mut lines = BufReader::new(child.stdout.take().expect("piped")).split(b'\n');
        let mut changes = self.controller.state.subscribe();
        let mut heartbeat = interval(Duration::from_millis(limits.watchdog_interval_ms.max(10)));
        let mut last_heard = Instant::now();
        let code = loop {
            tokio::select! {
                line = lines.next_segment() => {
                    let Ok(Some(line)) = line else { break "session-ended" };
                    last_heard = Instant::now();
                    self.hear(&parse_event(&line));
                }
                _ = changes.changed() => {}
                _ = heartbeat.tick() => {
                    if last_heard.elapsed() > Duration::from_millis(limits.heartbeat_timeout_ms) {
                        let _ = child.start_kill();
                        break "extension-unresponsive";
                    }
                    self.send(json!({"id": "", "type": "get_state"}));
                }
                _ = child.wait() => break "session-ended",
            }
            if !self.act() {
                break "session-ended";
            }
        };
        // Pi must be able to write its last events, or it could not exit in order.
        tokio::spawn(async move { while let Ok(Some(_)) = lines.next_segment().await {} });
        code
    }

    fn send(&self, command: Value) {
        // Fails only once Pi is gone, which the loop notices by itself.
        let _ = self.commands.send(command);
    }

    fn hear(&mut self, event: &Value) {
        match event["type"].as_str().unwrap_or_default() {
            "agent_start" => self.is_streaming = true,
            "agent_settled" => self.is_streaming = false,
            // Nobody is there to answer, and Pi would wait for ever.
            "extension_ui_request" if DIALOGS.iter().any(|dialog| event["method"] == *dialog) => {
                self.send(
                    json!({"type": "extension_ui_response", "id": event["id"], "cancelled": true}),
                );
            }
            "response" if event["id"] == "" => self.controller.change(|state| {
                let session = session(state, self.alias);
                session.last_heartbeat_at = Some(text::now());
                if session.phase == Phase::Starting {
                    session.phase = Phase::Running;
                }
            }),
            _ => {}
        }
        let _ = watch::narrate(event).map(|text| {
            self.controller.state.borrow().sessions[self.alias]
                .feed
                .send(text)
        });
        let Some(run) = &mut self.run else { return };
        match run.observe(event) {
            Step::Wait => {}
            Step::Send(command) => self.send(command),
            Step::End(outcome) => {
                self.controller.change(|state| {
                    state.conclude(&run.request_id, outcome);
                    let session = session(state, self.alias);
                    (session.active, session.wants_abort) = (None, false);
                });
                self.run = None;
            }
        }
    }

    /// Does what the shared state asks for. Returns whether to go on.
    fn act(&mut self) -> bool {
        let (phase, wants_abort, has_work) = {
            let session = &self.controller.state.borrow().sessions[self.alias];
            (
                session.phase,
                session.wants_abort,
                !session.queue.is_empty(),
            )
        };
        if let Some(abort) = self
            .run
            .as_mut()
            .filter(|_| wants_abort)
            .and_then(Run::abort)
        {
            self.send(abort);
        }
        if phase == Phase::Running && has_work && self.run.is_none() && !self.is_streaming {
            let next = self.controller.change(|state| {
                let (request_id, prompt) = session(state, self.alias).queue.pop_front()?;
                state.jobs.get_mut(&request_id)?.advance(Status::Running);
                session(state, self.alias).active = Some(request_id.clone());
                Some(Run::begin(request_id, prompt))
            });
            if let Some((run, command)) = next {
                self.run = Some(run);
                self.send(command);
            }
        }
        phase != Phase::Stopping
    }
}

/// JavaScript may write half a surrogate pair, which JSON parsers refuse. The event must not be lost over that.
fn parse_event(line: &[u8]) -> Value {
    let repaired =
        || serde_json::from_str(&String::from_utf8_lossy(line).replace("\\ud", "\\ufffd")).ok();
    serde_json::from_slice(line)
        .ok()
        .or_else(repaired)
        .unwrap_or_default()
}
