//! The two model files: where they are, fetching them once, and trusting only the pinned bytes.

use std::{path::PathBuf, time::Duration};

use url::Url;

use super::engine_failure;
use crate::{
    config::OcrSettings,
    error::{Code, Failure, Result},
    host::Host,
    platform::{self, Durability},
    secret::sha256_hex,
    vision::http::{Network, unreachable},
};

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
    fn find(&self, settings: &OcrSettings) -> Option<PathBuf> {
        let places = [
            settings.folder.join(self.name),
            settings.folder.join(self.subfolder).join(self.name),
        ];
        places.into_iter().find(|path| path.is_file())
    }
}

pub(super) fn are_present(settings: &OcrSettings) -> bool {
    BOTH.iter().all(|weights| weights.find(settings).is_some())
}

pub(super) async fn ensure(settings: &OcrSettings, network: &Network, host: &Host) -> Result<()> {
    let missing: Vec<_> = BOTH
        .into_iter()
        .filter(|weights| weights.find(settings).is_none())
        .collect();
    let total = missing.iter().map(|weights| weights.bytes).sum();
    let mut done = 0;
    for weights in &missing {
        let Some(base) = &settings.download_url else {
            return Err(how_to_supply(
                Code::Config,
                format!("{} has no {}", settings.folder.display(), weights.name),
            ));
        };
        let report =
            |bytes: u64| host.progress("Downloading the OCR model (once)", done + bytes, total);
        let content = download(weights, base, network, report)
            .await
            .map_err(|failure| {
                let cause = failure.message.split(". ").next().unwrap_or_default();
                how_to_supply(
                    failure.code,
                    format!("The OCR model could not be downloaded. {cause}"),
                )
            })?;
        let path = settings.folder.join(weights.name);
        platform::write_atomically(&path, &content, Durability::Disposable)
            .map_err(|e| Failure::storage(&path, e))?;
        done += weights.bytes;
    }
    Ok(())
}

/// Sends no credentials, and may follow redirects: the pinned hash is what is trusted.
async fn download(
    weights: &Weights,
    base: &str,
    network: &Network,
    report: impl Fn(u64),
) -> Result<Vec<u8>> {
    let url = Url::parse(&format!(
        "{}/{}/{}",
        base.trim_end_matches('/'),
        weights.subfolder,
        weights.name
    ));
    let url = url.map_err(|_| Code::Config.because("ocrModelUrl is not a web address"))?;
    let client = network
        .client_for(&url)?
        .read_timeout(Duration::from_secs(30))
        .build()
        .map_err(unreachable)?;
    let mut response = client
        .get(url)
        .send()
        .await
        .and_then(|r| r.error_for_status())
        .map_err(unreachable)?;
    let mut content = Vec::with_capacity(weights.bytes as usize);
    while let Some(chunk) = response.chunk().await.map_err(unreachable)? {
        content.extend_from_slice(&chunk);
        if content.len() as u64 > weights.bytes {
            break;
        }
        report(content.len() as u64);
    }
    if sha256_hex(&content) != weights.sha256 {
        return Err(Code::Network.because(format!(
            "{} does not have the expected SHA-256",
            weights.name
        )));
    }
    Ok(content)
}

pub(super) fn load(weights: &Weights, settings: &OcrSettings) -> Result<rten::Model> {
    let path = weights
        .find(settings)
        .unwrap_or_else(|| settings.folder.join(weights.name));
    let content = std::fs::read(&path)
        .ok()
        .filter(|content| sha256_hex(content) == weights.sha256);
    let content = content.ok_or_else(|| {
        let cause = format!(
            "{} cannot be read, or does not have the expected SHA-256",
            path.display()
        );
        Code::Config.with_fix(cause, "Delete it, and fetch it again.")
    })?;
    rten::ModelOptions::with_all_ops()
        .prepack_weights(true)
        .load(content)
        .map_err(engine_failure)
}

fn how_to_supply(code: Code, cause: String) -> Failure {
    let fix = format!(
        "Put {} and {} in a folder and name it in ocrModelDir (VISION_OCR_MODEL_DIR), set ocrModelUrl to a mirror, \
         or choose a vision model with /vision model.",
        DETECTOR.name, RECOGNIZER.name
    );
    code.with_fix(cause, fix)
}
