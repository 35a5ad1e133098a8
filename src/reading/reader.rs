//! The one scheduler: how many pictures are open, prepared and asked about at once.

use std::sync::Arc;

use futures_util::{Stream, StreamExt, future::try_join_all, stream};
use tokio::sync::Semaphore;
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use super::{
    cache::{Cache, Query, Reuse},
    chain::Chain,
    context::Context,
    input::{Content, Input, Task},
    local,
    request::ReadRequest,
    result::{Answer, Note, Provenance, Reading, Subject},
    walk::Walk,
};
use crate::{
    config::LOCAL_OCR,
    error::{Failure, Result},
    events::Activity,
    picture::View,
    vision::{Question, Usage},
};

/// The most that one reader holds of files that it has opened.
const OPEN_FILES_KB: u32 = 128 * 1024;

/// Asks one question of any number of pictures.
#[derive(Clone)]
pub struct Reader {
    request: ReadRequest,
    cancel: CancellationToken,
    open_files: Arc<Semaphore>,
}

impl Reader {
    pub async fn new(
        context: &Arc<Context>,
        question: Question,
        cache: Arc<dyn Cache>,
        reuse: Reuse,
    ) -> Self {
        let request = ReadRequest {
            context: context.clone(),
            chain: context.chain().await.clone(),
            cache,
            reuse: if context.config.cache.enabled {
                reuse
            } else {
                Reuse::Nothing
            },
            question: question.into(),
        };
        Self {
            request,
            cancel: CancellationToken::new(),
            open_files: Semaphore::new(OPEN_FILES_KB as usize).into(),
        }
    }

    pub fn with_chain(mut self, chain: Arc<Chain>) -> Self {
        self.request.chain = chain;
        self
    }

    /// After `cancel`, each task that is left still gives a reading, which says that it was.
    pub fn cancelled_by(self, cancel: CancellationToken) -> Self {
        Self { cancel, ..self }
    }

    /// One reading for each task, as they finish. Nothing starts until the stream is polled, and
    /// dropping it ends every call that nobody else waits for.
    pub fn read(&self, tasks: Vec<Task>) -> impl Stream<Item = Reading> + Send + use<> {
        let total = tasks.len() as u64;
        let context = self.request.context.clone();
        context.progress.report(Activity::Reading, 0, total);
        // More than the model takes, so that the next ones are prepared while these are answered.
        let concurrency = self.request.chain.concurrency();
        let window = concurrency + concurrency.div_ceil(2);
        let reader = Arc::new(self.clone());
        let running = stream::iter(tasks)
            .enumerate()
            .map(move |(position, task)| reader.clone().spawn(position, task));
        running
            .buffer_unordered(window)
            .enumerate()
            .map(move |(finished, reading)| {
                context.meter.count(&reading);
                context
                    .progress
                    .report(Activity::Reading, finished as u64 + 1, total);
                reading
            })
    }

    /// The readings in the order of their tasks.
    pub async fn read_in_order(self, tasks: Vec<Task>) -> Vec<Reading> {
        let mut readings: Vec<Reading> = self.read(tasks).collect().await;
        readings.sort_by_key(|reading| reading.position);
        readings
    }

    /// The same for the pictures of one message, of which some may be versions of one screen.
    /// `views` ends with those of the tasks, and may start with earlier ones.
    pub async fn read_message(self, tasks: Vec<Task>, views: Vec<Option<View>>) -> Vec<Reading> {
        let context = self.request.context.clone();
        let cancel = self.cancel.clone();
        let comparing = cancel.run_until_cancelled(local::changes_in_message(&context, &views));
        // After OCR, its transcripts serve the comparison too. A vision model leaves time for it.
        let (mut readings, changes) = if self.request.chain.main().is_ocr() {
            (self.read_in_order(tasks).await, comparing.await)
        } else {
            tokio::join!(self.read_in_order(tasks), comparing)
        };
        for (reading, changes) in readings
            .iter_mut()
            .rev()
            .zip(changes.into_iter().flatten().rev())
        {
            reading.changes = changes;
        }
        readings
    }

