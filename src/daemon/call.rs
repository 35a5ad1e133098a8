//! What every hook, command and tool request has in common: its caller's settings, session and gate, and a streamed reply.

use std::{convert::Infallible, sync::Arc};

use axum::{
    body::Body,
    http::header::CONTENT_TYPE,
    response::{IntoResponse, Response},
};
use tokio::sync::mpsc;
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use super::{
    Daemon,
    protocol::{GateState, Line, Reply, Request, SessionFacts},
    sessions::PiSession,
};
use crate::{
    config::{Caller, Config, ConfigFile},
    handoff::gate::{Gate, PiFacts},
    host::{Ask, Event, Host, Ticker, attend},
    secret::new_token,
    vision::Context,
};

pub(super) struct Call {
    pub daemon: Arc<Daemon>,
    pub context: Arc<Context>,
    pub session: Arc<PiSession>,
    pub facts: SessionFacts,
    pub pi: PiFacts,
    pub gate: Gate,
    pub cancel: CancellationToken,
}

/// Runs `handle`, and streams its progress, its questions for Pi and its reply. Hanging up cancels it.
pub(super) fn respond<E, F>(
    daemon: Arc<Daemon>,
    request: Request<E>,
    handle: impl FnOnce(Call, E) -> F + Send + 'static,
) -> Response
where
    E: Send + 'static,
    F: Future<Output = Reply> + Send,
{
    let Request {
        cwd,
        env,
        session: facts,
        pi,
        event,
    } = request;
    let listens = facts.listens;
    let (host, mut events) = Host::connect(listens.then(|| facts.id.clone()));
    let session = daemon.sessions.get(&facts);
    // Taken before any waiting, so that a cancellation that comes a moment later reaches this request.
    let cancel = session.handoff.cancellation().child_token();
    if facts.aborted {
        cancel.cancel();
    }
    let shared = daemon.clone();
    let work = async move {
        let caller = Caller {
            home: shared.home.clone(),
            cwd,
            env,
        };
        let (config, caller) = settings_of(caller, &host).await;
        let gate = Gate::of(&pi, &config, &caller);
        let context = Context::new(shared.engine.clone(), config, caller, host);
        session.handoff.restore(&context).await;
        handle(
            Call {
                daemon: shared,
                context,
                session,
                facts,
                pi,
                gate,
                cancel,
            },
            event,
        )
        .await
    };

    let (lines, unsent) = mpsc::unbounded_channel();
    let task = daemon.requests.clone().spawn(async move {
        let mut ticker = Ticker::default();
        let to_client = |event| {
            let line = match event {
                Event::Progress(progress) => ticker
                    .tick(&progress)
                    .filter(|_| listens)
                    .map(|progress| Line::Progress { progress }),
                Event::Ask(ask, waiter) => {
                    let id = new_token();
                    daemon.asked.lock().unwrap().insert(id.clone(), waiter);
                    Some(Line::Ask { id, ask })
                }
            };
            if let Some(line) = line {
                let _ = lines.send(line);
            }
        };
        let reply = attend(work, &mut events, to_client).await;
        let _ = lines.send(Line::Reply(reply.into()));
    });
    let body = futures_util::stream::unfold(
        (unsent, AbortOnDropHandle::new(task)),
        |(mut unsent, task)| async {
            let mut json = serde_json::to_vec(&unsent.recv().await?).ok()?;
            json.push(b'\n');
            Some((Ok::<_, Infallible>(json), (unsent, task)))
        },
    );
    (
        [(CONTENT_TYPE, "application/x-ndjson")],
        Body::from_stream(body),
    )
        .into_response()
}

/// Read for each request, so that an edit takes effect at once.
async fn settings_of(mut caller: Caller, host: &Host) -> (Config, Caller) {
    let file = ConfigFile::read(&caller.home);
    let referred = file.iter().flat_map(ConfigFile::variables);
    let names: Vec<String> = referred
        .filter(|name| !caller.env.contains_key(*name))
        .map(String::from)
        .collect();
    if !names.is_empty() {
        caller.env.extend(
            host.ask::<std::collections::BTreeMap<_, _>>(Ask::Env { names })
                .await
                .unwrap_or_default(),
        );
    }
    let config = file.and_then(|file| Config::from_file(&file, &caller));
    (
        config.unwrap_or_else(|failure| Config::broken(failure, &caller.home)),
        caller,
    )
}

impl Call {
    /// A reply that says only how the gate stands.
    pub fn reply(&self) -> Reply {
        let gate = GateState {
            open: self.gate.is_open(),
            blind: !matches!(self.gate, Gate::ModelSees),
        };
        let warnings = matches!(self.gate, Gate::SettingsUnreadable(_))
            .then(|| format!("Images are {}", self.gate.explain()));
        Reply {
            gate,
            warnings: warnings.into_iter().collect(),
            ..Reply::default()
        }
    }

    /// A reply that also hands over what Pi should store and count.
    pub fn reply_with_news(&self) -> Reply {
        let (entries, usage) = self.session.handoff.take_news();
        Reply {
            entries,
            usage: super::protocol::PiUsage::of(usage, &self.context.config.models[0].label),
            ..self.reply()
        }
    }
}
