//! The text for each image of a request: stored if it has been seen, and read if it has not.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use async_trait::async_trait;
use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use tokio::{sync::OnceCell, time::Instant};

use super::{
    earlier::Earlier,
    held::Held,
    image::Image,
    keys::Keys,
    place::{Place, TIME_FOR_READING},
};
use crate::{
    error::Result,
    library::{Library, ReportBy, StoredReport},
    reading::{Context, Input, report::Said},
    tools::Recall,
};

#[derive(Default)]
pub struct Reports {
    keys: Keys,
    on_disk: OnceCell<Library>,
    /// Where `library` is off, or cannot be written. History then holds for this process only.
    in_memory: OnceCell<Library>,
    /// By question. A request that comes between another's answer and its storing would ask again.
    turns: Mutex<HashMap<String, Weak<tokio::sync::Mutex<()>>>>,
    /// Set if the agent has our tools.
    held: Option<Held>,
}

impl Reports {
    pub fn with_recall() -> Self {
        Self {
            held: Some(Held::default()),
            ..Self::default()
        }
    }

    /// One for each image, in the conversation's order. A failure to read one is its text.
    /// `conversation` is the client's id for it, if it sends one.
    pub async fn texts(
        &self,
        context: &Arc<Context>,
        conversation: &str,
        images: &[Image],
    ) -> Result<Vec<String>> {
        let namespace = &context.config.cache.namespace;
        let keys = self.keys.of(images, namespace, conversation).await?;
        let mut places: Vec<Place> = images
            .iter()
            .zip(keys)
            .enumerate()
            .map(|(index, (image, key))| Place {
                image,
                previous: images[..index]
                    .last()
                    .filter(|_| image.may_be_next_version()),
                key,
                stored: None,
            })
            .collect();
        self.look_up(context, &mut places).await;
        self.read_the_rest(context, &mut places).await;

        let mut said = Said::default();
        let mut texts = Vec::new();
        for Place { image, stored, .. } in places {
            let stored = stored.expect("every image has been looked up or read");
            if let Some(held) = &self.held {
                held.keep(&stored, &image.payload);
            }
            let text = said.shorten(&stored.report.text, &stored.report.shorter);
            texts.push(text.to_owned());
        }
        Ok(texts)
    }

    async fn look_up(&self, context: &Context, places: &mut [Place<'_>]) {
        for library in self.libraries(context).await {
            let missing = places.iter_mut().filter(|place| place.stored.is_none());
            let missing: Vec<&mut Place> = missing.collect();
            let wanted = missing.iter().map(|place| place.keys_to_try()).collect();
            let found = library.find_reports(wanted).await.unwrap_or_default();
            for (place, stored) in missing.into_iter().zip(found) {
                place.stored = stored.filter(|it| place.accepts(it));
            }
        }
    }

    async fn read_the_rest(&self, context: &Arc<Context>, places: &mut [Place<'_>]) {
        let mut by_question: HashMap<String, Vec<usize>> = HashMap::new();
        for (index, place) in places.iter().enumerate() {
            if place.stored.is_none() {
                by_question
                    .entry(place.key.asked.clone())
                    .or_default()
                    .push(index);
            }
        }
        if by_question.is_empty() {
            return;
        }
        // The newest first, in case time runs out.
        let mut groups: Vec<Vec<usize>> = by_question.into_values().collect();
        groups.sort_by_key(|group| std::cmp::Reverse(group.last().copied()));

        let deadline = Instant::now() + TIME_FOR_READING;
        let window = context.chain().await.concurrency() + 1;
        let reading = groups.iter().map(|group| {
            let group: Vec<&Place> = group.iter().map(|&index| &places[index]).collect();
            self.read_once(context, group, deadline)
        });
        let reading: Vec<_> = reading.collect();
        let read: Vec<Vec<StoredReport>> = stream::iter(reading).buffered(window).collect().await;
        for (index, stored) in groups.into_iter().flatten().zip(read.into_iter().flatten()) {
            places[index].stored = Some(stored);
        }
    }

    /// For places with the same image and the same words.
    async fn read_once(
        &self,
        context: &Arc<Context>,
        group: Vec<&Place<'_>>,
        deadline: Instant,
    ) -> Vec<StoredReport> {
        let _turn = self.turn_for(&group[0].key.asked).lock_owned().await;
        let mut by_place: HashMap<&str, StoredReport> = HashMap::new();
        let mut kept = Vec::new();
        // Only the newest may use the original.
        for place in group.into_iter().rev() {
            let key = &place.key.place;
            let occurrence = &place.key.occurrence;
            let mut new = match by_place.remove(key.as_str()) {
                Some(stored) => stored,
                None => self.obtain(context, place, deadline).await,
            };
            by_place.insert(key, new.clone());
            new.key = if new.is_final() { key } else { occurrence }.clone();
            kept.push(self.keep(context, new, occurrence).await);
        }
        kept.reverse();
        kept
    }

    fn turn_for(&self, asked: &str) -> Arc<tokio::sync::Mutex<()>> {
        let mut turns = self.turns.lock();
        turns.retain(|_, turn| turn.strong_count() > 0);
        let turn: Arc<_> = turns.get(asked).and_then(Weak::upgrade).unwrap_or_default();
        turns.insert(asked.into(), Arc::downgrade(&turn));
        turn
    }

    async fn obtain(
        &self,
        context: &Arc<Context>,
        place: &Place<'_>,
        deadline: Instant,
    ) -> StoredReport {
        if place.may_have_lost_its_words()
            && place.image.is_allowed(context)
            && let Some(stored) = self
                .latest(context, ReportBy::Seen(place.key.seen.clone()))
                .await
        {
            return stored;
        }
        let asked = ReportBy::Asked(place.key.asked.clone());
        let earlier = Earlier(self.latest(context, asked).await);
        place
            .read(context, earlier, self.held.is_some(), deadline)
            .await
    }

    async fn latest(&self, context: &Context, by: ReportBy) -> Option<StoredReport> {
        for library in self.libraries(context).await {
            if let Ok(Some(stored)) = library.latest_report(by.clone()).await {
                return Some(stored);
            }
        }
        None
    }

    async fn keep(&self, context: &Context, stored: StoredReport, replaces: &str) -> StoredReport {
        if let Some(library) = self.library_on_disk(context).await
            && let Ok(kept) = library.keep_report(stored.clone(), replaces.into()).await
        {
            return kept;
        }
        let library = self
            .in_memory
            .get_or_init(async || Library::in_memory())
            .await;
        let keeping = library.keep_report(stored.clone(), replaces.into());
        keeping.await.unwrap_or(stored)
    }

    async fn libraries(&self, context: &Context) -> Vec<&Library> {
        let on_disk = self.library_on_disk(context).await;
        on_disk.into_iter().chain(self.in_memory.get()).collect()
    }

    async fn library_on_disk(&self, context: &Context) -> Option<&Library> {
        if !context.config.library {
            return None;
        }
        let opening = self
            .on_disk
            .get_or_try_init(|| Library::open(&context.caller.home));
        opening.await.ok()
    }
}

#[async_trait]
impl Recall for Reports {
    async fn recall(&self, hash: &str, context: &Arc<Context>) -> Option<Input> {
        self.held.as_ref()?.recall(hash, context).await.ok()
    }
}
