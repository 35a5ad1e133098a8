//! Reads many files into the library. Each answer is committed as it arrives.

mod contents;
mod summary;

use std::{collections::HashMap, path::PathBuf, sync::Arc};

use futures_util::StreamExt;
use rayon::prelude::*;

use self::contents::Contents;
pub use self::summary::{Counts, Summary};
use super::{
    Id, Library, LibraryCache, answers,
    folders::Listing,
    runs::{self, Run},
};
use crate::{
    document::{Budget, Choice, Pages},
    error::{Blame, Code, Failure, Result, run_blocking},
    events::Activity,
    reading::{Content, Context, Input, Note, Provenance, Reader, Reading, Reuse, Subject, Task},
    vision::{Earlier, Question},
};

/// Each unread picture is billed, so more than this must be asked for by number.
pub const MAX_UNASKED: usize = 2000;
/// After this many failures in a row that are not the picture's own, the rest would only fail too.
const FAILURES_BEFORE_GIVING_UP: usize = 12;

/// A file is opened once for so many of its pages.
const PAGES_IN_A_TASK: usize = 32;

pub struct BatchRequest {
    pub paths: Vec<PathBuf>,
    pub question: String,
    pub force: bool,
    pub follows_up: Option<Id>,
    /// The most pictures to send to a model.
    pub limit: Option<usize>,
    /// Of each file that has several.
    pub pages: Option<Pages>,
    /// Also the PDFs, SVGs and videos in folders.
    pub takes_documents: bool,
}

/// The files with the same bytes, of a picture or page that has no answer yet.
struct Unread {
    subject: Subject,
    last_try: Option<i64>,
}

pub async fn read(
    context: &Arc<Context>,
    library: &Library,
    request: BatchRequest,
) -> Result<Summary> {
    let question = question(context, library, &request).await?;
    context.progress.report(Activity::ListingFiles, 0, 0);
    let choice = Choice {
        budget: request
            .pages
            .as_ref()
            .map_or(context.budget(), |_| Budget::UNLIMITED),
        pages: request.pages,
    };
    let lister = context.clone();
    let listing = run_blocking(move || {
        Ok(Listing::of(
            &request.paths,
            request.takes_documents,
            &lister,
        ))
    })
    .await?;
    let files = listing.files.clone();
    let run = library
        .run(|connection| Run::begin(connection, files))
        .await?;

    let run = Arc::new(run);
    let cache = LibraryCache::new(library.clone(), &context.config).for_run(run.clone());
    let reuse = if request.force {
        Reuse::Nothing
    } else {
        Reuse::AllThatWouldNotImprove
    };
    // Hours of OCR are not what someone who chose a model wants from its outage.
    let chain = context.chain().await.without_last_resort();
    let patience = FAILURES_BEFORE_GIVING_UP.max(chain.concurrency());
    let reader = Reader::new(context, question, Arc::new(cache.clone()), reuse)
        .await
        .with_chain(chain)
        .with_budget(Budget::UNLIMITED);
    let summary = Summary::of(&listing, run.id);
    let mut batch = Batch {
        library,
        run,
        reader,
        summary,
        patience,
        failures_in_a_row: 0,
    };

    let subjects = batch.identify(context, listing.files, choice).await?;
    let unread = batch.settle_known(subjects, cache).await?;
    let billed = unread.iter().filter(|it| !it.subject.is_only_text).count();
    if request.limit.is_none() && billed > MAX_UNASKED {
        return Err(Code::BadArgument.with_fix(
            format!("{billed} pictures are unread and each is billed; nothing was sent"),
            format!(
                "Pass a limit. Only the user can pass one over {MAX_UNASKED}, to `pi-vision read`."
            ),
        ));
    }
    batch
        .read_up_to(request.limit.unwrap_or(usize::MAX), &unread)
        .await;

    let counts = &mut batch.summary.counts;
    counts.remaining = counts.total - counts.read - counts.cached - counts.failed;
    Ok(batch.summary)
}

async fn question(
    context: &Context,
    library: &Library,
    request: &BatchRequest,
) -> Result<Question> {
    let mut question = Question::new(&request.question, context.config.language);
    question.wants_summary = true;
    if let Some(id) = request.follows_up {
        let row = id.of_one_answer()?;
        let stored = library
            .run(move |connection| answers::by_id(connection, row))
            .await?;
        let stored = stored.ok_or(id.unknown())?;
        let page = library
            .run(move |connection| answers::page_of(connection, row))
            .await?;
        question.follows_up = Some(Earlier {
            page,
            sha256: stored.sha256,
            question: stored.question,
            answer: stored.answer.text,
        });
    }
    Ok(question)
}

struct Batch<'a> {
    library: &'a Library,
    run: Arc<Run>,
    reader: Reader,
    summary: Summary,
    /// How many failures in a row end the run.
    patience: usize,
    failures_in_a_row: usize,
}

