//! Clients that are kept for their connections. They follow no redirect, and cap each reply.

use std::{num::NonZeroUsize, sync::Arc};

use lru::LruCache;
use parking_lot::Mutex;
use reqwest::{
    Client, Response,
    header::{CONTENT_TYPE, HeaderMap},
    redirect,
};
use url::{Origin, Url};

use super::{
    Network, TransportError,
    preconnect::{self, Preconnector},
};

const MAX_CLIENTS: NonZeroUsize = NonZeroUsize::new(16).unwrap();
const MAX_REPLY_BYTES: usize = 1 << 20;

pub struct Pool(Mutex<LruCache<(Origin, Network), Pooled>>);

#[derive(Clone)]
struct Pooled {
    client: Client,
    preconnector: Arc<Preconnector>,
}

pub struct Post<'a> {
    pub url: &'a Url,
    pub network: &'a Network,
    pub headers: &'a HeaderMap,
    pub json: Vec<u8>,
}

pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: String,
}

impl Default for Pool {
    fn default() -> Self {
        Self(Mutex::new(LruCache::new(MAX_CLIENTS)))
    }
}

impl Pool {
    /// Starts opening a connection, if there is none, and returns at once.
    pub async fn preconnect(&self, url: &Url, network: &Network) {
        if let Ok(pooled) = self.get(url, network) {
            pooled.preconnector.start(&pooled.client, url).await;
        }
    }

    pub async fn post(&self, post: Post<'_>) -> Result<Reply, TransportError> {
        let pooled = self.get(post.url, post.network)?;
        let _in_use = pooled.preconnector.in_use();
        let request = pooled
            .client
            .post(post.url.clone())
            .header(CONTENT_TYPE, "application/json");
        let response = request
            .headers(post.headers.clone())
            .body(post.json)
            .send()
            .await?;
        let status = response.status().as_u16();
        if response.status().is_redirection() {
            let origin = post.url.origin().ascii_serialization();
            return Err(TransportError::Redirected { origin, status });
        }
        let headers = response.headers().clone();
        let body = read_capped(response).await?;
        Ok(Reply {
            status,
            headers,
            body,
        })
    }

    fn get(&self, url: &Url, network: &Network) -> Result<Pooled, TransportError> {
        let key = (url.origin(), network.clone());
        self.0
            .lock()
            .try_get_or_insert(key, || Pooled::new(url, network))
            .cloned()
    }
}

impl Pooled {
    fn new(url: &Url, network: &Network) -> Result<Self, TransportError> {
        let builder = network.client_for(url)?.redirect(redirect::Policy::none());
        let client = builder.connector_layer(preconnect::Layer).build()?;
        Ok(Self {
            client,
            preconnector: Arc::default(),
        })
    }
}

async fn read_capped(mut response: Response) -> Result<String, TransportError> {
    if response
        .content_length()
        .is_some_and(|length| length > MAX_REPLY_BYTES as u64)
    {
        return Err(TransportError::TooLong);
    }
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        if body.len() + chunk.len() > MAX_REPLY_BYTES {
            return Err(TransportError::TooLong);
        }
        body.extend_from_slice(&chunk);
    }
    Ok(String::from_utf8_lossy(&body).into_owned())
}
