//! Fetches missing or damaged weights: once for all who wait, within a deadline, resuming.

use std::{
    fs::{self, File, TryLockError},
    io::Write,
    path::Path,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use reqwest::{StatusCode, header::RANGE};
use tokio::time::{sleep, timeout};
use url::Url;

use super::weights::{BOTH, DETECTOR, RECOGNIZER, Weights, how_to_supply};
use crate::{
    config::OcrSettings,
    error::{Code, Failure, Result, run_blocking},
    events::{Activity, Reporter},
    net::{Network, TransportError},
    platform,
};

/// A connection that is silent for this long is given up, and the download resumed on a new one.
const STALL: Duration = Duration::from_secs(8);
const TRIES_WITHOUT_PROGRESS: u32 = 2;
/// For this long, the pictures that follow a failure get it too, without a wait of their own.
const RETRY_AFTER: Duration = Duration::from_secs(30);

/// Where the weights are, and how to fetch any that are missing.
pub struct Source<'a> {
    pub settings: &'a OcrSettings,
    pub network: &'a Network,
    pub progress: &'a Reporter,
    /// For the whole download. What has arrived by then is kept for the next try.
    pub deadline: Duration,
}

/// The content of the two files.
pub(super) struct ModelFiles {
    pub detector: Vec<u8>,
    pub recognizer: Vec<u8>,
}

#[derive(Default)]
pub(super) struct Downloads {
    last_failure: Mutex<Option<Failed>>,
}

struct Failed {
    mirror: String,
    at: Instant,
    failure: Failure,
}

impl Downloads {
    pub async fn verified_files(&self, source: &Source<'_>) -> Result<ModelFiles> {
        let folder = &source.settings.folder;
        let unusable = match read_both(folder).await {
            Ok(files) => return Ok(files),
            Err(failure) => failure,
        };
        // A folder of the user's own is never written to.
        let Some(mirror) = &source.settings.download_url else {
            return Err(unusable);
        };
        if let Some(failed) = &*self.last_failure.lock()
            && failed.mirror == *mirror
            && failed.at.elapsed() < RETRY_AFTER
        {
            return Err(failed.failure.clone());
        }
        let outcome = timeout(source.deadline, fetch_missing(mirror, source)).await;
        if let Err(failure) = outcome.unwrap_or_else(|_| Err(too_slow(source.deadline))) {
            *self.last_failure.lock() = Some(Failed {
                mirror: mirror.clone(),
                at: Instant::now(),
                failure: failure.clone(),
            });
            return Err(failure);
        }
        read_both(folder).await
    }
}

async fn read_both(folder: &Path) -> Result<ModelFiles> {
    let (detector, recognizer) =
        tokio::try_join!(read(&DETECTOR, folder), read(&RECOGNIZER, folder))?;
    Ok(ModelFiles {
        detector,
        recognizer,
    })
}

async fn read(weights: &'static Weights, folder: &Path) -> Result<Vec<u8>> {
    let folder = folder.to_owned();
    run_blocking(move || weights.read(&folder)).await
}

async fn fetch_missing(mirror: &str, source: &Source<'_>) -> Result<()> {
    let folder = &source.settings.folder;
    let _lock = lock(folder)
        .await
        .map_err(|error| Failure::storage(folder, error))?;
    let missing: Vec<&Weights> = BOTH
        .into_iter()
        .filter(|it| it.read(folder).is_err())
        .collect();
    let total = missing.iter().map(|weights| weights.bytes).sum();
    let mut done = 0;
    for weights in missing {
        let url = format!("{}/{}", mirror.trim_end_matches('/'), weights.path_on_hub());
        let url = Url::parse(&url)
            .map_err(|_| Code::Config.because("ocrModelUrl is not a web address"))?;
        let download = Download {
            weights,
            url,
            source,
            done_before: done,
            total,
        };
        download.run(folder).await?;
        done += weights.bytes;
    }
    Ok(())
}

/// Waits for any other process that is downloading into this folder.
async fn lock(folder: &Path) -> std::io::Result<File> {
    platform::create_private_dir(folder)?;
    let file = platform::open_private(&folder.join("download.lock"))?;
    while matches!(file.try_lock(), Err(TryLockError::WouldBlock)) {
        sleep(Duration::from_millis(50)).await;
    }
    Ok(file)
}

