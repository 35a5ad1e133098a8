//! Settings and where they come from: defaults, then the config file, then `VISION_*` variables.

mod caller;
mod fields;
mod file;
mod model;

use std::{path::PathBuf, time::Duration};

pub use caller::{Caller, Home};
use fields::Fields;
pub use fields::variables_for;
pub use file::ConfigFile;
pub use model::{
    Access, Connection, LOCAL_OCR, ModelChoice, OPENAI_COMPATIBLE, Protocol, TokenField,
};
use serde_json::{Map, Value};

use crate::error::{Failure, Result};

const OCR_MODEL_HUB: &str =
    "https://www.modelscope.cn/models/RapidAI/RapidOCR/resolve/v3.10.0/onnx/PP-OCRv6/";

const LANGUAGES: [(&str, Option<Language>); 5] = [
    ("auto", None),
    ("en", Some(Language::English)),
    ("zh", Some(Language::Chinese)),
    ("zh-CN", Some(Language::Chinese)),
    ("ja", Some(Language::Japanese)),
];

pub type JsonObject = Map<String, Value>;

#[derive(Clone, Debug)]
pub struct Config {
    pub enabled: bool,
    /// The main model, then the fallbacks. Never empty. One bad entry leaves the others usable.
    pub models: Vec<ModelChoice>,
    /// The model at the user's own endpoint, as `provider/id`, even while another is chosen.
    pub endpoint_model: Option<String>,
    pub timeout: Duration,
    pub max_retries: u32,
    /// `None` lets the endpoint's address decide.
    pub max_concurrent_requests: Option<usize>,
    pub require_https: bool,
    pub language: Option<Language>,
    pub limits: Limits,
    pub max_images_per_turn: usize,
    pub force_for_models: Vec<String>,
    /// Main models whose images the proxy leaves alone.
    pub native_vision_models: Vec<String>,
    pub tool_image_allowlist: Vec<String>,
    pub auto_detect_local_paths: bool,
    pub allow_paths_outside_cwd: bool,
    /// Where a tool may read whole folders without asking, besides the project.
    pub allowed_folders: Vec<PathBuf>,
    pub cache: CacheSettings,
    pub library: bool,
    pub ocr: OcrSettings,
    /// Keys that mean nothing to us, each with the key that was probably meant.
    pub warnings: Vec<String>,
    /// Set when these are only the defaults, because the user's settings could not be read.
    pub broken: Option<Failure>,
}

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub max_bytes: u64,
    pub max_pixels: u64,
    /// For JPEG, HEIC and AVIF, in which phones save up to 200 megapixels.
    pub max_photo_pixels: u64,
    pub max_edge_px: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            max_bytes: 100 << 20,
            max_pixels: 80_000_000,
            max_photo_pixels: 250_000_000,
            max_edge_px: 2000,
        }
    }
}

#[derive(Clone, Debug)]
pub struct CacheSettings {
    pub enabled: bool,
    pub max_entries: usize,
    pub persist: bool,
    pub namespace: String,
}

#[derive(Clone, Debug)]
pub struct OcrSettings {
    pub folder: PathBuf,
    /// Where missing weights come from; `None` when the user supplies the folder.
    pub download_url: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    English,
    Chinese,
    Japanese,
}

impl Language {
    /// Part of stored keys, so it never changes.
    pub fn name(self) -> &'static str {
        match self {
            Self::English => "English",
            Self::Chinese => "Chinese",
            Self::Japanese => "Japanese",
        }
    }
}

impl Config {
    pub fn load(caller: &Caller) -> Result<Self> {
        Self::from_file(&ConfigFile::read(&caller.home)?, caller)
    }

    /// Whether local OCR is the main model.
    pub fn reads_by_ocr(&self) -> bool {
        matches!(self.models[0].access, Ok(Access::LocalOcr))
    }

    /// For callers that report a bad config with each image, instead of refusing to run.
    pub fn load_or_broken(caller: &Caller) -> Self {
        Self::load(caller).unwrap_or_else(|failure| Self::broken(failure, &caller.home))
    }

    /// Settings under which every image fails with `failure`, so that each is still reported.
    pub fn broken(failure: Failure, home: &Home) -> Self {
        let nobody = Caller {
            home: home.clone(),
            cwd: PathBuf::new(),
            env: Default::default(),
        };
        let empty = ConfigFile {
            path: home.config_file(),
            values: JsonObject::new(),
        };
        let mut config = Self::from_file(&empty, &nobody).expect("the defaults are valid");
        config.models[0].label = "none".into();
        config.models[0].access = Err(failure.clone());
        Self {
            broken: Some(failure),
            ..config
        }
    }

