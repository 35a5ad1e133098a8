//! The two model files: where they are, fetching them once, and trusting only the pinned bytes.

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use url::Url;

use super::network::engine_failure;
use crate::{
    config::OcrSettings,
    error::{Code, Failure, Result},
    events::{Activity, Reporter},
    files::{self, Durability},
    net::{Network, TransportError},
    secret::sha256_hex,
};

/// Where the weights are, and how to fetch any that are missing.
pub struct Source<'a> {
    pub settings: &'a OcrSettings,
    pub network: &'a Network,
    pub progress: &'a Reporter,
}

pub(super) struct Weights {
    /// Under the hub's address.
    subfolder: &'static str,
    name: &'static str,
    bytes: u64,
    sha256: &'static str,
}

pub(super) const DETECTOR: Weights = Weights {
    subfolder: "det",
    name: "PP-OCRv6_det_small.onnx",
    bytes: 9_929_594,
    sha256: "090f04abcd9d9a7498bc4ebf677e4cb9bdce1fe4197ddb7e529f1ef44e1ff94f",
};
pub(super) const RECOGNIZER: Weights = Weights {
    subfolder: "rec",
    name: "PP-OCRv6_rec_small.onnx",
    bytes: 21_234_383,
    sha256: "6f327246b50388f3c176ae304bd95767ea6dc0c9ae92153ef8cbe210b3c14884",
};
const BOTH: [Weights; 2] = [DETECTOR, RECOGNIZER];

impl Weights {
    /// A user's folder may keep the hub's subfolders.
    fn find(&self, folder: &Path) -> Option<PathBuf> {
        let places = [
            folder.join(self.name),
            folder.join(self.subfolder).join(self.name),
        ];
        places.into_iter().find(|path| path.is_file())
    }

    pub fn load(&self, folder: &Path) -> Result<rten::Model> {
        let path = self.find(folder).unwrap_or_else(|| folder.join(self.name));
        let content = fs::read(&path).unwrap_or_default();
        if sha256_hex(&content) != self.sha256 {
            let cause = format!(
                "{} cannot be read, or does not have the expected SHA-256",
                path.display()
            );
            return Err(Code::Config.with_fix(cause, "Delete it, and fetch it again."));
        }
        rten::ModelOptions::with_all_ops()
            .prepack_weights(true)
            .load(content)
            .map_err(engine_failure)
    }
}

pub fn are_present(settings: &OcrSettings) -> bool {
    BOTH.iter()
        .all(|weights| weights.find(&settings.folder).is_some())
}

pub(super) async fn ensure(source: &Source<'_>) -> Result<()> {
    let folder = &source.settings.folder;
    let missing: Vec<_> = BOTH
        .into_iter()
        .filter(|weights| weights.find(folder).is_none())
        .collect();
    let total = missing.iter().map(|weights| weights.bytes).sum();
    let mut done = 0;
    for weights in &missing {
        let Some(base) = &source.settings.download_url else {
            return Err(how_to_supply(
                Code::Config,
                format!("{} has no {}", folder.display(), weights.name),
            ));
        };
        let url = format!(
            "{}/{}/{}",
            base.trim_end_matches('/'),
            weights.subfolder,
            weights.name
        );
        let url = Url::parse(&url)
            .map_err(|_| Code::Config.because("ocrModelUrl is not a web address"))?;
        let downloading = download(url, weights.bytes, source.network, |bytes| {
            source
                .progress
                .report(Activity::DownloadingOcr, done + bytes, total);
        });
        let content = downloading.await.map_err(not_downloaded)?;
        if sha256_hex(&content) != weights.sha256 {
            return Err(not_downloaded(format!(
                "{} does not have the expected SHA-256",
                weights.name
            )));
        }
        let path = folder.join(weights.name);
        files::write_atomically(&path, &content, Durability::Disposable)
            .map_err(|error| Failure::storage(&path, error))?;
        done += weights.bytes;
    }
    Ok(())
}

/// Sends no credentials, and may follow redirects: the pinned hash is what is trusted.
async fn download(
    url: Url,
    expected_bytes: u64,
    network: &Network,
    report: impl Fn(u64),
) -> Result<Vec<u8>, TransportError> {
    let client = network
        .client_for(&url)?
        .read_timeout(Duration::from_secs(30))
        .build()?;
    let mut response = client.get(url).send().await?.error_for_status()?;
    let mut content = Vec::with_capacity(expected_bytes as usize);
    while let Some(chunk) = response.chunk().await? {
        content.extend_from_slice(&chunk);
        if content.len() as u64 > expected_bytes {
            break;
        }
        report(content.len() as u64);
    }
    Ok(content)
}

fn not_downloaded(cause: impl std::fmt::Display) -> Failure {
    how_to_supply(
        Code::Network,
        format!("The OCR model could not be downloaded. {cause}"),
    )
}

fn how_to_supply(code: Code, cause: String) -> Failure {
    let fix = format!(
        "Put {} and {} in a folder and name it in ocrModelDir (VISION_OCR_MODEL_DIR), set ocrModelUrl to a mirror, \
         or choose a vision model with /vision model.",
        DETECTOR.name, RECOGNIZER.name
    );
    code.with_fix(cause, fix)
}
