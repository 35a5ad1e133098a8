//! Opens a connection while the picture is still being prepared. benches/speed.mts times the gain.
//!
//! reqwest cannot be asked to just connect. So a request is started only to reach the connector,
//! which dials in the background and fails that request unsent. The real one collects the
//! connection.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    task::{Context, Poll},
    time::{Duration, Instant},
};

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use reqwest::Client;
use tokio::task::JoinHandle;
use tower_service::Service;
use url::Url;

use super::POOL_IDLE;

type BoxError = Box<dyn std::error::Error + Send + Sync>;
type Dialling<Connection> = JoinHandle<Result<Connection, BoxError>>;

/// Servers close a silent connection after about this long.
const SPARE_LIFETIME: Duration = Duration::from_secs(4);

tokio::task_local! {
    static DIAL_ONLY: ();
}

/// Knows when a client's pool is surely empty. Otherwise the request would find a connection, and
/// be sent.
#[derive(Default)]
pub(super) struct Preconnector {
    last_used: Mutex<Option<Instant>>,
    requests: AtomicUsize,
}

pub(super) struct InUse<'a>(&'a Preconnector);

impl Drop for InUse<'_> {
    fn drop(&mut self) {
        *self.0.last_used.lock() = Some(Instant::now());
        self.0.requests.fetch_sub(1, Ordering::SeqCst);
    }
}

impl Preconnector {
    pub fn in_use(&self) -> InUse<'_> {
        self.requests.fetch_add(1, Ordering::SeqCst);
        InUse(self)
    }

    pub async fn start(&self, client: &Client, url: &Url) {
        let _in_use = self.in_use();
        let is_alone = self.requests.load(Ordering::SeqCst) == 1;
        if is_alone && self.has_gone_cold() {
            let request = client.head(url.origin().ascii_serialization());
            let _unsent = DIAL_ONLY.scope((), request.send()).await;
        }
    }

    fn has_gone_cold(&self) -> bool {
        let last_used = *self.last_used.lock();
        last_used.is_none_or(|used| used.elapsed() > POOL_IDLE)
    }
}

#[derive(Clone)]
pub(super) struct Layer;

impl<S> tower_layer::Layer<S> for Layer {
    type Service = Connector<S>;

    fn layer(&self, inner: S) -> Connector<S> {
        Connector {
            inner,
            spare: Arc::default(),
        }
    }
}

#[derive(Clone)]
pub(super) struct Connector<S> {
    inner: S,
    /// A [`Dialling`] of reqwest's connection type, which has no public name.
    spare: Arc<Mutex<Option<Box<dyn std::any::Any + Send>>>>,
}

impl<S, Destination> Service<Destination> for Connector<S>
where
    S: Service<Destination, Error = BoxError, Response: Send + 'static, Future: Send + 'static>,
{
    type Response = S::Response;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<S::Response, BoxError>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        self.inner.poll_ready(context)
    }

    fn call(&mut self, destination: Destination) -> Self::Future {
        let mut spare = self.spare.lock();
        if DIAL_ONLY.try_with(|()| ()).is_ok() {
            *spare = Some(Box::new(tokio::spawn(self.inner.call(destination))));
            let slot = self.spare.clone();
            tokio::spawn(async move {
                tokio::time::sleep(SPARE_LIFETIME).await;
                slot.lock().take();
            });
            return Box::pin(std::future::ready(Err("dialling only".into())));
        }
        let dialling: Option<Box<Dialling<S::Response>>> =
            spare.take().and_then(|spare| spare.downcast().ok());
        match dialling {
            Some(dialling) => Box::pin(async move { dialling.await? }),
            None => Box::pin(self.inner.call(destination)),
        }
    }
}
