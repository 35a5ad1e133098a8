//! Finding, starting and stopping the daemon from another process.

use std::{
    fs, io,
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, anyhow, bail};
use reqwest::{Method, Response};
use tokio::time::sleep;

use super::{
    record::{Lock, Record},
    status::{Health, Status},
};
use crate::{config::Home, net::loopback_client, platform, secret::new_token, text::one_line};

const PATIENCE: Duration = Duration::from_secs(3);
/// On a busy machine a new process can be slow to reach its lock.
const PATIENCE_WITH_START: Duration = Duration::from_secs(8);
const POLL_INTERVAL: Duration = Duration::from_millis(1);
/// More than one, since a child may lose the race to a daemon that then leaves.
const MAX_SPAWNS: usize = 3;
const MAX_LOG_BYTES: u64 = 1 << 20;

/// A daemon that has proved that it holds the token in `daemon.json`.
pub struct Running {
    pub record: Record,
    client: reqwest::Client,
}

impl Running {
    /// `None` if none runs, and an error if one does but cannot be reached.
    pub async fn find(home: &Home) -> Result<Option<Self>> {
        let began = Instant::now();
        // Without the lock held there is no daemon, whatever answers at the recorded port.
        while Lock::is_held(home) {
            if let Some(running) = Self::greet(home).await {
                return Ok(Some(running));
            }
            if began.elapsed() >= PATIENCE {
                return Err(stuck(home, "does not answer; it may be suspended"));
            }
            // It may be starting or stopping, or about to write its record again.
            sleep(POLL_INTERVAL).await;
        }
        Ok(None)
    }

    /// `None` also if another process has the recorded port. That process learns nothing.
    async fn greet(home: &Home) -> Option<Self> {
        let record = Record::read(home)?;
        let client = loopback_client(&record.url)?;
        let challenge = new_token();
        let request = client.get(format!("{}/healthz?challenge={challenge}", record.url));
        let response = request.timeout(PATIENCE).send().await.ok()?;
        let health: Health = response.json().await.ok()?;
        (health.proof? == record.proof(&challenge)).then_some(Self { record, client })
    }

    pub async fn status(&self) -> Result<Status> {
        Ok(self.send(Method::GET, "/v1/status").await?.json().await?)
    }

    /// With `drain`, it finishes the work that it has. Returns once a successor could start.
    pub async fn stop(&self, home: &Home, drain: bool) -> Result<()> {
        // The daemon may be gone before its reply is; what counts is that it gives up its lock.
        let _ = self
            .send(Method::POST, &format!("/v1/stop?drain={drain}"))
            .await;
        let asked = Instant::now();
        while Lock::is_held(home) && Lock::holder(home) == Some(self.record.pid) {
            if asked.elapsed() > PATIENCE {
                return Err(stuck(home, "does not stop"));
            }
            sleep(POLL_INTERVAL).await;
        }
        Ok(())
    }

    async fn send(&self, method: Method, route: &str) -> Result<Response> {
        let request = self
            .client
            .request(method, format!("{}{route}", self.record.url));
        let response = request
            .bearer_auth(&self.record.token)
            .timeout(PATIENCE)
            .send()
            .await?;
        Ok(response.error_for_status()?)
    }
}

fn stuck(home: &Home, problem: &str) -> anyhow::Error {
    match Lock::holder(home) {
        Some(pid) => anyhow!("The daemon (pid {pid}) is running but {problem}. End that process."),
        None => anyhow!("The daemon is running but {problem}. End the process `pi-vision serve`."),
    }
}

/// The running daemon or else a new one. An older one is asked to make way; a newer one stays.
pub async fn start(home: &Home) -> Result<Running> {
    for spawns in 0..=MAX_SPAWNS {
        match Running::find(home).await? {
            Some(old) if old.record.is_older_than_this_binary() => old.stop(home, true).await?,
            Some(running) => return Ok(running),
            None => {}
        }
        if spawns < MAX_SPAWNS {
            let folder = home.state_dir();
            let stale_pid = Record::read(home).map(|record| record.pid);
            let child = spawn(home)
                .with_context(|| format!("Cannot start the daemon in {}", folder.display()))?;
            until_recorded(home, child, stale_pid).await?;
        }
    }
    bail!("The daemon does not stay: {}", last_logged(home))
}

/// Returns once the child, or a rival of it, is up.
async fn until_recorded(home: &Home, mut child: Child, stale_pid: Option<u32>) -> Result<()> {
    let began = Instant::now();
    while began.elapsed() < PATIENCE_WITH_START {
        let is_recorded = Record::read(home).is_some_and(|record| Some(record.pid) != stale_pid);
        match child.try_wait()? {
            Some(status) if !status.success() => {
                bail!("The daemon did not start: {}", last_logged(home))
            }
            Some(_) => return Ok(()),
            None if is_recorded => return Ok(()),
            None => sleep(POLL_INTERVAL).await,
        }
    }
    bail!(
        "The daemon (pid {}) is slow to start. Try again.",
        child.id()
    )
}

fn spawn(home: &Home) -> io::Result<Child> {
    platform::create_private_dir(&home.state_dir())?;
    let log_file = home.state("daemon.log");
    if fs::metadata(&log_file).is_ok_and(|log| log.len() > MAX_LOG_BYTES) {
        fs::remove_file(&log_file)?;
    }
    let mut command = Command::new(platform::lasting_program(&home.state_dir())?);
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
    let line = log.lines().last();
    one_line(line.unwrap_or("nothing was logged; is the disk full?"), 300)
}
