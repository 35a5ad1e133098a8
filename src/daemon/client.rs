//! Finding, starting and stopping the daemon from another process.

use std::{
    fs,
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail};
use serde_json::Value;

pub use super::protocol::Record;
use super::protocol::lock_file;
use crate::{config::Home, platform, secret::new_token, text::one_line, vision::loopback_client};

const PATIENCE: Duration = Duration::from_secs(5);
const MAX_LOG_BYTES: u64 = 1 << 20;

/// A daemon that has proved that it holds the token in `daemon.json`.
pub struct Running {
    pub record: Record,
    client: reqwest::Client,
}

impl Running {
    /// `None` also if some other process has taken over a dead daemon's port. That process learns nothing.
    pub async fn find(home: &Home) -> Option<Self> {
        let record: Record = serde_json::from_slice(&fs::read(Record::file(home)).ok()?).ok()?;
        let (client, challenge) = (loopback_client(&record.url)?, new_token());
        let asking = client
            .get(format!("{}/healthz?challenge={challenge}", record.url))
            .timeout(PATIENCE / 2);
        let health: Value = asking.send().await.ok()?.json().await.ok()?;
        (health["proof"] == record.proof(&challenge)).then_some(Self { record, client })
    }

    pub async fn status(&self) -> Result<Value> {
        self.send(reqwest::Method::GET, "/v1/status").await
    }

    /// With `drain`, it finishes the work that it has. Returns once a successor could start.
    pub async fn stop(&self, home: &Home, drain: bool) -> Result<()> {
        // The daemon may be gone before its reply is; what counts is that it gives up its record.
        let _ = self
            .send(reqwest::Method::POST, &format!("/v1/stop?drain={drain}"))
            .await;
        let asked = Instant::now();
        while fs::read_to_string(Record::file(home))
            .is_ok_and(|record| record.contains(&self.record.token))
        {
            if asked.elapsed() > PATIENCE {
                bail!(
                    "The daemon (pid {}) does not stop. End that process.",
                    self.record.pid
                );
            }
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
        Ok(())
    }

    async fn send(&self, method: reqwest::Method, route: &str) -> Result<Value> {
        let request = self
            .client
            .request(method, format!("{}{route}", self.record.url))
            .bearer_auth(&self.record.token);
        Ok(request
            .timeout(PATIENCE)
            .send()
            .await?
            .error_for_status()?
            .json()
            .await?)
    }
}

/// The running daemon or else a new one. An older one is asked to make way; a newer one is left alone.
pub async fn start(home: &Home) -> Result<Running> {
    let ours = Record::new(String::new(), String::new());
    let began = Instant::now();
    let mut child: Option<Child> = None;
    while began.elapsed() < PATIENCE {
        // Without the lock held there is no daemon, whatever answers at the recorded port.
        if is_locked(home) {
            match Running::find(home).await {
                Some(old) if old.record.is_older_than(&ours) => old.stop(home, true).await?,
                Some(running) => return Ok(running),
                None => {}
            }
        } else {
            match child.as_mut().map(Child::try_wait).transpose()? {
                Some(None) => {}
                Some(Some(status)) if !status.success() => {
                    bail!("The daemon did not start: {}", last_logged(home))
                }
                // Not tried yet, or it lost the race to one that has since left.
                _ => {
                    child = Some(spawn(home).with_context(|| {
                        format!("Cannot start the daemon in {}", home.state_dir().display())
                    })?)
                }
            }
        }
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
    bail!(
        "The daemon does not answer. End the process named in {}.",
        Record::file(home).display()
    )
}

/// Looks only once there is a record, since the look itself could make a starting daemon lose the lock.
fn is_locked(home: &Home) -> bool {
    Record::file(home).exists()
        && fs::File::open(lock_file(home)).is_ok_and(|lock| lock.try_lock_shared().is_err())
}

fn spawn(home: &Home) -> std::io::Result<Child> {
    platform::create_private_dir(&home.state_dir())?;
    let log_file = home.state("daemon.log");
    if fs::metadata(&log_file).is_ok_and(|log| log.len() > MAX_LOG_BYTES) {
        fs::remove_file(&log_file)?;
    }
    let mut command = Command::new(std::env::current_exe()?);
    // It serves every caller, so it must hold nothing of this one's: no keys, no folder, no pipes.
    command
        .arg("serve")
        .env_clear()
        .env("PI_CODING_AGENT_DIR", &home.0);
    command.envs(std::env::var_os("SystemRoot").map(|windows| ("SystemRoot", windows)));
    command.current_dir(home.0.ancestors().last().unwrap_or(&home.0));
    command
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(platform::open_private(&log_file)?);
    platform::detach(&mut command);
    command.spawn()
}

fn last_logged(home: &Home) -> String {
    let log = fs::read_to_string(home.state("daemon.log")).unwrap_or_default();
    one_line(
        log.lines()
            .last()
            .unwrap_or("nothing was logged; is the disk full?"),
        300,
    )
}