struct Download<'a> {
    weights: &'a Weights,
    url: Url,
    source: &'a Source<'a>,
    /// For progress, in bytes.
    done_before: u64,
    total: u64,
}

impl Download<'_> {
    async fn run(&self, folder: &Path) -> Result<()> {
        let path = folder.join(self.weights.name);
        let partial = path.with_added_extension("part");
        let mut file =
            platform::open_private(&partial).map_err(|it| Failure::storage(&partial, it))?;
        let mut is_resumed = length_of(&file) > 0;
        loop {
            self.fill(&mut file).await?;
            if self
                .weights
                .matches(&fs::read(&partial).unwrap_or_default())
            {
                return fs::rename(&partial, &path).map_err(|error| Failure::storage(&path, error));
            }
            // What an earlier try left may have come from a bad mirror, so this one gets a chance.
            if !std::mem::take(&mut is_resumed) || file.set_len(0).is_err() {
                let _ = fs::remove_file(&partial);
                return Err(not_downloaded(format!(
                    "{} does not have the expected SHA-256",
                    self.weights.name
                )));
            }
        }
    }

    /// Goes on for as long as each connection brings something.
    async fn fill(&self, file: &mut File) -> Result<()> {
        let mut fruitless = 0;
        let mut most = length_of(file);
        while most < self.weights.bytes {
            let Err(interruption) = self.append(file).await else {
                break;
            };
            fruitless = if length_of(file) > most {
                0
            } else {
                fruitless + 1
            };
            most = most.max(length_of(file));
            match interruption {
                Interruption::Transient(_) if fruitless < TRIES_WITHOUT_PROGRESS => {
                    sleep(Duration::from_millis(200)).await
                }
                Interruption::Transient(failure) | Interruption::Permanent(failure) => {
                    return Err(failure);
                }
            }
        }
        Ok(())
    }

    /// Sends no credentials, and may follow redirects: the pinned hash is what is trusted.
    async fn append(&self, file: &mut File) -> Result<(), Interruption> {
        let client = self
            .source
            .network
            .client_for(&self.url)
            .map_err(Interruption::Permanent)?;
        let mut request = client.read_timeout(STALL).build()?.get(self.url.clone());
        if let have @ 1.. = length_of(file) {
            request = request.header(RANGE, format!("bytes={have}-"));
        }
        let mut response = request.send().await?.error_for_status()?;
        if response.status() != StatusCode::PARTIAL_CONTENT {
            file.set_len(0)?;
        }
        while let Some(chunk) = response.chunk().await? {
            file.write_all(&chunk)?;
            let have = length_of(file);
            if have > self.weights.bytes {
                break;
            }
            self.source.progress.report(
                Activity::DownloadingOcr,
                self.done_before + have,
                self.total,
            );
        }
        Ok(())
    }
}

enum Interruption {
    Transient(Failure),
    Permanent(Failure),
}

impl From<reqwest::Error> for Interruption {
    fn from(error: reqwest::Error) -> Self {
        let is_refusal = error
            .status()
            .is_some_and(|status| status.is_client_error());
        let failure = not_downloaded(TransportError::from(error));
        if is_refusal {
            Self::Permanent(failure)
        } else {
            Self::Transient(failure)
        }
    }
}

impl From<std::io::Error> for Interruption {
    fn from(error: std::io::Error) -> Self {
        Self::Permanent(Code::Storage.because(format!("The OCR model cannot be saved: {error}")))
    }
}

fn length_of(file: &File) -> u64 {
    file.metadata().map_or(0, |metadata| metadata.len())
}

fn too_slow(deadline: Duration) -> Failure {
    not_downloaded(format!(
        "It took over {} ms; the next try goes on from there",
        deadline.as_millis()
    ))
}

fn not_downloaded(cause: impl std::fmt::Display) -> Failure {
    how_to_supply(
        Code::Network,
        format!("The OCR model could not be downloaded. {cause}"),
    )
}
