//! Reads many files into the library, committing each answer as it arrives.

use std::{collections::HashMap, path::PathBuf, sync::Arc};

use futures_util::{StreamExt, stream};
use rayon::prelude::*;
use serde::Serialize;
use tokio::sync::Semaphore;
use tokio_util::task::AbortOnDropHandle;

use super::{
    Id, Library, Looked, Reader,
    store::{self, Sighting},
    walk::walk,
};
use crate::{
    error::{Code, Failure, Result},
    picture::run_blocking,
    vision::{Context, Purpose, Question, Usage},
};

/// Each unread picture is billed, so more than this must be asked for by number.
pub const MAX_UNASKED: usize = 2000;
/// Originals in memory at once.
const IN_FLIGHT_KB: u32 = 128 * 1024;
/// After this many failures in a row that are not the picture's fault, the rest would only fail too.
const FAILURES_BEFORE_GIVING_UP: usize = 12;

pub struct Request {
    pub paths: Vec<PathBuf>,
    pub question: String,
    pub force: bool,
    pub follows_up: Option<Id>,
    /// The most pictures to send to a model.
    pub limit: Option<usize>,
}

#[derive(Default, Serialize)]
pub struct Summary {
    pub total: usize,
    pub read: usize,
    pub cached: usize,
    /// Of the cached: recompressed or shrunken copies of an earlier picture.
    pub copies: usize,
    /// Of the read: answers that were cut off, or came from a fallback.
    pub with_notes: usize,
    pub failed: usize,
    /// Left for a later run, by `limit` or because the model kept failing.
    pub remaining: usize,
    pub ignored: usize,
    pub missing: Vec<String>,
    pub failures: Vec<FileFailure>,
    pub run_id: String,
    pub usage: Usage,
}

#[derive(Serialize)]
pub struct FileFailure {
    pub path: String,
    #[serde(flatten)]
    pub failure: Failure,
}

/// Files with the same bytes.
struct Group {
    sha256: String,
    kilobytes: u32,
    sightings: Vec<Sighting>,
    reader: Arc<Reader>,
}

pub async fn read(context: &Arc<Context>, library: &Library, request: Request) -> Result<Summary> {
    let readers = Readers::new(context, library, &request).await?;
    let run = library
        .run(|connection| store::begin_run(connection))
        .await?;
    let mut summary = Summary {
        run_id: Id::Run(run).to_string(),
        ..Summary::default()
    };
    context.host.progress("Looking through the files", 0, 0);
    let groups = group_files(context, request.paths, run, &readers, &mut summary).await?;
    let mut unread = settle_known(library, groups, &mut summary).await?;

    if request.limit.is_none() && unread.len() > MAX_UNASKED {
        let cause = format!(
            "{} pictures are unread and each is billed; nothing was sent",
            unread.len()
        );
        return Err(Code::BadArgument.with_fix(
            cause,
            format!("To read more than {MAX_UNASKED}, pass a limit."),
        ));
    }
    unread.truncate(request.limit.unwrap_or(MAX_UNASKED));
    read_unread(context, unread, &mut summary).await;
    summary.remaining = summary.total - summary.read - summary.cached - summary.failed;
    Ok(summary)
}

/// The earlier answer goes only with the picture that it was about.
struct Readers {
    usual: Arc<Reader>,
    follow_up: Option<(String, Arc<Reader>)>,
}

impl Readers {
    async fn new(context: &Arc<Context>, library: &Library, request: &Request) -> Result<Self> {
        // Hours of OCR are not what someone who chose a model wants from its outage.
        let chain = context.chain().await.without_last_resort();
        let reader = |earlier| {
            let question = Question::new(
                &request.question,
                context.config.language,
                Purpose::Library { earlier },
            );
            Arc::new(Reader::new(
                context,
                library,
                chain.clone(),
                question,
                request.force,
            ))
        };
        let earlier = match request.follows_up {
            None => None,
            Some(id @ Id::Result(row)) => Some(
                library
                    .run(move |it| store::by_id(it, row))
                    .await?
                    .ok_or(id.unknown())?,
            ),
            Some(run) => {
                return Err(Code::BadArgument.because(format!(
                    "{run} is a whole run; a follow-up needs one res_ id"
                )));
            }
        };
        let follow_up = earlier.map(|stored| {
            (
                stored.sha256,
                reader(Some((stored.question, stored.answer.text))),
            )
        });
        Ok(Self {
            usual: reader(None),
            follow_up,
        })
    }

    fn for_picture(&self, sha256: &str) -> Arc<Reader> {
        self.follow_up
            .as_ref()
            .filter(|(about, _)| about == sha256)
            .map_or(&self.usual, |(_, reader)| reader)
            .clone()
    }
}

