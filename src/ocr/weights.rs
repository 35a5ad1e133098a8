//! The two model files: where they are, and trusting only the pinned bytes.

use std::{
    fs,
    path::{Path, PathBuf},
};

use crate::{
    config::OcrSettings,
    error::{Code, Failure, Result},
    secret::sha256_hex,
};

pub(super) struct Weights {
    /// Under the hub's address.
    subfolder: &'static str,
    pub name: &'static str,
    pub bytes: u64,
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
pub(super) const BOTH: [&Weights; 2] = [&DETECTOR, &RECOGNIZER];

impl Weights {
    /// A user's folder may keep the hub's subfolders.
    fn find(&self, folder: &Path) -> Option<PathBuf> {
        let places = [
            folder.join(self.name),
            folder.join(self.subfolder).join(self.name),
        ];
        places.into_iter().find(|path| path.is_file())
    }

    pub fn path_on_hub(&self) -> String {
        format!("{}/{}", self.subfolder, self.name)
    }

    pub fn matches(&self, content: &[u8]) -> bool {
        sha256_hex(content) == self.sha256
    }

    /// Blocks.
    pub fn read(&self, folder: &Path) -> Result<Vec<u8>> {
        let Some(path) = self.find(folder) else {
            return Err(how_to_supply(
                Code::Config,
                format!("{} has no {}", folder.display(), self.name),
            ));
        };
        match fs::read(&path) {
            Ok(content) if self.matches(&content) => Ok(content),
            _ => Err(Code::Config.with_fix(
                format!(
                    "{} cannot be read, or does not have the expected SHA-256",
                    path.display()
                ),
                "Fetch it again.",
            )),
        }
    }
}

pub fn are_present(settings: &OcrSettings) -> bool {
    BOTH.iter()
        .all(|weights| weights.find(&settings.folder).is_some())
}

pub(super) fn how_to_supply(code: Code, cause: String) -> Failure {
    let fix = format!(
        "Put {} and {} in a folder and name it in ocrModelDir (VISION_OCR_MODEL_DIR), set \
         ocrModelUrl to a mirror, or choose a vision model with /vision model.",
        DETECTOR.name, RECOGNIZER.name
    );
    code.with_fix(cause, fix)
}
