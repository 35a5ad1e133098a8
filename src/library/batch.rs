//! Reads many files into the library. Each answer is committed as it arrives.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use futures_util::StreamExt;
use rayon::prelude::*;
use serde::Serialize;

use super::{
    Id, Library, LibraryCache, answers,
    folders::Listing,
    runs::{self, Run},
};
use crate::{
    document::{Budget, Choice, Pages},
    error::{Blame, Code, Failure, Result, run_blocking},
    events::Activity,
    paths::PathText,
    picture::{self, Picture, Selection},
    reading::{Content, Context, Input, Note, Provenance, Reader, Reading, Reuse, Subject, Task},
    vision::{Earlier, Question, Usage},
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

#[derive(Serialize)]
pub struct Summary {
    #[serde(flatten)]
    pub counts: Counts,
    pub missing: Vec<PathText>,
    pub failures: Vec<FileFailure>,
    /// They lead outside the folder that was named.
    pub links_not_followed: Vec<PathText>,
    pub run_id: Id,
    pub usage: Usage,
}

#[derive(Default, Serialize)]
pub struct Counts {
    pub total: usize,
    pub read: usize,
    pub cached: usize,
    /// Of the cached: copies of an earlier picture.
    pub copies: usize,
    /// Answers that were cut off, or came from a fallback.
    pub with_notes: usize,
    pub failed: usize,
    /// Left for a later run, by `limit` or because the model kept failing.
    pub remaining: usize,
    pub ignored: usize,
    /// Of the ignored: PDFs, SVGs and videos in folders.
    pub ignored_documents: usize,
    /// Files with more pages than were read.
    pub read_in_part: usize,
}

#[derive(Serialize)]
pub struct FileFailure {
    pub path: PathText,
    #[serde(flatten)]
    pub failure: Failure,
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
    /// One subject for each page of all files with the same bytes, in the order of the first of each.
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

/// What there is to read in one file.
struct Contents {
    subjects: Vec<Subject>,
    has_more: bool,
}

impl Contents {
    /// Blocks.
    fn of(path: &Path, choice: &Choice, context: &Context) -> Result<Self> {
        let document = context.open_document(path)?;
        let Selection { pictures, notes } = match Selection::of(&document, choice) {
            // The pages that were named are those of the documents, and not of a photo among them.
            Err(failure) if failure.code == Code::BadArgument => {
                let only = Picture::first_of(&document)?;
                if only.page().is_some() {
                    return Err(failure);
                }
                Selection {
                    pictures: vec![only],
                    notes: Vec::new(),
                }
            }
            selection => selection?,
        };
        let views = pictures.into_iter().map(|picture| context.view(picture));
        Ok(Self {
            subjects: views.map(|view| Subject::of(&view, Vec::new())).collect(),
            has_more: notes
                .iter()
                .any(|note| matches!(note, picture::Note::Unseen(_))),
        })
    }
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

impl Summary {
    fn of(listing: &Listing, run: i64) -> Self {
        let mut summary = Self {
            counts: Counts {
                total: listing.files.len() + listing.failures.len(),
                ignored: listing.ignored,
                ignored_documents: listing.ignored_documents,
                ..Counts::default()
            },
            missing: listing
                .missing
                .iter()
                .map(|path| PathText::of(path))
                .collect(),
            failures: Vec::new(),
            links_not_followed: listing
                .outward_links
                .iter()
                .map(|it| PathText::of(it))
                .collect(),
            run_id: Id::Run(run),
            usage: Usage::default(),
        };
        for (path, failure) in &listing.failures {
            summary.fail(path, failure.clone());
        }
        summary
    }

    fn fail(&mut self, path: &Path, failure: Failure) {
        self.counts.failed += 1;
        self.failures.push(FileFailure {
            path: PathText::of(path),
            failure,
        });
    }
}
