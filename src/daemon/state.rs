//! What a running daemon holds.

use std::{collections::HashMap, sync::Arc, time::Instant};

use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::oneshot;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{record::Record, status::Status};
use crate::{agents::Reports, config::Home, pi::Sessions, reading::Engine, vision::Usage};

pub(super) struct Daemon {
    pub home: Home,
    pub record: Record,
    pub port: u16,
    pub engine: Arc<Engine>,
    pub sessions: Arc<Sessions>,
    pub reports: Reports,
    /// Questions put to a shim, by the id that its answer will carry.
    pub asked: Mutex<HashMap<String, oneshot::Sender<Value>>>,
    pub requests: TaskTracker,
    pub last_active: Mutex<Instant>,
    /// Once cancelled, new clients go elsewhere and the process ends with its last request.
    pub retiring: CancellationToken,
}

impl Daemon {
    pub fn new(home: Home, record: Record, port: u16) -> Arc<Self> {
        Arc::new(Self {
            engine: Engine::new(&home),
            home,
            record,
            port,
            reports: Reports::default(),
            sessions: Arc::default(),
            asked: Mutex::default(),
            requests: TaskTracker::new(),
            last_active: Mutex::new(Instant::now()),
            retiring: CancellationToken::new(),
        })
    }

    pub fn touch(&self) {
        *self.last_active.lock() = Instant::now();
    }

    pub fn status(&self) -> Status {
        let tallies = self.sessions.tallies();
        let mut usage = Usage::default();
        for tally in &tallies {
            usage += tally.usage;
        }
        Status {
            version: self.record.version.clone(),
            pid: self.record.pid,
            url: self.record.url.clone(),
            sessions: tallies.len(),
            requests: self.requests.len(),
            calls_in_flight: self.engine.calls_in_flight(),
            drafts: self.sessions.drafts(),
            tasks: tokio::runtime::Handle::current()
                .metrics()
                .num_alive_tasks(),
            usage,
            cache_hits: tallies.iter().map(|tally| tally.cache_hits).sum(),
        }
    }
}
