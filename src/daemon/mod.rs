//! The background process that Pi's shim talks to.

mod call;
pub mod client;
mod commands;
mod hooks;
mod protocol;
mod routes;
mod sessions;

use std::{
    collections::HashMap,
    fs::{self, TryLockError},
    io,
    net::Ipv4Addr,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use axum::serve::ListenerExt;
use serde_json::Value;
use tokio::{net::TcpListener, sync::oneshot};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use self::protocol::Record;
use crate::{
    config::Home,
    platform::{self, Durability},
    secret,
    vision::Engine,
};

pub const IDLE_LIMIT: Duration = Duration::from_secs(600);
const HOUSEKEEPING_INTERVAL: Duration = Duration::from_millis(500);
const OCR_KEPT_LOADED: Duration = Duration::from_secs(30);

struct Daemon {
    home: Home,
    record: Record,
    engine: Arc<Engine>,
    sessions: sessions::Sessions,
    /// Questions put to a shim, by the id that its answer will carry.
    asked: Mutex<HashMap<String, oneshot::Sender<Value>>>,
    requests: TaskTracker,
    last_active: Mutex<Instant>,
    /// Once cancelled, new clients go elsewhere and the process ends with its last request.
    retiring: CancellationToken,
}

/// Serves until stopped or idle. Returns at once if another daemon has this folder.
pub async fn serve(home: Home, port: u16, idle_limit: Duration) -> io::Result<()> {
    platform::create_private_dir(&home.state_dir())?;
    let lock = platform::open_private(&protocol::lock_file(&home))?;
    match lock.try_lock() {
        Err(TryLockError::WouldBlock) => {
            tracing::info!("another daemon is running");
            return Ok(());
        }
        other => other?,
    }
    let stop_signal = platform::stop_signal()?;
    // Listening before the record exists, so that whoever reads it can connect.
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
    let record = Record::new(
        format!("http://{}", listener.local_addr()?),
        secret::new_token(),
    );
    platform::write_atomically(
        &Record::file(&home),
        &serde_json::to_vec(&record)?,
        Durability::Disposable,
    )?;
    tracing::info!(
        url = record.url,
        pid = record.pid,
        version = record.version,
        "listening"
    );

    let daemon = Arc::new(Daemon {
        engine: Engine::new(&home),
        home,
        record,
        sessions: Default::default(),
        asked: Default::default(),
        requests: TaskTracker::new(),
        last_active: Mutex::new(Instant::now()),
        retiring: CancellationToken::new(),
    });
    let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
    let closing = CancellationToken::new();
    let server = axum::serve(listener, routes::router(daemon.clone()))
        .with_graceful_shutdown(closing.clone().cancelled_owned());
    let server = tokio::spawn(server.into_future());
    tokio::select! {
        () = daemon.keep_house(idle_limit) => {}
        () = daemon.retiring.cancelled() => {}
        () = stop_signal => daemon.sessions.cancel_all(),
    }

    // The record goes before the lock, or it could be the successor's that is removed.
    daemon.retiring.cancel();
    let _ = fs::remove_file(Record::file(&daemon.home));
    drop(lock);
    // Still listening meanwhile: a request under way may need its shim's answers.
    daemon.requests.close();
    daemon.requests.wait().await;
    closing.cancel();
    let _ = tokio::time::timeout(Duration::from_secs(1), server).await;
    tracing::info!("stopped");
    Ok(())
}

impl Daemon {
    fn touch(&self) {
        *self.last_active.lock().unwrap() = Instant::now();
    }

    /// Gives memory back after work, and returns when there is no more reason to run.
    async fn keep_house(&self, idle_limit: Duration) {
        loop {
            tokio::time::sleep(HOUSEKEEPING_INTERVAL).await;
            if !self.requests.is_empty() || self.engine.calls_in_flight() > 0 {
                self.touch();
                continue;
            }
            let idle = self.last_active.lock().unwrap().elapsed();
            self.sessions.prune();
            self.asked
                .lock()
                .unwrap()
                .retain(|_, waiter| !waiter.is_closed());
            if idle > OCR_KEPT_LOADED {
                self.engine.rest();
            }
            if idle < OCR_KEPT_LOADED + HOUSEKEEPING_INTERVAL * 4 {
                platform::release_memory();
            }
            let is_unreachable = !Record::file(&self.home).exists();
            if is_unreachable || (idle >= idle_limit && !self.sessions.hold_a_library()) {
                return;
            }
        }
    }
}