    pub fn from_file(file: &ConfigFile, caller: &Caller) -> Result<Self> {
        let mut fields = Fields::top_level(file, caller);
        let main = ModelChoice::read_main(&mut fields)?;
        let mut warnings = Vec::new();
        let mut fallbacks = Vec::new();
        for mut entry in fields.objects("fallbacks")? {
            fallbacks.push(ModelChoice::read_fallback(&mut entry, &main)?);
            warnings.extend(entry.unknown_keys());
        }
        let max_pixels = fields.number("maxImagePixels", 1..=400_000_000)?;
        let own_weights = fields
            .text("ocrModelDir")?
            .map(|folder| caller.resolve(&folder));
        let weights_url = fields
            .text("ocrModelUrl")?
            .unwrap_or_else(|| OCR_MODEL_HUB.into());
        Ok(Self {
            enabled: fields.flag("enabled")?.unwrap_or(true),
            models: std::iter::once(main).chain(fallbacks).collect(),
            endpoint_model: model::read_endpoint_model(&mut fields)?,
            timeout: Duration::from_millis(
                fields.number("timeout", 1..=3_600_000)?.unwrap_or(120_000),
            ),
            max_retries: fields.number("maxRetries", 0..=10)?.unwrap_or(2),
            max_concurrent_requests: fields.number("maxConcurrentRequests", 1..=200)?,
            require_https: fields.flag("requireHttps")?.unwrap_or(true),
            language: fields.choice("language", &LANGUAGES)?.flatten(),
            limits: read_limits(&mut fields, max_pixels)?,
            max_images_per_turn: fields.number("maxImagesPerTurn", 1..=200)?.unwrap_or(8),
            force_for_models: fields.list("forceForModels")?.unwrap_or_default(),
            native_vision_models: fields.list("nativeVisionModels")?.unwrap_or_default(),
            tool_image_allowlist: fields
                .list("toolImageAllowlist")?
                .unwrap_or_else(|| vec!["*".into()]),
            auto_detect_local_paths: fields.flag("autoDetectLocalPaths")?.unwrap_or(true),
            allow_paths_outside_cwd: fields.flag("allowPathsOutsideCwd")?.unwrap_or(true),
            allowed_folders: read_folders(&mut fields, "allowedFolders", caller)?,
            cache: read_cache(&mut fields)?,
            library: fields.flag("library")?.unwrap_or(true),
            ocr: OcrSettings {
                download_url: own_weights.is_none().then_some(weights_url),
                folder: own_weights.unwrap_or_else(|| caller.home.state("models")),
            },
            // Last, so that every known key has been asked for.
            warnings: fields.unknown_keys().into_iter().chain(warnings).collect(),
            broken: None,
        })
    }
}

fn read_limits(fields: &mut Fields, max_pixels: Option<u64>) -> Result<Limits> {
    let max_bytes = fields.number("maxImageBytes", 1..=256 << 20)?;
    let max_edge_px = fields.number("maxImageEdge", 64..=8000)?;
    let usual = Limits::default();
    Ok(Limits {
        max_bytes: max_bytes.unwrap_or(usual.max_bytes),
        max_pixels: max_pixels.unwrap_or(usual.max_pixels),
        max_photo_pixels: max_pixels.unwrap_or(usual.max_photo_pixels),
        max_edge_px: max_edge_px.unwrap_or(usual.max_edge_px),
    })
}

fn read_cache(fields: &mut Fields) -> Result<CacheSettings> {
    Ok(CacheSettings {
        enabled: fields.flag("cacheEnabled")?.unwrap_or(true),
        max_entries: fields
            .number("cacheMaxEntries", 1..=100_000)?
            .unwrap_or(128),
        persist: fields.flag("persistCache")?.unwrap_or(true),
        namespace: fields
            .text("cacheNamespace")?
            .unwrap_or_else(|| "default".into()),
    })
}

fn read_folders(fields: &mut Fields, key: &'static str, caller: &Caller) -> Result<Vec<PathBuf>> {
    let names = fields.list(key)?.unwrap_or_default();
    let names = names.iter().filter(|name| !name.is_empty());
    Ok(names.map(|name| caller.resolve(name)).collect())
}

#[cfg(test)]
mod tests;
