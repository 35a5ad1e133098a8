//! The library as the cache of a reader.

use std::{collections::HashMap, sync::Arc, time::Duration};

use async_trait::async_trait;
use parking_lot::Mutex;
use rusqlite::Connection;

use super::{
    Error, Library,
    answers::{self, Signed},
    claims::FileClaim,
    runs::Run,
    sightings,
};
use crate::{
    config::Config,
    error::Result,
    picture::copy::Signature,
    reading::{Answer, Cache, Claim, Original, Query, Record},
};

/// Each nominee costs a decode, and screenshots of one program all look alike from afar.
const MAX_NOMINEES: usize = 3;

#[derive(Clone)]
pub struct LibraryCache {
    library: Library,
    /// The run that the answers belong to.
    run: Option<Arc<Run>>,
    /// How long to wait for a claim, whose holder may be suspended.
    patience: Duration,
    /// By variant, as they were when first needed, so that a run does not compare each of its
    /// pictures with all before it.
    signatures: Arc<Mutex<HashMap<String, Vec<Signed>>>>,
}

impl LibraryCache {
    pub fn new(library: Library, config: &Config) -> Self {
        Self {
            library,
            run: None,
            patience: config.timeout,
            signatures: Arc::default(),
        }
    }

    pub(super) fn for_run(self, run: Arc<Run>) -> Self {
        Self {
            run: Some(run),
            ..self
        }
    }

    /// Also notes where the pictures were seen, if they have an answer.
    pub(super) fn find_in(
        &self,
        connection: &Connection,
        query: &Query,
    ) -> Result<Option<Answer>, Error> {
        let Some(stored) = answers::find(connection, query)? else {
            return Ok(None);
        };
        self.record_use(connection, stored.id, query)?;
        Ok(Some(stored.answer))
    }

    fn record_use(&self, connection: &Connection, id: i64, query: &Query) -> Result<(), Error> {
        sightings::record(connection, &query.subjects)?;
        match &self.run {
            Some(run) => run.add(connection, id, &query.subjects[0]),
            None => Ok(()),
        }
    }

    fn nominate(
        &self,
        connection: &Connection,
        query: &Query,
        copy: &Signature,
    ) -> Result<Vec<Original>, Error> {
        let mut signatures = self.signatures.lock();
        let variant = &query.key.variant;
        if !signatures.contains_key(variant) {
            signatures.insert(variant.clone(), answers::signatures(connection, query)?);
        }
        let by_distance = signatures[variant]
            .iter()
            .filter_map(|it| Some((copy.distance_from(&it.signature)?, it.id)));
        let mut nominees: Vec<_> = by_distance.collect();
        nominees.sort_unstable();

        let mut originals = Vec::new();
        for (_, id) in nominees.into_iter().take(MAX_NOMINEES) {
            let Some(stored) = answers::by_id(connection, id)? else {
                continue;
            };
            let paths = sightings::paths_of(connection, &stored.sha256)?;
            originals.push(Original {
                id,
                sha256: stored.sha256,
                paths,
                answer: stored.answer,
            });
        }
        Ok(originals)
    }

    async fn run<T: Send + 'static>(
        &self,
        query: &Query,
        work: impl FnOnce(&Self, &mut Connection, &Query) -> Result<T, Error> + Send + 'static,
    ) -> Result<T> {
        let cache = self.clone();
        let query = query.clone();
        self.library
            .run(move |connection| work(&cache, connection, &query))
            .await
    }
}

#[async_trait]
impl Cache for LibraryCache {
    async fn find(&self, query: &Query) -> Option<Answer> {
        let finding = self.run(query, |cache, connection, query| {
            cache.find_in(connection, query)
        });
        finding.await.ok()?
    }

    async fn keep(&self, query: &Query, record: Record) -> Result<()> {
        self.run(query, move |cache, connection, query| {
            let transaction = connection.transaction()?;
            let id = answers::save(&transaction, query, &record)?;
            cache.record_use(&transaction, id, query)?;
            Ok(transaction.commit()?)
        })
        .await
    }

    async fn claim(&self, query: &Query) -> Option<Claim> {
        let folder = self.library.file.as_ref()?.with_file_name("claims");
        let name = query.key.digest();
        let claiming = tokio::time::timeout(self.patience, FileClaim::take(&folder, &name));
        Some(Box::new(claiming.await.ok()??))
    }

    fn keeps_originals(&self) -> bool {
        true
    }

    async fn originals(&self, query: &Query, signature: &Signature) -> Vec<Original> {
        let copy = signature.clone();
        let nominating = self.run(query, move |cache, connection, query| {
            cache.nominate(connection, query, &copy)
        });
        nominating.await.unwrap_or_default()
    }
}