    /// Whether reading this picture would need no call, for a caller that must know beforehand.
    /// `find` looks in the same cache, but may do so for many pictures in one go.
    pub fn would_reuse<E>(
        &self,
        subject: &Subject,
        find: impl Fn(&Query) -> Result<Option<Answer>, E>,
    ) -> Result<bool, E> {
        if self.request.reuse == Reuse::Nothing {
            return Ok(false);
        }
        for model in self.request.chain.up_to_first_usable() {
            let stored = find(&self.request.query(std::slice::from_ref(subject), model))?;
            if stored.is_some_and(|answer| self.request.reuse.accepts(&answer, model)) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// On a task of its own, so that it has any core, and a panic spoils one reading only.
    async fn spawn(self: Arc<Self>, position: usize, task: Task) -> Reading {
        let unread = unread(position, &task);
        let running = AbortOnDropHandle::new(tokio::spawn(self.run(task, unread.clone())));
        match running.await {
            Ok(reading) => reading,
            Err(error) => Reading {
                outcome: Err(error.into()),
                ..unread
            },
        }
    }

    async fn run(self: Arc<Self>, task: Task, mut reading: Reading) -> Reading {
        let is_refused = task
            .iter()
            .any(|input| matches!(input.content, Content::Refused(_)));
        tokio::select! {
            // Or a picture that is queued could be sent as the cancelled call before it ends.
            biased;
            () = self.cancel.cancelled(), if !is_refused => {}
            outcome = self.fill_in(&task, &mut reading) => {
                if let Err(failure) = outcome {
                    reading.outcome = Err(failure);
                }
            }
        }
        if reading.outcome.is_err() {
            reading.notes.clear();
        }
        reading
    }

    async fn changes_between(&self, views: &[View]) -> Option<String> {
        let [before, after] = views else { return None };
        if self.request.chain.main().is_ocr() {
            return None;
        }
        let difference = local::difference(before, after).await.ok()??;
        let changes = local::changes(&self.request.context, difference, [before, after], false);
        Some(changes.await.ok()?.text)
    }

    async fn fill_in(&self, task: &[Input], reading: &mut Reading) -> Result<()> {
        let kilobytes = task.iter().map(Input::bytes_to_load).sum::<u64>() / 1024;
        let _room = self
            .open_files
            .acquire_many(kilobytes.min(OPEN_FILES_KB.into()) as u32)
            .await;
        let mut views =
            try_join_all(task.iter().map(|input| input.open(&self.request.context))).await?;
        if task.len() > 1 {
            views = views
                .into_iter()
                .map(|view| view.one_of(task.len()))
                .collect();
        }

        let mut subjects = Vec::new();
        let mut substitutions = Vec::new();
        reading.subjects.clear();
        for (input, view) in task.iter().zip(&views) {
            let subject = Subject::of(view, input.paths.clone());
            reading.subjects.push(match &input.known_as {
                Some(original) => {
                    substitutions.push(Note::SmallerCopyRead { size: subject.size });
                    Subject {
                        crop: input.crop,
                        ..original.clone()
                    }
                }
                None => subject.clone(),
            });
            subjects.push(subject);
        }

        let walk = Walk::new(&self.request, &views, subjects, reading);
        let (answer, changes) = tokio::join!(walk.until_answered(), self.changes_between(&views));
        let mut answer = answer?;
        // OCR's own answer is made of them.
        if let Some(changes) = changes.filter(|_| answer.model != LOCAL_OCR) {
            answer.text.extend(["\n\n", &changes]);
        }
        reading.notes.extend(substitutions);
        reading.outcome = Ok(answer);
        Ok(())
    }
}

/// What is said of a task that gets no further.
fn unread(position: usize, task: &[Input]) -> Reading {
    Reading {
        position,
        sources: task
            .iter()
            .flat_map(|input| input.sources.clone())
            .collect(),
        subjects: task.iter().filter_map(Input::subject).collect(),
        outcome: Err(Failure::cancelled()),
        provenance: Provenance::Fresh,
        notes: Vec::new(),
        changes: None,
        usage: Usage::default(),
    }
}
