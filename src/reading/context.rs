//! All that one request needs in order to read pictures.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use tokio::sync::{Mutex, OnceCell};

use super::{chain::Chain, engine::Engine, names::Finder, tally::Meter};
use crate::{
    config::{Caller, Config},
    document::{Budget, Document, Opener},
    error::{Code, Failure, Result, run_blocking},
    events::Reporter,
    net::Network,
    paths,
    picture::{Picture, View},
    vision::Host,
};

pub struct Context {
    pub engine: Arc<Engine>,
    pub config: Config,
    pub caller: Caller,
    pub progress: Reporter,
    pub opener: Opener,
    pub(super) meter: Arc<Meter>,
    pub(super) network: Network,
    /// OCR uses every core, so a request gives it one picture at a time.
    pub(super) ocr_turn: Mutex<()>,
    host: Option<Arc<dyn Host>>,
    chain: OnceCell<Arc<Chain>>,
}

impl Context {
    pub fn new(engine: Arc<Engine>, config: Config, caller: Caller, progress: Reporter) -> Self {
        Self {
            network: Network::of(&caller),
            opener: Opener::new(config.limits, &caller.env),
            engine,
            config,
            caller,
            progress,
            meter: Arc::default(),
            ocr_turn: Mutex::default(),
            host: None,
            chain: OnceCell::new(),
        }
    }

    /// For a request from a program that has logins of its own, and keeps count of what it spends.
    pub fn hosted(self, host: Option<Arc<dyn Host>>, meter: Arc<Meter>) -> Self {
        Self {
            host,
            meter,
            ..self
        }
    }

    /// Resolved on first use, since that may ask the host for credentials.
    pub async fn chain(&self) -> &Arc<Chain> {
        let resolving = Chain::resolve(&self.config, &self.network, self.host.as_deref());
        self.chain
            .get_or_init(async || resolving.await.into())
            .await
    }

    pub fn view(&self, picture: Arc<Picture>) -> View {
        View::new(picture, self.config.limits.max_edge_px)
    }

    /// For a picture past `maxImagesPerTurn`.
    pub fn over_the_limit(&self) -> Failure {
        let limit = self.config.max_images_per_turn;
        Code::Skipped.because(format!("Skipped: past the limit of {limit} at a time"))
    }

    /// Applies `allowPathsOutsideCwd`.
    pub fn permit(&self, path: &Path) -> Result<()> {
        let cwd = &self.caller.cwd;
        if self.config.allow_paths_outside_cwd || paths::is_inside(path, cwd) {
            return Ok(());
        }
        Err(Code::PathNotAllowed.because(format!(
            "{} is outside {}",
            path.display(),
            cwd.display()
        )))
    }

    /// How much of a document is read unless the user names its pages.
    pub fn budget(&self) -> Budget {
        Budget::with_pictures(self.config.max_images_per_turn)
    }

    /// Reads a file from a path that the settings allow. Blocks.
    pub fn open_document(&self, path: &Path) -> Result<Arc<Document>> {
        self.permit(path)?;
        self.opener.open(path)
    }

    /// The same for its only picture, or its first page.
    pub fn open(&self, path: &Path) -> Result<Arc<Picture>> {
        Picture::first_of(&self.open_document(path)?)
    }

    /// The picture in the file that a typed name means, and that file.
    pub async fn open_named(self: Arc<Self>, name: String) -> Result<(Arc<Picture>, PathBuf)> {
        run_blocking(move || {
            let path = Finder::new(&self.caller).resolve(&name)?;
            Ok((self.open(&path)?, path))
        })
        .await
    }
}