async fn group_files(
    context: &Arc<Context>,
    paths: Vec<PathBuf>,
    run: i64,
    readers: &Readers,
    summary: &mut Summary,
) -> Result<Vec<Group>> {
    let context = context.clone();
    let (walk, checked) = run_blocking(move || {
        let walk = walk(&paths, &context);
        let check = |path: &PathBuf| {
            context
                .open(path)
                .map(|it| (it.sha256().to_owned(), (it.byte_len() / 1024) as u32))
        };
        let checked: Vec<_> = walk.files.par_iter().map(check).collect();
        Ok((walk, checked))
    })
    .await?;
    summary.total = walk.files.len() + walk.failures.len();
    summary.ignored = walk.ignored;
    summary.missing = walk
        .missing
        .iter()
        .map(|path| path.display().to_string())
        .collect();
    walk.failures
        .into_iter()
        .for_each(|(path, failure)| summary.fail(&path, failure));

    let mut groups: Vec<Group> = Vec::new();
    let mut places = HashMap::new();
    for ((position, path), checked) in (0..).zip(walk.files).zip(checked) {
        match checked {
            Err(failure) => summary.fail(&path, failure),
            Ok((sha256, kilobytes)) => {
                let place = *places.entry(sha256.clone()).or_insert_with(|| {
                    groups.push(Group {
                        reader: readers.for_picture(&sha256),
                        sha256,
                        kilobytes,
                        sightings: Vec::new(),
                    });
                    groups.len() - 1
                });
                groups[place].sightings.push(Sighting {
                    path,
                    run_and_position: Some((run, position)),
                });
            }
        }
    }
    Ok(groups)
}

/// Files the groups that have an answer under this run, and returns the others.
async fn settle_known(
    library: &Library,
    groups: Vec<Group>,
    summary: &mut Summary,
) -> Result<Vec<Group>> {
    let settling = library.run(move |connection| {
        let transaction = connection.transaction()?;
        let (mut unread, mut cached) = (Vec::new(), 0);
        for group in groups {
            match store::find(&transaction, &group.sha256, &group.reader.variant(&[]))?
                .filter(|stored| group.reader.is_content_with(stored))
            {
                Some(stored) => {
                    store::note_sightings(
                        &transaction,
                        stored.id,
                        &group.sha256,
                        &group.sightings,
                    )?;
                    cached += group.sightings.len();
                }
                None => unread.push(group),
            }
        }
        transaction.commit()?;
        Ok((unread, cached))
    });
    let unread;
    (unread, summary.cached) = settling.await?;
    Ok(unread)
}

async fn read_unread(context: &Arc<Context>, unread: Vec<Group>, summary: &mut Summary) {
    let Some(width) = unread.first().map(|group| group.reader.chain.width()) else {
        return;
    };
    let total = unread.len() as u64;
    let memory = Arc::new(Semaphore::new(IN_FLIGHT_KB as usize));
    let spawn = |group: Group| AbortOnDropHandle::new(tokio::spawn(group.read(memory.clone())));
    // More than the limit, so that the next pictures are prepared while these are answered.
    let mut results = stream::iter(unread)
        .map(spawn)
        .buffer_unordered(width + width.div_ceil(2));
    let (mut done, mut failures_in_a_row) = (0, 0);
    context.host.progress("Reading images", done, total);
    while let Some(Ok((sightings, looked))) = results.next().await {
        done += 1;
        context.host.progress("Reading images", done, total);
        summary.usage += looked.usage;
        match looked.unsaved.map_or(looked.outcome, Err) {
            Ok(answer) => {
                failures_in_a_row = 0;
                summary.read += usize::from(!looked.is_cached);
                summary.cached += sightings.len() - usize::from(!looked.is_cached);
                summary.copies += usize::from(looked.is_copy);
                summary.with_notes +=
                    usize::from(answer.is_cut_off || !answer.passed_over.is_empty());
            }
            Err(failure) => {
                let is_the_pictures_fault = matches!(
                    failure.code,
                    Code::InvalidImage | Code::ImageTooLarge | Code::FileNotFound
                );
                failures_in_a_row += usize::from(!is_the_pictures_fault);
                sightings
                    .iter()
                    .for_each(|sighting| summary.fail(&sighting.path, failure.clone()));
                if failures_in_a_row >= FAILURES_BEFORE_GIVING_UP.max(width) {
                    break;
                }
            }
        }
    }
}

impl Group {
    async fn read(self, memory: Arc<Semaphore>) -> (Vec<Sighting>, Looked) {
        let _held = memory.acquire_many(self.kilobytes.min(IN_FLIGHT_KB)).await;
        let (context, path) = (self.reader.context.clone(), self.sightings[0].path.clone());
        let looked =
            match run_blocking(move || context.open(&path)).await {
                Ok(picture) if picture.sha256() == self.sha256 => {
                    self.reader
                        .ask(
                            vec![self.reader.context.view(picture)],
                            self.sightings.clone(),
                        )
                        .await
                }
                Ok(_) => Looked::of(Err(Code::InvalidImage
                    .with_fix("The file changed during the run", "Read it again."))),
                Err(failure) => Looked::of(Err(failure)),
            };
        (self.sightings, looked)
    }
}

impl Summary {
    fn fail(&mut self, path: &std::path::Path, failure: Failure) {
        self.failed += 1;
        self.failures.push(FileFailure {
            path: path.display().to_string(),
            failure,
        });
    }
}
