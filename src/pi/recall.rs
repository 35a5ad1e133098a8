//! A Pi session as the tools see it: its cache, and its pictures by the hashes in earlier reports.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use async_trait::async_trait;
use serde::Deserialize;

use super::{cache::SessionCache, call::Call, entries::Reference, link::Ask, message::Attachment};
use crate::{
    error::{Result, run_blocking},
    picture::Picture,
    reading::{
        Cache, Context, Input, Source, Subject,
        names::{Finder, no_longer_at_hand},
    },
    tools::Conversation,
};

/// The message of Pi's session that reported a hash.
#[derive(Deserialize)]
struct Holder {
    reference: Reference,
    images: Vec<Attachment>,
}

#[async_trait]
impl Conversation for Call {
    fn cache(&self) -> Arc<dyn Cache> {
        Arc::new(SessionCache::new(
            &self.session,
            &self.context.config,
            &self.cancel,
        ))
    }

    async fn recall(&self, hash: &str) -> Result<Input> {
        if let Some(picture) = self.session.originals.by_hash(hash) {
            return Ok(recalled(picture, &self.context));
        }
        let holder: Option<Holder> = self.link.ask(Ask::Recall { hash: hash.into() }).await;
        let context = self.context.clone();
        let found = run_blocking(move || Ok(holder.and_then(|it| it.picture(&context)))).await?;
        found.ok_or_else(|| no_longer_at_hand(hash))
    }

    fn remember(&self, picture: &Arc<Picture>, path: PathBuf) {
        self.session.originals.keep(picture, Some(path));
    }

    fn remembered_at(&self, path: &Path) -> Option<Arc<Picture>> {
        self.session.originals.by_path(path)
    }
}

impl Holder {
    /// The very picture, from the message or the disk, or else the smaller copy that Pi made of it.
    fn picture(self, context: &Context) -> Option<Input> {
        let Reference {
            sha256,
            size,
            path,
            held,
        } = self.reference;

        let images: Vec<_> = self
            .images
            .iter()
            .map(|it| it.to_picture(&context.opener).ok())
            .collect();
        let path = path.and_then(|path| Finder::new(&context.caller).locate(&path)?.ok());
        let on_disk = path.and_then(|path| context.open(&path).ok());
        if let Some(same) = images
            .iter()
            .flatten()
            .chain(&on_disk)
            .find(|it| it.sha256() == sha256)
        {
            return Some(recalled(same.clone(), context));
        }
        // If Pi dropped one of the message's images, the index could mean another.
        let (index, _) = held.filter(|&(_, count)| count == images.len())?;
        let smaller = images.get(index)?.clone()?;
        Some(Input {
            known_as: Some(Subject::whole(sha256, size?)),
            ..recalled(smaller, context)
        })
    }
}

fn recalled(picture: Arc<Picture>, context: &Context) -> Input {
    Input::new(Source::Recalled, Ok(context.view(picture)))
}
