//! Has one model, remote or local, look at pictures, and makes an [`Answer`] of what it says.

use super::{
    cache::Query,
    chain::Backend,
    context::Context,
    result::{Answer, Completeness, Note},
};
use crate::{
    config::LOCAL_OCR,
    error::Result,
    ocr,
    picture::{self, View},
    vision::{CutOff, RemoteModel, Summary, Usage},
};

const NO_TEXT: &str = "(OCR found no text in this image.)";

pub(super) async fn ask(
    context: &Context,
    query: &Query,
    views: &[View],
    usage: &mut Usage,
) -> Result<Answer> {
    match &query.model.backend {
        Backend::Unusable(failure) => Err(failure.clone()),
        Backend::Remote(remote) => ask_remotely(context, remote, query, views, usage).await,
        Backend::Ocr => {
            let answer = read_locally(context, views).await?;
            usage.calls += 1;
            Ok(answer)
        }
    }
}

async fn ask_remotely(
    context: &Context,
    model: &RemoteModel,
    query: &Query,
    views: &[View],
    usage: &mut Usage,
) -> Result<Answer> {
    let vision = &context.engine.vision;
    let response = vision.ask(model, &query.question, views, usage).await?;
    let completeness = match response.cut_offs().map(CutOff::is_by_chance).max() {
        None => Completeness::Whole,
        Some(true) => Completeness::Interrupted,
        Some(false) => Completeness::CutOff {
            max_tokens: query.model.max_tokens,
        },
    };
    Ok(Answer {
        text: response.text,
        model: query.model.label().into(),
        summary: response.summary,
        notes: response.remarks.into_iter().map(Note::from).collect(),
        completeness,
        transcripts: Vec::new(),
    })
}

async fn read_locally(context: &Context, views: &[View]) -> Result<Answer> {
    let mut texts = Vec::new();
    let mut transcripts = Vec::new();
    let mut notes = vec![Note::OcrOnly];
    let mut completeness = Completeness::Whole;
    for (number, view) in (1..).zip(views) {
        let weights = ocr::Source {
            settings: &context.config.ocr,
            network: &context.network,
            progress: &context.progress,
            deadline: context.config.timeout,
        };
        let transcript = context
            .engine
            .ocr
            .read(view, weights, context.config.timeout)
            .await?;
        let mut text = transcript.to_text();
        if text.is_empty() && transcript.stopped_at_y.is_none() {
            text = NO_TEXT.into();
        }
        texts.push(if views.len() > 1 {
            format!("Picture {number}:\n{text}")
        } else {
            text
        });
        if let Some(at_y) = transcript.stopped_at_y {
            notes.push(Note::OcrStopped { at_y });
            completeness = Completeness::Interrupted;
        }
        let first_of = view.picture().sequence().map(picture::Note::FirstOf);
        notes.extend(first_of.map(Note::Picture));
        transcripts.push(transcript);
    }
    if transcripts.iter().any(|it| !it.unread().is_empty()) {
        notes.push(Note::OcrUnread);
    }
    Ok(Answer {
        text: texts.join("\n\n"),
        model: LOCAL_OCR.into(),
        summary: Summary::default(),
        notes,
        completeness,
        transcripts,
    })
}
