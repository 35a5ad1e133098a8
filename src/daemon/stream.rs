//! Runs one of Pi's requests, and streams its progress, its questions and its reply.

use std::{convert::Infallible, sync::Arc, time::Duration};

use axum::{
    body::Body,
    http::header::CONTENT_TYPE,
    response::{IntoResponse, Response},
};
use futures_util::stream;
use tokio::{
    sync::mpsc::{self, UnboundedReceiver},
    time::timeout,
};
use tokio_util::task::AbortOnDropHandle;

use super::state::Daemon;
use crate::{
    error::{Failure, Result},
    events::Throttle,
    pi::{
        Call,
        link::{Event, Link, forward_events},
        protocol::{Envelope, Line, Reply},
    },
    secret::new_token,
};

/// The shim gives up on a daemon that is silent for several of these.
const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(1);

/// Hanging up cancels the work.
pub(super) fn respond<F>(
    daemon: Arc<Daemon>,
    envelope: Envelope,
    handle: impl FnOnce(Call) -> F + Send + 'static,
) -> Response
where
    F: Future<Output = Result<Reply>> + Send,
{
    let listens = envelope.session.listens;
    let (link, mut events) = Link::connect(listens.then(|| envelope.session.id.clone()));
    let call = Call::begin(
        envelope,
        link,
        daemon.home.clone(),
        daemon.engine.clone(),
        daemon.sessions.clone(),
    );
    let (sender, lines) = mpsc::unbounded_channel();
    let task = daemon.requests.clone().spawn(async move {
        let mut throttle = Throttle::default();
        let work = async { handle(call.await).await };
        forward_events(work, &mut events, |event| {
            if let Some(line) = line_for(event, &mut throttle, &daemon) {
                let _ = sender.send(line);
            }
        })
        .await
    });

    let outgoing = Outgoing {
        lines,
        task: Some(AbortOnDropHandle::new(task)),
        listens,
    };
    let body = stream::unfold(outgoing, async |mut outgoing| {
        let mut json = serde_json::to_vec(&outgoing.next().await?).ok()?;
        json.push(b'\n');
        Some((Ok::<_, Infallible>(json), outgoing))
    });
    let headers = [(CONTENT_TYPE, "application/x-ndjson")];
    (headers, Body::from_stream(body)).into_response()
}

fn line_for(event: Event, throttle: &mut Throttle, daemon: &Daemon) -> Option<Line> {
    match event {
        Event::Progress(progress) => Some(Line::Progress {
            progress: throttle.line_for(progress)?,
        }),
        Event::Ask(ask, waiter) => {
            let id = new_token();
            daemon.asked.lock().insert(id.clone(), waiter);
            Some(Line::Ask { id, ask })
        }
    }
}

struct Outgoing {
    /// Closes when the task ends, however it does.
    lines: UnboundedReceiver<Line>,
    /// `None` once its reply has gone out.
    task: Option<AbortOnDropHandle<Result<Reply>>>,
    listens: bool,
}

impl Outgoing {
    async fn next(&mut self) -> Option<Line> {
        let line = if self.listens {
            let heartbeat = Some(Line::Heartbeat { heartbeat: true });
            timeout(HEARTBEAT_INTERVAL, self.lines.recv())
                .await
                .unwrap_or(heartbeat)
        } else {
            self.lines.recv().await
        };
        if line.is_some() {
            return line;
        }
        let outcome = self
            .task
            .take()?
            .await
            .unwrap_or_else(|error| Err(Failure::from(error)));
        let reply = outcome.unwrap_or_else(|failure| Reply::default().with_output(failure.into()));
        Some(Line::Reply(reply.into()))
    }
}
