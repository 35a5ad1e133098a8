//! The one scheduler: how many pictures are open, prepared and asked about at once.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use futures_util::{Stream, StreamExt, future::try_join_all, stream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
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
    document::Budget,
    error::{Failure, Result},
    events::Activity,
    picture::{self, View},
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
    budget: Budget,
}

/// What a model is shown at once.
struct Look {
    inputs: Vec<Input>,
    views: Vec<View>,
    /// On a document's last page: what is not read of it.
    left_out: Vec<picture::Note>,
    /// Its files' share of [`OPEN_FILES_KB`].
    _room: Arc<OwnedSemaphorePermit>,
}

impl Look {
    /// There is one view for each input.
    fn at(inputs: &[Input], views: Vec<View>, room: Arc<OwnedSemaphorePermit>) -> Self {
        let pairs = inputs.iter().zip(&views);
        Self {
            inputs: pairs
                .map(|(input, view)| input.narrowed_to(view.clone()))
                .collect(),
            views,
            left_out: Vec::new(),
            _room: room,
        }
    }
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
            budget: context.budget(),
            open_files: Semaphore::new(OPEN_FILES_KB as usize).into(),
        }
    }

    pub fn with_chain(mut self, chain: Arc<Chain>) -> Self {
        self.request.chain = chain;
        self
    }

    pub fn with_budget(self, budget: Budget) -> Self {
        Self { budget, ..self }
    }

    /// For tasks that go into one message, whose documents have one budget between them.
    pub fn sharing_budget(self, tasks: &[Task]) -> Self {
        let documents = tasks.iter().flatten().filter(|it| it.has_pages()).count();
        let budget = self.budget.split_among(documents);
        self.with_budget(budget)
    }

    /// After `cancel`, each task that is left still gives a reading, which says it was cancelled.
    pub fn cancelled_by(self, cancel: CancellationToken) -> Self {
        Self { cancel, ..self }
    }

    /// One reading for each task, or for each of its pages, as they finish. Nothing starts until
    /// the stream is polled, and dropping it ends every call that nobody else waits for.
    pub fn read(&self, tasks: Vec<Task>) -> impl Stream<Item = Reading> + Send + use<> {
        let total = Arc::new(AtomicU64::new(tasks.len() as u64));
        let context = self.request.context.clone();
        context
            .progress
            .report(Activity::Reading, 0, tasks.len() as u64);
        let reader = Arc::new(self.clone());
        let growing = total.clone();
        let running = stream::iter(tasks)
            .enumerate()
            .map(move |(position, task)| {
                reader
                    .clone()
                    .read_task(position, task, growing.clone())
                    .boxed()
            });
        running
            .flatten_unordered(self.window())
            .enumerate()
            .map(move |(finished, reading)| {
                context.meter.count(&reading);
                let total = total.load(Ordering::Relaxed);
                context
                    .progress
                    .report(Activity::Reading, finished as u64 + 1, total);
                reading
            })
    }

    /// More than the model takes, so that the next ones are prepared while these are answered.
    fn window(&self) -> usize {
        let concurrency = self.request.chain.concurrency();
        concurrency + concurrency.div_ceil(2)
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
        let earlier = views.len().saturating_sub(tasks.len());
        let comparing = cancel.run_until_cancelled(local::changes_in_message(&context, &views));
        // After OCR, its transcripts serve the comparison too. A vision model leaves time for it.
        let (mut readings, changes) = if self.request.chain.main().is_ocr() {
            (self.read_in_order(tasks).await, comparing.await)
        } else {
            tokio::join!(self.read_in_order(tasks), comparing)
        };
        for reading in &mut readings {
            reading.changes = changes
                .as_ref()
                .and_then(|all| all.get(earlier + reading.position)?.clone());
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
        let subjects = std::slice::from_ref(subject);
        let request = self.request.for_subjects(subjects);
        for model in request.chain.up_to_first_usable() {
            let stored = find(&request.query(subjects, model))?;
            if stored.is_some_and(|answer| self.request.reuse.accepts(&answer, model)) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Adds a document's further pages to `total`.
    fn read_task(
        self: Arc<Self>,
        position: usize,
        task: Task,
        total: Arc<AtomicU64>,
    ) -> impl Stream<Item = Reading> {
        let window = self.window();
        let opening = async move {
            let looks = match spawn(self.clone().open_unless_cancelled(task.clone())).await {
                Ok(looks) => looks,
                Err(failure) => {
                    let refused = Reading {
                        outcome: Err(failure),
                        ..unread(position, &task)
                    };
                    return stream::iter([refused]).boxed();
                }
            };
            total.fetch_add(looks.len() as u64 - 1, Ordering::Relaxed);
            let readings =
                stream::iter(looks).map(move |look| self.clone().read_look(position, look));
            readings.buffered(window).boxed()
        };
        stream::once(opening).flatten()
    }

    async fn open_unless_cancelled(self: Arc<Self>, task: Task) -> Result<Vec<Look>> {
        for input in &task {
            if let Content::Refused(failure) = &input.content {
                return Err(failure.clone());
            }
        }
        let opening = self.cancel.run_until_cancelled(self.open(&task));
        opening.await.unwrap_or_else(|| Err(Failure::cancelled()))
    }

    /// One look for a comparison, and else one for each page.
    async fn open(&self, task: &[Input]) -> Result<Vec<Look>> {
        let context = &self.request.context;
        let kilobytes = task.iter().map(Input::bytes_to_load).sum::<u64>() / 1024;
        let room = self
            .open_files
            .clone()
            .acquire_many_owned(kilobytes.min(OPEN_FILES_KB.into()) as u32);
        let room = Arc::new(room.await.expect("it is never closed"));
        let [input] = task else {
            let views = try_join_all(task.iter().map(|input| input.open_one(context))).await?;
            let views = views.into_iter().map(|view| view.one_of(task.len()));
            let mut look = Look::at(task, views.collect(), room);
            if look.inputs.iter().any(Input::has_pages) {
                look.left_out.push(picture::Note::OtherPages);
            }
            return Ok(vec![look]);
        };
        let opened = input.open(context, self.budget).await?;
        let mut looks: Vec<Look> = opened
            .views
            .into_iter()
            .map(|view| Look::at(task, vec![view], room.clone()))
            .collect();
        looks.last_mut().expect("there is a view").left_out = opened.notes;
        Ok(looks)
    }

    async fn read_look(self: Arc<Self>, position: usize, look: Look) -> Reading {
        let unread = unread(position, &look.inputs);
        let left_out = look.left_out.clone();
        let outcome = spawn(self.answer(look, unread.clone())).await;
        let mut reading = outcome.unwrap_or_else(|failure| Reading {
            outcome: Err(failure),
            ..unread
        });
        if reading.outcome.is_err() {
            reading.notes.clear();
        }
        reading
            .notes
            .extend(left_out.into_iter().map(Note::Picture));
        reading
    }

    async fn answer(self: Arc<Self>, look: Look, mut reading: Reading) -> Result<Reading> {
        tokio::select! {
            // Or a picture that is queued could be sent as the cancelled call before it ends.
            biased;
            () = self.cancel.cancelled() => {}
            outcome = self.fill_in(&look, &mut reading) => {
                if let Err(failure) = outcome {
                    reading.outcome = Err(failure);
                }
            }
        }
        Ok(reading)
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

    async fn fill_in(&self, look: &Look, reading: &mut Reading) -> Result<()> {
        let Look { inputs, views, .. } = look;
        let mut subjects = Vec::new();
        let mut substitutions = Vec::new();
        reading.subjects.clear();
        for (input, view) in inputs.iter().zip(views) {
            let subject = Subject::of(view, input.paths.clone());
            if input.known_as.is_some() {
                substitutions.push(Note::SmallerCopyRead { size: subject.size });
            }
            reading.subjects.push(as_reported(input, &subject));
            subjects.push(subject);
        }

        let request = self.request.for_subjects(&subjects);
        let walk = Walk::new(&request, views, subjects, reading);
        let (answer, changes) = tokio::join!(walk.until_answered(), self.changes_between(views));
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

/// On a task of its own, so that it has any core, and a panic spoils one reading only.
async fn spawn<T: Send + 'static>(
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> Result<T> {
    AbortOnDropHandle::new(tokio::spawn(work)).await?
}

/// The original, if `subject` is a smaller copy that is read in its place.
fn as_reported(input: &Input, subject: &Subject) -> Subject {
    match &input.known_as {
        Some(original) => Subject {
            crop: input.crop,
            page: subject.page,
            ..original.clone()
        },
        None => subject.clone(),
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
