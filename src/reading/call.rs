//! Has one model, remote or local, look at pictures, and makes an [`Answer`] of what it says.

use super::{
    cache::Query,
    chain::Backend,
    context::Context,
    local, print,
    result::{Answer, Completeness, Note},
};
use crate::{
    config::LOCAL_OCR,
    error::Result,
    picture::{self, View},
    vision::{CutOff, RemoteModel, Summary, Usage},
};

const EMPTY_PAGE: &str = "(This page is empty.)";
const NO_TEXT: &str = "(OCR found no text in this image.)";

pub(super) async fn ask(
    context: &Context,
    query: &Query,
    views: &[View],
    usage: &mut Usage,
) -> Result<Answer> {
    let mut answer = match &query.model.backend {
        Backend::Unusable(failure) => return Err(failure.clone()),
        Backend::Remote(remote) => ask_remotely(context, remote, query, views, usage).await?,
        Backend::OwnText => own_text(query, &views[0]),
        Backend::Ocr => {
            let answer = read_locally(context, views).await?;
            usage.calls += 1;
            answer
        }
    };
    let gaps = views.iter().flat_map(|view| view.picture().gaps());
    answer.notes.extend(gaps.map(Note::Picture));
    Ok(answer)
}

fn own_text(query: &Query, view: &View) -> Answer {
    Answer {
        text: print::text_of(view).unwrap_or_else(|| EMPTY_PAGE.into()),
        model: query.model.label().into(),
        summary: Summary::default(),
        notes: vec![Note::OwnText],
        completeness: Completeness::Whole,
        transcripts: Vec::from_iter(print::transcript_of(view)),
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
    let own_text = match views {
        [view] => print::text_of(view),
        _ => None,
    };
    let text = match own_text {
        Some(own) => format!(
            "The page's own text:\n{own}\n\nWhat the page shows:\n{}",
            response.text
        ),
        None => response.text,
    };
    Ok(Answer {
        text,
        model: query.model.label().into(),
        summary: response.summary,
        notes: response.remarks.into_iter().map(Note::from).collect(),
        completeness,
        transcripts: Vec::new(),
    })
}

async fn read_locally(context: &Context, views: &[View]) -> Result<Answer> {
    let mut answer = Answer {
        text: String::new(),
        model: LOCAL_OCR.into(),
        summary: Summary::default(),
        notes: vec![Note::OcrOnly],
        completeness: Completeness::Whole,
        transcripts: Vec::new(),
    };
    let mut paragraphs = Vec::new();
    if let [before, after] = views
        && let Some(difference) = local::difference(before, after).await?
    {
        let changes = local::changes(context, difference, [before, after], true).await?;
        if changes.is_complete {
            return Ok(Answer {
                text: changes.text,
                ..answer
            });
        }
        paragraphs.push(changes.text);
    }
    for (number, view) in (1..).zip(views) {
        let transcript = local::survey(context, view, None).await?.transcript.clone();
        let mut text = print::with_remarks(transcript.to_text(), view);
        if text.is_empty() && transcript.stopped_at_y.is_none() {
            text = NO_TEXT.into();
        }
        paragraphs.push(if views.len() > 1 {
            format!("Picture {number}:\n{text}")
        } else {
            text
        });
        if let Some(at_y) = transcript.stopped_at_y {
            answer.notes.push(Note::OcrStopped { at_y });
            answer.completeness = Completeness::Interrupted;
        }
        answer.notes.extend(
            view.reduced_size()
                .map(|size| Note::Picture(picture::Note::Shrunk(size))),
        );
        answer.transcripts.push(transcript);
    }
    if answer.transcripts.iter().any(|it| !it.unread().is_empty()) {
        answer.notes.push(Note::OcrUnread);
    }
    answer.text = paragraphs.join("\n\n");
    Ok(answer)
}
