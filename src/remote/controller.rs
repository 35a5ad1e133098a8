//! The operations behind both the API and the chat commands.

use std::{io, path::PathBuf, sync::Arc, time::Duration};

use futures_util::future::join_all;
use tokio::process::Command;

use super::{
    child,
    config::{Config, is_name},
    job::{Job, Outcome, Prompt, Status},
    phrases::Reply,
    refusal::Refusal,
    saved::{Binding, Notice, Saved},
    state::{Phase, Queued, Session, SessionView, SharedState, State},
};
use crate::{config::Caller, pi, secret::new_token, text};

/// KiPSel's plugin gives up on a request after 35 s.
const START_WAIT: Duration = Duration::from_secs(30);
/// Long enough for a plugin that is between two polls to fetch and deliver the last replies.
const LAST_DELIVERY_WAIT: Duration = Duration::from_secs(5);

pub struct Controller {
    pub config: Config,
    pub state: SharedState,
    caller: Caller,
    shim: PathBuf,
}

impl Controller {
    pub fn new(config: Config, caller: Caller) -> anyhow::Result<Arc<Self>> {
        let shim_folder = caller.home.state("remote-shim");
        pi::shim::install(&shim_folder)?;
        let saved = match &config.state_path {
            Some(file) => Saved::read(file)?,
            None => Saved::default(),
        };
        let mut state = State::default();
        for binding in saved.sessions {
            state
                .sessions
                .insert(binding.alias.clone(), Session::new(binding, Phase::Stopped));
        }
        for notice in saved.notices {
            state.outbox.post(&notice.chat, &notice.text);
        }
        Ok(Arc::new(Self {
            config,
            state: SharedState::new(state),
            caller,
            shim: shim_folder.join("index.ts"),
        }))
    }

    /// Returns once Pi answers, so that whoever asked hears of a wrong model or a missing `pi`.
    pub async fn start(
        &self,
        alias: &str,
        project: Option<&str>,
        profile: Option<&str>,
    ) -> Result<SessionView, Refusal> {
        if !is_name(alias) {
            return Err(Refusal::InvalidAlias);
        }
        let binding = Binding {
            alias: alias.into(),
            session_id: new_token()[..32].to_owned(),
            project: project.unwrap_or(&self.config.projects.default).into(),
            profile: profile.unwrap_or(&self.config.profiles.default).into(),
            started_at: text::now(),
        };
        let command = self.pi_command(&binding)?;
        self.state
            .change(|state| self.launch(state, binding, command))?;

        self.leaves_phase(alias, Phase::Starting, START_WAIT).await;
        let session = &self.state.read().sessions[alias];
        if session.is_live() {
            Ok(session.view())
        } else {
            Err(Refusal::StartFailed(session.exit_reason.clone()))
        }
    }

    /// Returns whether it did so in time.
    async fn leaves_phase(&self, alias: &str, phase: Phase, limit: Duration) -> bool {
        let has_left = |state: &State| state.sessions[alias].phase != phase;
        self.state.wait(limit, has_left).await
    }

    fn pi_command(&self, binding: &Binding) -> Result<Command, Refusal> {
        let folder = self
            .config
            .projects
            .get(&binding.project)
            .ok_or(Refusal::InvalidProject)?;
        let profile = self
            .config
            .profiles
            .get(&binding.profile)
            .ok_or(Refusal::InvalidProfile)?;
        let named = &self.config.pi_executable;
        let mut command = Command::new(self.caller.find_program(named).unwrap_or(named.clone()));
        command.args([
            "--mode",
            "rpc",
            "--no-session",
            "--session-id",
            &binding.session_id,
        ]);
        command.arg("-e").arg(&self.shim);
        if let Some(model) = &profile.model {
            command.args(["--model", model]);
        }
        command.current_dir(folder).envs(&self.caller.env);
        command.env("PI_CODING_AGENT_DIR", &self.caller.home.0);
        Ok(command)
    }

    /// Does nothing if the alias is running already.
    fn launch(&self, state: &mut State, binding: Binding, command: Command) -> Result<(), Refusal> {
        if state.is_shutting_down {
            return Err(Refusal::SessionConflict);
        }
        if let Some(known) = state.sessions.get(&binding.alias) {
            let is_bound_here = known.binding.project == binding.project
                && known.binding.profile == binding.profile;
            if !is_bound_here || known.phase == Phase::Stopping {
                return Err(Refusal::SessionConflict);
            }
            if known.is_live() {
                return Ok(());
            }
        }
        let in_use = state
            .sessions
            .values()
            .filter(|session| session.phase != Phase::Stopped);
        if in_use.count() >= self.config.limits.max_sessions {
            return Err(Refusal::SessionLimit);
        }
        let mut saved = saved_sessions(state);
        saved.sessions.retain(|other| other.alias != binding.alias);
        saved.sessions.push(binding.clone());
        self.save(&saved).map_err(|_| Refusal::StateWriteError)?;

        let spawned = child::spawn(command, &binding.alias, &self.state, self.config.limits);
        let pid = spawned.map_err(|error| {
            let program = self.config.pi_executable.display();
            Refusal::StartFailed(format!("{program}: {error}. Set terminal.piExecutable."))
        })?;
        state.sessions.insert(
            binding.alias.clone(),
            Session {
                pid,
                ..Session::new(binding, Phase::Starting)
            },
        );
        Ok(())
    }

    fn save(&self, saved: &Saved) -> io::Result<()> {
        self.config
            .state_path
            .as_ref()
            .map_or(Ok(()), |file| saved.write(file))
    }

