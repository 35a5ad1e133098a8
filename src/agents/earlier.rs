//! An answer that another place's report was made from, so that one picture costs one call.

use async_trait::async_trait;

use crate::{
    error::Result,
    library::{StoredAnswer, StoredReport},
    reading::{Answer, Cache, Completeness, Note, Query, Record},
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
        let StoredAnswer { text, model, notes } = report.answer.clone()?;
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

pub(super) fn to_stored(answer: &Answer) -> StoredAnswer {
    StoredAnswer {
        text: answer.annotated_text(),
        model: answer.model.clone(),
        notes: answer.notes.iter().map(Note::to_string).collect(),
    }
}
