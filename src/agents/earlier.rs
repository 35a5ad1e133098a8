//! An answer that another place's report was made from, so that one picture costs one call.

use async_trait::async_trait;

use crate::{
    error::Result,
    library::{StoredAnswer, StoredReport},
    reading::{Answer, Cache, Completeness, Note, Query, Reading, Record},
};

pub(super) struct Earlier(pub Option<StoredReport>);

#[async_trait]
impl Cache for Earlier {
    async fn find(&self, query: &Query) -> Option<Answer> {
        // One place may have led to the original, and the other only to the client's copy.
        let report = self
            .0
            .as_ref()
            .filter(|it| it.sha256 == query.subjects[0].sha256)?;
        let page = query.subjects[0].page_number();
        let stored = report.answer.iter().flatten().find(|it| it.page == page)?;
        let StoredAnswer {
            text, model, notes, ..
        } = stored.clone();
        Some(Answer {
            text,
            model,
            summary: Default::default(),
            notes: Note::restore(notes),
            completeness: Completeness::Whole,
            transcripts: Vec::new(),
        })
    }

    async fn keep(&self, _query: &Query, _record: Record) -> Result<()> {
        Ok(())
    }
}

/// `None` for a failure, and for an answer that another try may better.
pub(super) fn to_stored(reading: &Reading) -> Option<StoredAnswer> {
    let answer = reading
        .outcome
        .as_ref()
        .ok()
        .filter(|_| !reading.is_second_best())?;
    Some(StoredAnswer {
        page: reading.subjects[0].page_number(),
        text: answer.annotated_text(),
        model: answer.model.clone(),
        notes: answer.notes.iter().map(Note::to_string).collect(),
    })
}
