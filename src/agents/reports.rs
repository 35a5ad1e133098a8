//! The text for each image of a request: stored if it has been seen, and read if it has not.

use std::{collections::HashMap, sync::Arc, time::Duration};

use async_trait::async_trait;
use futures_util::{StreamExt, stream};
use tokio::{
    sync::OnceCell,
    time::{Instant, timeout_at},
};

use super::{
    held::Held,
    image::Image,
    keys::{Key, Keys},
};
use crate::{
    error::{Code, Result, run_blocking},
    library::{Library, StoredReport},
    reading::{
        Content, Context, Input, NoCache, Reader, Reading, Reuse, Source, pasted,
        report::{Report, Said},
    },
    tools::Recall,
    vision::Question,
};

/// Clients hang up after five silent minutes, and the main model needs its share of them.
const TIME_FOR_READING: Duration = Duration::from_secs(200);

#[derive(Default)]
pub struct Reports {
    keys: Keys,
    on_disk: OnceCell<Library>,
    /// Where `library` is off, or cannot be written. History then holds for this process only.
    in_memory: OnceCell<Library>,
    /// Set if the agent has our tools.
    held: Option<Held>,
}

/// An image, and the report that it has so far.
struct Place<'a> {
    image: &'a Image,
    key: Key,
    stored: Option<StoredReport>,
}

impl Reports {
    pub fn with_recall() -> Self {
        Self {
            held: Some(Held::default()),
            ..Self::default()
        }
    }

    /// One for each image, in the conversation's order. A failure to read one is its text.
    pub async fn texts(&self, context: &Arc<Context>, images: &[Image]) -> Result<Vec<String>> {
        let keys = self
            .keys
            .of(images, &context.config.cache.namespace)
            .await?;
        let mut places: Vec<Place> = images
            .iter()
            .zip(keys)
            .map(|(image, key)| Place {
                image,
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
            texts.push(
                said.shorten(&stored.report.text, &stored.report.shorter)
                    .to_owned(),
            );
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
                place.stored = stored;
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
        let last = group[group.len() - 1];
        let new = match self.stored_before_compaction(context, last).await {
            Some(stored) => stored,
            None => self.read(context, last, deadline).await,
        };
        let mut kept = Vec::new();
        for Place { key, .. } in group {
            let stored = StoredReport {
                key: if new.is_final {
                    &key.asked
                } else {
                    &key.occurrence
                }
                .clone(),
                ..new.clone()
            };
            kept.push(self.keep(context, stored, &key.occurrence).await);
        }
        kept
    }

    /// A summary may have taken the place of the words that an older tool's image was read with.
    async fn stored_before_compaction(
        &self,
        context: &Context,
        place: &Place<'_>,
    ) -> Option<StoredReport> {
        let Image {
            words,
            is_newest,
            source,
            ..
        } = place.image;
        if *is_newest || !words.is_empty() || !matches!(source, Source::Tool { .. }) {
            return None;
        }
        let library = self.libraries(context).await.into_iter().next()?;
        library.latest_report(place.key.sha256.clone()).await.ok()?
    }

    async fn read(
        &self,
        context: &Arc<Context>,
        place: &Place<'_>,
        deadline: Instant,
    ) -> StoredReport {
        let question = question_in(place.image.words.clone(), context).await;
        let language = question.language;
        let reader = Reader::new(
            context,
            question,
            Arc::new(NoCache::default()),
            Reuse::Nothing,
        )
        .await;
        let input = place.image.to_input(context).await;
        let path = input.paths.first().cloned();
        let reading = read_until(deadline, reader, input).await;
        let subject = reading.subjects.first();
        let readings = std::slice::from_ref(&reading);
        StoredReport {
            key: String::new(),
            sent_sha256: place.key.sha256.clone(),
            sha256: subject.map_or(&place.key.sha256, |it| &it.sha256).clone(),
            size: subject.map(|subject| subject.size),
            path,
            report: Report::of(readings, language, self.held.is_some()),
            is_final: reading.outcome.is_ok() && !reading.is_second_best(),
        }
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

impl Place<'_> {
    /// What was not final gets another try, until a model has built on it.
    fn keys_to_try(&self) -> Vec<String> {
        let earlier_try = (!self.image.is_newest).then(|| self.key.occurrence.clone());
        earlier_try
            .into_iter()
            .chain([self.key.asked.clone()])
            .collect()
    }
}

/// What the user pasted may hold a password, and is for the main model alone.
async fn question_in(words: Arc<str>, context: &Context) -> Question {
    let language = context.config.language;
    let asking = run_blocking(move || {
        let mut pastes: Vec<_> = pasted::find(&words).into_iter().map(|it| it.span).collect();
        Ok(Question::new(
            &pasted::without(&words, &mut pastes),
            language,
        ))
    });
    asking.await.unwrap_or_else(|_| Question::new("", language))
}

async fn read_until(deadline: Instant, reader: Reader, input: Input) -> Reading {
    let reading = reader.clone().read_in_order(vec![vec![input.clone()]]);
    if Instant::now() < deadline
        && let Ok(mut readings) = timeout_at(deadline, reading).await
    {
        return readings.remove(0);
    }
    let cause = format!(
        "No complete answer within {} ms",
        TIME_FOR_READING.as_millis()
    );
    let late = Input {
        content: Content::Refused(Code::Timeout.with_fix(cause, "Ask again to have it read.")),
        known_as: input.subject(),
        ..input
    };
    reader.read_in_order(vec![vec![late]]).await.remove(0)
}