impl Batch<'_> {
    /// One subject for each page of all files with the same bytes, in the order of the files.
    async fn identify(
        &mut self,
        context: &Arc<Context>,
        files: Vec<PathBuf>,
        choice: Choice,
    ) -> Result<Vec<Subject>> {
        let context = context.clone();
        let opening = run_blocking(move || {
            let opened = files
                .into_par_iter()
                .map(|path| (Contents::of(&path, &choice, &context), path));
            Ok(opened.collect::<Vec<_>>())
        });
        let mut subjects = Vec::new();
        let mut places = HashMap::new();
        for (contents, path) in opening.await? {
            let contents = match contents {
                Ok(contents) => contents,
                Err(failure) => {
                    self.summary.fail(&path, failure);
                    continue;
                }
            };
            self.summary.counts.total += contents.subjects.len() - 1;
            self.summary.counts.read_in_part += usize::from(contents.has_more);
            for subject in contents.subjects {
                let key = (subject.sha256.clone(), subject.page_number());
                let place = *places.entry(key).or_insert(subjects.len());
                if place == subjects.len() {
                    subjects.push(subject);
                }
                subjects[place].paths.push(path.clone());
            }
        }
        Ok(subjects)
    }

    /// Files the pictures that have an answer under this run, all in one transaction. Returns the
    /// others, those first that no run has tried, so that refusals cannot keep them waiting.
    async fn settle_known(
        &mut self,
        subjects: Vec<Subject>,
        cache: LibraryCache,
    ) -> Result<Vec<Unread>> {
        let files: usize = subjects.iter().map(|subject| subject.paths.len()).sum();
        let reader = self.reader.clone();
        let settling = self.library.run(move |connection| {
            let transaction = connection.transaction()?;
            let mut unread = Vec::new();
            for subject in subjects {
                if !reader.would_reuse(&subject, |query| cache.find_in(&transaction, query))? {
                    let last_try = runs::last_try(&transaction, &subject.sha256)?;
                    unread.push(Unread { subject, last_try });
                }
            }
            transaction.commit()?;
            Ok(unread)
        });
        let mut unread = settling.await?;
        unread.sort_by_key(|picture| picture.last_try);
        let unread_files: usize = unread.iter().map(|it| it.subject.paths.len()).sum();
        self.summary.counts.cached = files - unread_files;
        Ok(unread)
    }

    /// A picture that turns out to be damaged, or a copy, leaves its place in `limit` to the next.
    async fn read_up_to(&mut self, mut limit: usize, mut unread: &[Unread]) {
        while limit > 0 && !unread.is_empty() {
            let (round, rest) = unread.split_at(limit.min(unread.len()));
            unread = rest;
            let files = round.chunk_by(|a, b| a.subject.sha256 == b.subject.sha256);
            let groups: Vec<&[Unread]> = files
                .flat_map(|pages| pages.chunks(PAGES_IN_A_TASK))
                .collect();
            let mut readings = self
                .reader
                .read(groups.iter().copied().map(task_for).collect());
            while let Some(reading) = readings.next().await {
                limit -= usize::from(reading.usage.calls > 0);
                let group = groups[reading.position];
                // A file that no longer opens gives one reading for all its pages.
                let pages = if reading.subjects.is_empty() {
                    group
                } else {
                    &group[..1]
                };
                for page in pages {
                    self.count(page, reading.clone()).await;
                }
                if self.failures_in_a_row >= self.patience {
                    return;
                }
            }
        }
    }

    async fn count(&mut self, picture: &Unread, reading: Reading) {
        let failure = failure_of(&reading);
        if failure.is_some() || reading.is_second_best() {
            let run = self.run.clone();
            let sha256 = picture.subject.sha256.clone();
            // Without it, the next run only has another order.
            let _ = self
                .library
                .run(move |connection| run.record_try(connection, &sha256))
                .await;
        }
        self.summary.usage += reading.usage;
        let paths = &picture.subject.paths;
        if let Some(failure) = failure {
            let is_likely_to_recur = match failure.blame {
                Blame::Picture => false,
                // It is the picture's own once it has happened twice.
                Blame::Unclear => picture.last_try.is_none(),
                Blame::Circumstances => true,
            };
            self.failures_in_a_row += usize::from(is_likely_to_recur);
            paths
                .iter()
                .for_each(|path| self.summary.fail(path, failure.clone()));
            return;
        }
        self.failures_in_a_row = 0;
        let counts = &mut self.summary.counts;
        let fresh = usize::from(reading.provenance == Provenance::Fresh);
        counts.read += fresh;
        counts.cached += paths.len() - fresh;
        counts.copies += usize::from(reading.provenance == Provenance::Copy);
        counts.with_notes += usize::from(reading.is_second_best());
    }
}

/// An answer that is not in the library is no use to a run.
fn failure_of(reading: &Reading) -> Option<&Failure> {
    let unsaved = reading.notes.iter().find_map(|note| match note {
        Note::NotSaved(failure) => Some(failure),
        _ => None,
    });
    reading.outcome.as_ref().err().or(unsaved)
}

/// For pages of one file.
fn task_for(pages: &[Unread]) -> Task {
    let Subject {
        sha256,
        paths,
        page,
        ..
    } = &pages[0].subject;
    let numbers = pages.iter().filter_map(|it| it.subject.page_number());
    vec![Input {
        sources: Vec::new(),
        content: Content::File {
            expected_sha256: Some(sha256.clone()),
        },
        paths: paths.clone(),
        pages: page.map(|_| numbers.collect()),
        crop: None,
        known_as: None,
    }]
}
