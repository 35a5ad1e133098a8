//! The operations behind both the API and the chat commands.

use std::{path::PathBuf, sync::Arc, time::Duration};

use serde_json::{Value, json};
use tokio::{sync::watch, time::timeout};

use super::{
    child,
    config::{Config, find, is_name},
    job::{Job, Outcome, Prompt, Status, now_ms},
    refusal::Refusal,
    state::{Binding, Phase, Session, State},
};
use crate::{
    config::{Caller, ConfigFile},
    hosts,
    platform::{self, Durability},
    secret::new_token,
    text, tools,
};

/// KiPSel's plugin gives up on a request after 35 s.
const START_WAIT: Duration = Duration::from_secs(30);

pub struct Controller {
    pub config: Config,
    pub caller: Caller,
    pub shim: PathBuf,
    /// Every change wakes whoever waits on it: long polls, and the tasks that drive Pi.
    pub state: watch::Sender<State>,
}

impl Controller {
    pub fn new(config: Config, caller: Caller) -> anyhow::Result<Arc<Self>> {
        let shim_folder = caller.home.state("remote-shim");
        hosts::install_pi_shim(&shim_folder, tools::definitions())?;
        let mut state = State::default();
        if let Some(path) = &config.state_path {
            let stored = ConfigFile::read_at(path.clone())?
                .values
                .remove("sessions")
                .unwrap_or_default();
            let bindings: Vec<Binding> = serde_json::from_value(stored).unwrap_or_default();
            state.sessions.extend(
                bindings
                    .into_iter()
                    .map(|it| (it.alias.clone(), Session::new(it, Phase::Stopped))),
            );
        }
        Ok(Arc::new(Self {
            config,
            caller,
            shim: shim_folder.join("index.ts"),
            state: watch::Sender::new(state),
        }))
    }

