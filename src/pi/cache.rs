//! A Pi session as the cache of a reader.

use std::sync::Arc;

use async_trait::async_trait;
use tokio_util::sync::CancellationToken;

use super::{entries::StoredAnswer, session::Session};
use crate::{
    config::{CacheSettings, Config},
    error::Result,
    reading::{Answer, Cache, Completeness, Note, Query, Record, Subject},
    secret::sha256_hex,
    text,
    vision::Summary,
};

pub struct SessionCache {
    session: Arc<Session>,
    settings: CacheSettings,
    /// Of the work that it serves, whose answers are void once that is cancelled.
    cancel: CancellationToken,
}

impl SessionCache {
    pub fn new(session: &Arc<Session>, config: &Config, cancel: &CancellationToken) -> Self {
        Self {
            session: session.clone(),
            settings: config.cache.clone(),
            cancel: cancel.clone(),
        }
    }

    /// Format version 1 filed an answer under the whole chain, whichever model gave it. Its OCR is
    /// not reused.
    fn find_v1(&self, query: &Query) -> Option<StoredAnswer> {
        let stored = self.session.answer(&v1_key(query))?;
        let stood_in = stored
            .notes
            .iter()
            .any(|note| Note::tells_of_fallback(note));
        let is_this_models = stored.model == query.model.label() && stood_in == query.stands_in();
        let is_known_to_v1 = query.subjects.iter().all(Subject::is_first_page);
        (is_this_models && is_known_to_v1 && !query.model.is_ocr()).then_some(stored)
    }
}

#[async_trait]
impl Cache for SessionCache {
    async fn find(&self, query: &Query) -> Option<Answer> {
        let stored = self
            .session
            .answer(&query.key.digest())
            .or_else(|| self.find_v1(query))?;
        Some(Answer {
            text: stored.text,
            model: stored.model,
            summary: Summary::default(),
            notes: Note::restore(stored.notes),
            completeness: Completeness::Whole,
            transcripts: Vec::new(),
        })
    }

    async fn keep(&self, query: &Query, record: Record) -> Result<()> {
        let text = record.answer.annotated_text();
        let Answer {
            model,
            notes,
            completeness,
            ..
        } = record.answer;
        // No reader of a session would reuse anything less.
        if self.settings.enabled && completeness == Completeness::Whole {
            let notes = notes.iter().map(Note::to_string).collect();
            let key = query.key.digest();
            let answer = StoredAnswer {
                key,
                text,
                model,
                notes,
                time: text::now(),
            };
            self.session
                .keep_answer(answer, &self.settings, &self.cancel);
        }
        Ok(())
    }
}

/// A session file cannot be migrated, so this spelling is frozen. tests/e2e/stored.test.ts pins it.
fn v1_key(query: &Query) -> String {
    let Query {
        question, chain, ..
    } = query;
    let mut pictures = Vec::new();
    for subject in &query.subjects {
        let crop = subject
            .crop
            .map(|crop| crop.to_string())
            .unwrap_or_default();
        pictures.push(format!("{} {crop} {}", subject.sha256, chain.max_edge_px));
    }
    let question = format!(
        "1 ({:?}, {}, Handoff)",
        question.text,
        question.language.name()
    );
    let models: Vec<&str> = chain
        .models
        .iter()
        .map(|model| model.fingerprint.as_str())
        .collect();
    let chain = sha256_hex(format!("({models:?}, {:?})", chain.namespace));
    sha256_hex(format!("({pictures:?}, Some({question:?}), {chain:?})"))
}
