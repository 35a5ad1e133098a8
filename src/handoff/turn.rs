//! One message's images, from the moment they are seen until their report is ready.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use futures_util::{
    FutureExt,
    future::{BoxFuture, Shared, join_all},
};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use super::{
    Attachment, Message, Session,
    entries::{Block, Entry, Reference},
    gather::{Item, gather, over_the_limit},
    report::{self, PictureFacts, Section},
};
use crate::{
    config::{Language, Limits},
    error::Code,
    picture::{Picture, View, likeness},
    secret::sha256_hex,
    vision::{Context, Job},
};

const PI_MAX_EDGE_PX: u32 = 2000;
/// Pi's limit is 4.5 MiB of base64.
const PI_MAX_BYTES: usize = 4608 * 1024 / 4 * 3;
const PI_FORMATS: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

/// The calls run in the background, and stop if this is dropped.
pub struct Turn {
    reading: Shared<BoxFuture<'static, Vec<Section>>>,
    /// By index among the message's images: those that Pi would have to shrink or convert.
    oversized: Vec<(usize, View)>,
    references: Vec<Reference>,
    language: Language,
    cancel: CancellationToken,
    /// The message as it was: its text, its pictures, and the hashes of what Pi was left with.
    text: String,
    held: Vec<Arc<Picture>>,
    held_count: usize,
    handed_hashes: Vec<String>,
    reads: usize,
}

pub struct Handoff {
    pub block: Block,
    pub sections: Vec<Section>,
}

impl Turn {
    /// `None` if the message has no picture. At most `allowance` are read.
    pub async fn start(
        context: &Arc<Context>,
        session: &Arc<Session>,
        cancel: CancellationToken,
        message: Message,
        allowance: usize,
    ) -> Option<Self> {
        let (text, held_count) = (message.text.clone(), message.images.len());
        let (items, question) = gather(context, message, allowance).await;
        if items.is_empty() {
            return None;
        }
        // Now, while Pi is still listening to this request for what we need to ask it.
        let needs_pi = context.chain().await.needs_pi();

        let (mut oversized, mut references) = (Vec::new(), Vec::new());
        for (item, view) in items
            .iter()
            .filter_map(|item| Some((item, item.view.as_ref().ok()?)))
        {
            let picture = view.picture();
            let (width, height) = picture.size();
            let suits_pi = width.max(height) <= PI_MAX_EDGE_PX
                && picture.byte_len() < PI_MAX_BYTES
                && PI_FORMATS.contains(&picture.mime());
            oversized.extend(
                item.held
                    .filter(|_| !suits_pi)
                    .map(|index| (index, view.clone())),
            );
            if item.held.is_none() || item.path.is_some() || !suits_pi {
                session.keep(picture, item.path.clone());
            }
            references.push(Reference {
                sha256: picture.sha256().into(),
                size: picture.size(),
                path: item.path.as_ref().map(|path| path.to_string_lossy().into()),
                held: item.held.map(|index| (index, held_count)),
            });
        }

        let held = items
            .iter()
            .filter(|item| item.held.is_some())
            .flat_map(|item| &item.view);
        let held: Vec<Arc<Picture>> = held.map(|view| view.picture().clone()).collect();
        let handed_hashes = held
            .iter()
            .map(|picture| picture.sha256().to_owned())
            .collect();
        let reads = items
            .iter()
            .filter(|item| item.view.is_ok() && !item.is_skipped)
            .count();
        let (language, question) = (question.language, Arc::new(question));
        let (context, session, token) = (context.clone(), session.clone(), cancel.clone());
        let reading = async move {
            let done = AtomicU64::new(0);
            let report_progress = |step| {
                context.host.progress(
                    "Reading images",
                    done.fetch_add(step, Ordering::Relaxed) + step,
                    reads as u64,
                )
            };
            let (context, session, question, token, report_progress) =
                (&context, &session, &question, &token, &report_progress);
            let read = |Item {
                            sources,
                            view,
                            is_skipped,
                            ..
                        }| async move {
                let pictures = view.iter().map(PictureFacts::from).collect();
                let (outcome, is_cached) = match view {
                    Err(failure) => (Err(failure), false),
                    Ok(_) if is_skipped => (Err(over_the_limit(context)), false),
                    Ok(view) => {
                        let looked = session
                            .look(
                                context,
                                Job {
                                    views: vec![view],
                                    question: question.clone(),
                                },
                                token,
                            )
                            .await;
                        report_progress(1);
                        looked
                    }
                };
                Section {
                    sources,
                    pictures,
                    outcome,
                    is_cached,
                }
            };
            report_progress(0);
            join_all(items.into_iter().map(read)).await
        };
        // Pi makes calls for us only while it waits for the report, which for a queued message may be much later.
        let in_background = |reading| {
            AbortOnDropHandle::new(tokio::spawn(reading))
                .map(|done| done.expect("reading does not panic"))
        };
        let reading = if needs_pi {
            reading.boxed()
        } else {
            in_background(reading).boxed()
        };
        Some(Self {
            reading: reading.shared(),
            oversized,
            references,
            language,
            cancel,
            text,
            held,
            held_count,
            handed_hashes,
            reads,
        })
    }

