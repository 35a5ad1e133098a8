//! One message's images, from the moment they are seen until their report is ready.

use std::sync::Arc;

use futures_util::{
    FutureExt,
    future::{BoxFuture, join_all},
};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use super::{
    cache::SessionCache,
    entries::{Block, Entry, Reference},
    gather::{Gathered, Item, gather},
    message::{Attachment, Message},
    session::Session,
};
use crate::{
    config::Language,
    document::{Format, Opener},
    error::{Result, run_blocking},
    paths::PathText,
    picture::{Picture, View, copy},
    reading::{
        Context, Provenance, Reader, Reading, Reuse,
        report::{self, Report},
    },
    text::{count, one_line},
};

const PI_MAX_EDGE_PX: u32 = 2000;
/// Pi's limit is 4.5 MiB of base64.
const PI_MAX_BYTES: usize = 4608 * 1024 / 4 * 3;
const PI_FORMATS: [Format; 4] = [Format::Png, Format::Jpeg, Format::Gif, Format::WebP];

const PASTED_NAMES: &str = "(Images named in the pasted text were not read. If the user asks \
                            about one, use vision_analyze.)";

/// The calls run in the background, and stop if this is dropped.
pub struct Turn {
    readings: BoxFuture<'static, Result<Vec<Reading>>>,
    references: Vec<Reference>,
    language: Language,
    has_pasted_names: bool,
    cancel: CancellationToken,
    pub seen: Seen,
}

/// The message as it was when the turn started.
pub struct Seen {
    text: String,
    /// What Pi is left with.
    attachments: Vec<Attachment>,
    /// The pictures behind them, by index.
    views: Vec<(usize, View)>,
}

pub struct Handoff {
    pub block: Block,
    pub readings: Vec<Reading>,
}

impl Turn {
    /// `None` if there is nothing to say of the message.
    pub async fn start(
        context: &Arc<Context>,
        session: &Arc<Session>,
        cancel: &CancellationToken,
        message: Message,
    ) -> Result<Option<Self>> {
        if !message.origin.is_allowed(&context.config) {
            return Ok(None);
        }
        let mut seen = Seen {
            text: message.text.clone(),
            attachments: message.images.clone(),
            views: Vec::new(),
        };
        let Gathered {
            mut items,
            question,
            has_pasted_names,
        } = gather(context, message).await?;
        if items.is_empty() && !has_pasted_names {
            return Ok(None);
        }
        let ahead = take_drafts(&mut items, session, context);
        seen.views = items
            .iter()
            .filter_map(|it| it.held.zip(it.view.clone().ok()))
            .collect();
        let references = items
            .iter()
            .filter_map(|it| reference(it, seen.attachments.len()))
            .collect();
        keep_what_pi_does_not(&items, session);

        let language = question.language;
        let cache = Arc::new(SessionCache::new(session, &context.config, cancel));
        // Now, while Pi is still listening to this request, since this may ask for its logins.
        let reader = Reader::new(context, question, cache, Reuse::Whole).await;
        let views: Vec<_> = items.iter().map(|item| item.view.clone().ok()).collect();
        let tasks: Vec<_> = items
            .into_iter()
            .map(|item| vec![item.into_input(context)])
            .collect();
        let reading = reader
            .sharing_budget(&tasks)
            .cancelled_by(cancel.clone())
            .read_message(tasks, views);
        let waiting = cancel.clone().run_until_cancelled_owned(join_all(ahead));
        let reading = waiting.then(|_| reading);
        // Pi makes calls for us only while it waits for the report, which may be much later.
        let readings = if context.chain().await.needs_host() {
            reading.map(Ok).boxed()
        } else {
            AbortOnDropHandle::new(tokio::spawn(reading))
                .map(|outcome| Ok(outcome?))
                .boxed()
        };
        Ok(Some(Self {
            readings,
            references,
            language,
            has_pasted_names,
            cancel: cancel.clone(),
            seen,
        }))
    }

    pub fn is_cancelled(&self) -> bool {
        self.cancel.is_cancelled()
    }

    pub async fn finish(self, session: &Session) -> Result<Handoff> {
        let readings = self.readings.await?;
        let mut block = Block {
            text: PASTED_NAMES.into(),
            vision_handoff: self.references,
            vision_shorter: None,
        };
        if !readings.is_empty() {
            session.save(Entry::Shown {
                title: headline(&readings),
                text: report::for_person(&readings, self.language),
                failed: readings.iter().any(|reading| reading.outcome.is_err()),
            });
            let mut report = Report::of(&readings, self.language, true);
            if self.has_pasted_names {
                report = report.followed_by(PASTED_NAMES);
            }
            block.text = report.text;
            block.vision_shorter = Some(report.shorter);
        }
        Ok(Handoff { block, readings })
    }
}

