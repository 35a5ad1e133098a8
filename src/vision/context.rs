//! All that one request needs in order to look at pictures.

use std::{path::Path, sync::Arc};

use tokio::sync::OnceCell;

use super::{Chain, Engine};
use crate::{
    config::{Caller, Config},
    error::Result,
    host::Host,
    picture::{Picture, View},
};

pub struct Context {
    pub engine: Arc<Engine>,
    pub config: Config,
    pub caller: Caller,
    pub host: Host,
    chain: OnceCell<Arc<Chain>>,
}

impl Context {
    pub fn new(engine: Arc<Engine>, config: Config, caller: Caller, host: Host) -> Arc<Self> {
        Arc::new(Self {
            engine,
            config,
            caller,
            host,
            chain: OnceCell::new(),
        })
    }

    /// Resolved on first use, since that may ask Pi for credentials.
    pub async fn chain(&self) -> &Arc<Chain> {
        self.chain
            .get_or_init(|| Chain::resolve(&self.config, &self.caller, &self.host))
            .await
    }

    pub fn view(&self, picture: Arc<Picture>) -> View {
        View::new(picture, self.config.limits.max_edge_px)
    }

    /// Applies `allowPathsOutsideCwd`.
    pub fn permit(&self, path: &Path) -> Result<()> {
        if self.config.allow_paths_outside_cwd {
            Ok(())
        } else {
            self.caller.require_inside_cwd(path)
        }
    }

    /// Reads a picture from a path that the settings allow. Blocks.
    pub fn open(&self, path: &Path) -> Result<Arc<Picture>> {
        self.permit(path)?;
        Picture::open(path, &self.config.limits)
    }
}
