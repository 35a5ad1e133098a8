//! A daemon's life, from taking the lock to its last request.

use std::{fs, io, net::Ipv4Addr, time::Duration};

use axum::serve::ListenerExt;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use super::{
    record::{Lock, Record},
    routes,
    state::Daemon,
};
use crate::{config::Home, platform, secret};

pub const IDLE_LIMIT: Duration = Duration::from_secs(600);
const HOUSEKEEPING_INTERVAL: Duration = Duration::from_millis(500);

/// Serves until stopped or idle. Returns at once if another daemon has this folder.
pub async fn serve(home: Home, port: u16, idle_limit: Duration) -> io::Result<()> {
    let Some(lock) = Lock::take(&home).await? else {
        tracing::info!("another daemon is running");
        return Ok(());
    };
    let stop_signal = platform::stop_signal()?;
    // Listening before the record exists, so that whoever reads it can connect.
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
    let record = Record::new(
        format!("http://{}", listener.local_addr()?),
        secret::new_token(),
    );
    record.write(&home)?;
    tracing::info!(
        url = record.url,
        pid = record.pid,
        version = record.version,
        "listening"
    );

    let daemon = Daemon::new(home, record, listener.local_addr()?.port());
    let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
    let closing = CancellationToken::new();
    let server = axum::serve(listener, routes::router(daemon.clone()));
    let server = server.with_graceful_shutdown(closing.clone().cancelled_owned());
    let server = tokio::spawn(server.into_future());
    tokio::select! {
        () = keep_house(&daemon, &lock, idle_limit) => {}
        () = daemon.retiring.cancelled() => {}
        () = stop_signal => daemon.sessions.cancel_all(),
    }

    // The record goes before the lock, or it could be the successor's that is removed.
    daemon.retiring.cancel();
    if lock.is_in_place() {
        let _ = fs::remove_file(Record::file(&daemon.home));
    }
    drop(lock);
    // Still listening meanwhile: a request under way may need its shim's answers.
    daemon.requests.close();
    daemon.requests.wait().await;
    closing.cancel();
    let _ = tokio::time::timeout(Duration::from_secs(1), server).await;
    tracing::info!("stopped");
    Ok(())
}

/// Tidies up whether or not there is work, and returns when there is no more reason to run.
async fn keep_house(daemon: &Daemon, lock: &Lock, idle_limit: Duration) {
    loop {
        tokio::time::sleep(HOUSEKEEPING_INTERVAL).await;
        if !lock.is_in_place() {
            return;
        }
        if Record::read(&daemon.home).is_none() && daemon.record.write(&daemon.home).is_err() {
            return;
        }
        daemon.sessions.prune();
        daemon.asked.lock().retain(|_, waiter| !waiter.is_closed());
        if !daemon.requests.is_empty() || daemon.engine.calls_in_flight() > 0 {
            daemon.touch();
            continue;
        }

        let idle = daemon.last_active.lock().elapsed();
        daemon.engine.tidy_after(idle);
        if idle >= idle_limit && !daemon.sessions.hold_a_library() {
            return;
        }
    }
}