impl Seen {
    /// Copies within Pi's limits, by index. They spare Pi seconds of shrinking the originals.
    pub async fn shrink_for_pi(&mut self) -> Vec<(usize, Attachment)> {
        let oversized = self
            .views
            .iter()
            .filter(|(_, view)| !suits_pi(view.picture()));
        let shrunk = join_all(
            oversized
                .clone()
                .map(|(_, it)| it.shrunk_to(PI_MAX_EDGE_PX)),
        )
        .await;
        let mut copies = Vec::new();
        for (&(index, _), prepared) in oversized.zip(shrunk) {
            let Ok(prepared) = prepared else { continue };
            let upload = &prepared.pieces[0].upload;
            let copy = Attachment {
                data: upload.base64().into(),
                mime_type: upload.mime().into(),
            };
            self.attachments[index] = copy.clone();
            copies.push((index, copy));
        }
        copies
    }

    /// Since then Pi may have shrunk or dropped images, and another extension replaced them.
    pub async fn is(&self, message: &Message, opener: &Opener) -> bool {
        if message.text != self.text || message.images.len() > self.attachments.len() {
            return false;
        }
        for image in &message.images {
            let is_unchanged = self
                .attachments
                .iter()
                .any(|known| known.data == image.data);
            if !is_unchanged && !self.has_original_of(image.clone(), opener.clone()).await {
                return false;
            }
        }
        true
    }

    async fn has_original_of(&self, image: Attachment, opener: Opener) -> bool {
        let Ok(smaller) = run_blocking(move || image.to_picture(&opener)).await else {
            return false;
        };
        for (_, view) in &self.views {
            let original = view.picture();
            if original.size() != smaller.size() && copy::is_rendition(original, &smaller).await {
                return true;
            }
        }
        false
    }
}

/// Goes on from the work that began in the editor. Returns the OCR that is under way, which must
/// not be started again. An upload that is under way is shared by itself.
fn take_drafts(
    items: &mut [Item],
    session: &Session,
    context: &Context,
) -> Vec<AbortOnDropHandle<()>> {
    let mut ahead = Vec::new();
    for view in items.iter_mut().flat_map(|item| &mut item.view) {
        let Some(draft) = session.drafts.take(view) else {
            continue;
        };
        *view = draft.view;
        if context.config.reads_by_ocr() {
            ahead.push(draft.work);
        } else {
            draft.work.detach();
        }
    }
    ahead
}

fn suits_pi(picture: &Picture) -> bool {
    let (width, height) = picture.size();
    width.max(height) <= PI_MAX_EDGE_PX
        && picture.document().bytes().len() < PI_MAX_BYTES
        && PI_FORMATS.contains(&picture.document().format())
}

fn reference(item: &Item, held_count: usize) -> Option<Reference> {
    let picture = item.view.as_ref().ok()?.picture();
    Some(Reference {
        sha256: picture.sha256().into(),
        size: Some(picture.size()),
        path: item
            .path
            .as_deref()
            .map(|path| PathText::of(path).to_string()),
        held: item.held.map(|index| (index, held_count)),
    })
}

/// Files may vanish, and Pi stores only a smaller copy of what does not suit it.
fn keep_what_pi_does_not(items: &[Item], session: &Session) {
    for item in items {
        let Ok(view) = &item.view else { continue };
        if item.path.is_some() || !suits_pi(view.picture()) {
            session.originals.keep(view.picture(), item.path.clone());
        }
    }
}

/// One line for the TUI's collapsed entry.
fn headline(readings: &[Reading]) -> String {
    let mut listed = Vec::new();
    for reading in readings {
        let state = match &reading.outcome {
            Ok(answer) if reading.provenance == Provenance::Fresh => answer.model.clone(),
            Ok(answer) => format!("{}, cached", answer.model),
            Err(failure) => format!("not read: {}", failure.code),
        };
        let entry = format!("{} ({state})", report::name_of(reading));
        // The pages of one file.
        if !listed.contains(&entry) {
            listed.push(entry);
        }
    }
    let read = readings
        .iter()
        .filter(|reading| reading.outcome.is_ok())
        .count();
    let nouns = readings.iter().map(noun_for);
    let shared = nouns.reduce(|all, next| if all == next { all } else { "image" });
    let noun = shared.unwrap_or("image");
    one_line(
        &format!("Read {}: {}", count(read, noun), listed.join(", ")),
        200,
    )
}

fn noun_for(reading: &Reading) -> &'static str {
    match reading.subjects.first().and_then(|subject| subject.page) {
        Some(page) if page.millis.is_some() => "frame",
        Some(_) => "page",
        None => "image",
    }
}