    pub fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut outcome = None;
        self.state
            .send_modify(|state| outcome = Some(change(state)));
        outcome.expect("send_modify runs its closure")
    }

    /// Returns whether the condition came true in time.
    pub async fn wait(&self, limit: Duration, condition: impl FnMut(&State) -> bool) -> bool {
        timeout(limit, self.state.subscribe().wait_for(condition))
            .await
            .is_ok()
    }

    /// Returns once Pi answers, so that a wrong model or a missing `pi` is reported to whoever asked.
    pub async fn start(
        self: &Arc<Self>,
        alias: &str,
        project: Option<&str>,
        profile: Option<&str>,
    ) -> Result<Value, Refusal> {
        let Config {
            projects,
            profiles,
            default_project,
            default_profile,
            limits,
            ..
        } = &self.config;
        let (project, profile) = (
            project.unwrap_or(default_project),
            profile.unwrap_or(default_profile),
        );
        is_name(alias).then_some(()).ok_or(Refusal::InvalidAlias)?;
        let folder = find(projects, project).ok_or(Refusal::InvalidProject)?;
        let model = find(profiles, profile)
            .ok_or(Refusal::InvalidProfile)?
            .model
            .as_deref();
        self.change(|state| {
            let known = state.sessions.get(alias);
            let is_bound_elsewhere = known
                .is_some_and(|it| it.binding.project != project || it.binding.profile != profile);
            match known.map(|session| session.phase) {
                _ if is_bound_elsewhere || state.is_shutting_down => {
                    return Err(Refusal::SessionConflict);
                }
                Some(Phase::Stopping) => return Err(Refusal::SessionConflict),
                Some(Phase::Starting | Phase::Running) => return Ok(()),
                Some(Phase::Stopped) | None => {}
            }
            if state
                .sessions
                .values()
                .filter(|session| session.phase != Phase::Stopped)
                .count()
                >= limits.max_sessions
            {
                return Err(Refusal::SessionLimit);
            }
            let (session_id, started_at) = (new_token()[..32].to_owned(), text::now());
            let binding = Binding {
                alias: alias.into(),
                session_id,
                project: project.into(),
                profile: profile.into(),
                started_at,
            };
            self.save_bindings(state, &binding)?;
            let pid = child::spawn(self, &binding, folder, model).map_err(|error| {
                Refusal::StartFailed(format!(
                    "{}: {error}. Set terminal.piExecutable.",
                    self.config.pi_executable.display()
                ))
            })?;
            state.sessions.insert(
                alias.into(),
                Session {
                    pid,
                    ..Session::new(binding, Phase::Starting)
                },
            );
            Ok(())
        })?;
        self.wait(START_WAIT, |state| {
            state.sessions[alias].phase != Phase::Starting
        })
        .await;
        let session = &self.state.borrow().sessions[alias];
        if session.is_live() {
            Ok(session.to_json())
        } else {
            Err(Refusal::StartFailed(session.last_words.clone()))
        }
    }

    fn save_bindings(&self, state: &State, new: &Binding) -> Result<(), Refusal> {
        let Some(path) = &self.config.state_path else {
            return Ok(());
        };
        let others = state
            .sessions
            .values()
            .map(|session| &session.binding)
            .filter(|binding| binding.alias != new.alias);
        let stored = json!({"sessions": others.chain([new]).collect::<Vec<_>>()});
        platform::write_atomically(path, stored.to_string().as_bytes(), Durability::Synced)
            .map_err(|_| Refusal::StateWriteError)
    }

    /// Returns once Pi has exited.
    pub async fn stop(&self, alias: &str, force: bool) -> Result<Value, Refusal> {
        self.change(|state| {
            if !force && !state.pending(alias).is_empty() {
                return Err(Refusal::SessionBusy);
            }
            state.conclude_all(alias, || Outcome::Cancelled { code: None });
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
        let has_exited = self
            .wait(patience, |state| {
                state.sessions[alias].phase != Phase::Stopping
            })
            .await;
        has_exited
            .then(|| self.state.borrow().sessions[alias].to_json())
            .ok_or(Refusal::StopTimeout)
    }

    /// The id of the job that is being aborted, if there is one.
    pub fn abort(&self, alias: &str) -> Result<Option<String>, Refusal> {
        self.change(|state| {
            let session = state.live(alias)?;
            session.wants_abort = session.active.is_some();
            Ok(session
                .active
                .clone()
                .and_then(|id| Some(state.jobs.get(&id)?.id.clone())))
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
        let fingerprint = prompt.fingerprint(alias);
        self.change(|state| {
            if let Some(job) = state.jobs.get(request_id) {
                return (job.fingerprint == fingerprint)
                    .then(|| job.clone())
                    .ok_or(Refusal::RequestConflict);
            }
            let session = state.live(alias)?;
            let takes_pictures = find(&self.config.profiles, &session.binding.profile)
                .is_some_and(|it| it.takes_pictures());
            if !prompt.images.is_empty() && !takes_pictures {
                return Err(Refusal::VisionRequired);
            }
            if session.queue.len() >= self.config.limits.max_jobs_per_alias {
                return Err(Refusal::QueueFull);
            }
            let preview = text::one_line(text::prefix(&prompt.text, 200), 40);
            session.queue.push_back((request_id.into(), prompt));
            state.jobs_submitted += 1;
            let job = Job {
                id: format!("j{}", state.jobs_submitted),
                request_id: request_id.into(),
                alias: alias.into(),
                status: Status::Queued,
                created_at: now_ms(),
                updated_at: now_ms(),
                result_text: None,
                interrupted: false,
                error_code: None,
                error_message: None,
                fingerprint,
                chat: chat.map(String::from),
                preview,
            };
            state.jobs.insert(request_id.into(), job.clone());
            Ok(job)
        })
    }

    /// A long poll: returns when the job is over, or after `resultPollMs` as it stands.
    pub async fn result(&self, request_id: &str) -> Result<Job, Refusal> {
        let limit = Duration::from_millis(self.config.limits.result_poll_ms);
        self.wait(limit, |state| {
            state.jobs.get(request_id).is_none_or(Job::is_over)
        })
        .await;
        self.state
            .borrow()
            .jobs
            .get(request_id)
            .cloned()
            .ok_or(Refusal::JobNotFound)
    }

    pub fn cancel(&self, request_id: &str) -> Result<Job, Refusal> {
        self.change(|state| {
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
            let is_old = |job: &Job| now_ms().abs_diff(job.updated_at) >= lifetime_ms;
            self.change(|state| {
                state.jobs.retain(|_, job| !(job.is_over() && is_old(job)));
                let stale = state
                    .jobs
                    .values()
                    .filter(|job| job.status == Status::Queued && is_old(job));
                let stale: Vec<String> = stale.map(|job| job.request_id.clone()).collect();
                stale.iter().for_each(|id| {
                    state.conclude(
                        id,
                        Outcome::Cancelled {
                            code: Some("job-expired"),
                        },
                    )
                });
            });
        }
    }

    pub async fn shut_down(&self) {
        let aliases: Vec<String> = self.change(|state| {
            state.is_shutting_down = true;
            let aliases: Vec<String> = state.sessions.keys().cloned().collect();
            aliases.iter().for_each(|alias| {
                state.conclude_all(alias, || Outcome::Cancelled {
                    code: Some("session-ended"),
                })
            });
            aliases
        });
        futures_util::future::join_all(aliases.iter().map(|alias| self.stop(alias, true))).await;
    }
}