    /// Returns once Pi has exited.
    pub async fn stop(&self, alias: &str, force: bool) -> Result<SessionView, Refusal> {
        self.state.change(|state| {
            if !force && !state.pending(alias).is_empty() {
                return Err(Refusal::SessionBusy);
            }
            state.conclude_all(alias, &Outcome::Cancelled { code: None });
            let session = state
                .sessions
                .get_mut(alias)
                .ok_or(Refusal::SessionNotFound)?;
            if session.is_live() {
                session.phase = Phase::Stopping;
            }
            Ok(())
        })?;
        let limits = &self.config.limits;
        let patience = Duration::from_millis(limits.stop_grace_ms + limits.signal_grace_ms + 5000);
        if !self.leaves_phase(alias, Phase::Stopping, patience).await {
            return Err(Refusal::StopTimeout);
        }
        Ok(self.state.read().sessions[alias].view())
    }

    /// The id of the job that is being aborted, if there is one.
    pub fn abort(&self, alias: &str) -> Result<Option<String>, Refusal> {
        self.state.change(|state| {
            let session = state.live(alias)?;
            let Some(request_id) = session.active.clone() else {
                return Ok(None);
            };
            session.wants_abort = true;
            Ok(state.jobs.get(&request_id).map(|job| job.id.clone()))
        })
    }

    /// Submitting the same thing twice gives the same job.
    pub fn submit(
        &self,
        request_id: &str,
        alias: &str,
        prompt: Prompt,
        chat: Option<&str>,
    ) -> Result<Job, Refusal> {
        prompt.check(&self.config.limits)?;
        let mut job = Job::queued(request_id, alias, &prompt, chat);
        self.state.change(|state| {
            match state.jobs.get(request_id) {
                Some(known) if known.fingerprint == job.fingerprint => return Ok(known.clone()),
                Some(_) => return Err(Refusal::RequestConflict),
                None => {}
            }
            let session = state.live(alias)?;
            let profile = self.config.profiles.get(&session.binding.profile);
            if !prompt.images.is_empty() && !profile.is_some_and(|it| it.takes_pictures()) {
                return Err(Refusal::VisionRequired);
            }
            if session.queue.len() >= self.config.limits.max_jobs_per_alias {
                return Err(Refusal::QueueFull);
            }
            session.queue.push_back(Queued {
                request_id: request_id.into(),
                prompt,
            });
            state.jobs_submitted += 1;
            job.id = format!("j{}", state.jobs_submitted);
            state.jobs.insert(request_id.into(), job.clone());
            Ok(job)
        })
    }

    /// A long poll: returns when the job is over, or after `resultPollMs` as it stands.
    pub async fn result(&self, request_id: &str) -> Result<Job, Refusal> {
        let limit = Duration::from_millis(self.config.limits.result_poll_ms);
        self.state
            .wait(limit, |state| {
                state.jobs.get(request_id).is_none_or(Job::is_over)
            })
            .await;
        self.state
            .read()
            .jobs
            .get(request_id)
            .cloned()
            .ok_or(Refusal::JobNotFound)
    }

    pub fn cancel(&self, request_id: &str) -> Result<Job, Refusal> {
        self.state.change(|state| {
            state.conclude(request_id, Outcome::Cancelled { code: None });
            state
                .jobs
                .get(request_id)
                .cloned()
                .ok_or(Refusal::JobNotFound)
        })
    }

    /// For ever: cancels jobs that have queued too long, and forgets old results.
    pub async fn expire_jobs(&self) {
        let lifetime_ms = self.config.limits.job_ttl_ms;
        loop {
            tokio::time::sleep(Duration::from_millis((lifetime_ms / 4).clamp(20, 5000))).await;
            self.state.change(|state| expire(state, lifetime_ms));
        }
    }

    /// Ends every session, and tells the chats: now if they can be reached, or after the restart.
    pub async fn shut_down(&self) -> io::Result<()> {
        let aliases = self.state.change(|state| {
            state.is_shutting_down = true;
            let aliases: Vec<String> = state.sessions.keys().cloned().collect();
            let outcome = Outcome::Cancelled {
                code: Some("session-ended"),
            };
            for alias in &aliases {
                state.conclude_all(alias, &outcome);
            }
            aliases
        });
        let stopping = join_all(aliases.iter().map(|alias| self.stop(alias, true)));
        tokio::join!(
            stopping,
            self.state
                .wait(LAST_DELIVERY_WAIT, |state| state.outbox.is_empty())
        );

        let state = self.state.read();
        let mut saved = saved_sessions(&state);
        for chat in state.outbox.waiting_chats() {
            let text = Reply::RepliesLost.to_text(state.language_of(chat));
            saved.notices.push(Notice {
                chat: chat.clone(),
                text,
            });
        }
        self.save(&saved)
    }
}

fn saved_sessions(state: &State) -> Saved {
    let sessions = state
        .sessions
        .values()
        .map(|session| session.binding.clone())
        .collect();
    Saved {
        sessions,
        notices: Vec::new(),
    }
}

fn expire(state: &mut State, lifetime_ms: u64) {
    let is_old = |job: &Job| job.idle_ms() >= lifetime_ms;
    state.jobs.retain(|_, job| !(job.is_over() && is_old(job)));
    let stale: Vec<String> = state
        .jobs
        .values()
        .filter(|job| job.status == Status::Queued && is_old(job))
        .map(|job| job.request_id.clone())
        .collect();
    for request_id in stale {
        let code = Some("job-expired");
        state.conclude(&request_id, Outcome::Cancelled { code });
    }
}