    /// Copies within Pi's limits, by index. They spare Pi seconds of shrinking the originals itself.
    pub async fn copies_for_pi(&mut self) -> Vec<(usize, Attachment)> {
        let shrinking = self
            .oversized
            .iter()
            .map(|(_, view)| view.shrunk_to(PI_MAX_EDGE_PX));
        let shrunk = join_all(shrinking).await;
        let mut copies = Vec::new();
        for ((index, _), prepared) in self.oversized.drain(..).zip(shrunk) {
            if let Some(upload) = prepared
                .as_ref()
                .ok()
                .and_then(|prepared| prepared.uploads.first())
            {
                self.handed_hashes.push(sha256_hex(upload.bytes()));
                copies.push((
                    index,
                    Attachment {
                        data: upload.base64(),
                        mime_type: upload.mime().into(),
                    },
                ));
            }
        }
        copies
    }

    /// Whether this is the work for `message`. Pi may have shrunk its images since, and another extension changed them.
    pub async fn covers(&self, message: &Message, limits: &Limits) -> bool {
        if self.cancel.is_cancelled()
            || message.text != self.text
            || message.images.len() > self.held_count
        {
            return false;
        }
        for arrived in message
            .images
            .iter()
            .filter_map(|image| image.to_picture(limits).ok())
        {
            let mut is_known = self
                .handed_hashes
                .iter()
                .any(|hash| hash == arrived.sha256());
            for held in self
                .held
                .iter()
                .filter(|held| held.size() != arrived.size())
            {
                is_known = is_known || likeness::is_rendition(held, &arrived).await;
            }
            if !is_known {
                return false;
            }
        }
        true
    }

    pub async fn finish(self, session: &Session) -> Handoff {
        let sections = self.reading.await;
        let text = report::render(&sections, self.language);
        let failed = sections.iter().any(|section| section.outcome.is_err());
        session.save(Entry::Shown {
            title: report::headline(&sections),
            text: text.clone(),
            failed,
        });
        Handoff {
            block: Block {
                text,
                vision_handoff: self.references,
            },
            sections,
        }
    }
}

/// Reports on stored messages that no hook saw, by the shim's keys. The newest have first claim on the limit.
pub async fn cover_history(
    context: &Arc<Context>,
    session: &Arc<Session>,
    cancel: &CancellationToken,
    messages: Vec<(String, Message)>,
) -> Vec<(String, Handoff)> {
    let mut allowance = context.config.max_images_per_turn;
    let mut turns = Vec::new();
    for (key, message) in messages.into_iter().rev() {
        if let Some(turn) = Turn::start(context, session, cancel.clone(), message, allowance).await
        {
            allowance -= turn.reads;
            turns.push((key, turn));
        }
    }
    let finishing = turns
        .into_iter()
        .rev()
        .map(|(key, turn)| async move { (key, turn.finish(session).await) });
    let covers = join_all(finishing).await;
    for (key, handoff) in &covers {
        // A failure that may pass is not stored, so that the picture gets another chance.
        let is_settled = |section: &Section| match &section.outcome {
            Ok(answer) => !answer.is_stand_in(),
            Err(failure) => matches!(
                failure.code,
                Code::Skipped | Code::InvalidImage | Code::UnsupportedFormat | Code::ImageTooLarge
            ),
        };
        if handoff.sections.iter().all(is_settled) {
            session.save(Entry::Cover {
                key: key.clone(),
                block: handoff.block.clone(),
            });
        }
    }
    covers
}
