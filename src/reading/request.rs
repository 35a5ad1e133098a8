//! What is asked, of whom, and where answers are kept.

use std::sync::Arc;

use super::{
    cache::{Cache, Query, Reuse},
    chain::{Chain, Model},
    context::Context,
    key::Key,
    result::Subject,
};
use crate::vision::Question;

#[derive(Clone)]
pub(super) struct ReadRequest {
    pub context: Arc<Context>,
    pub chain: Arc<Chain>,
    pub question: Arc<Question>,
    pub cache: Arc<dyn Cache>,
    pub reuse: Reuse,
}

impl ReadRequest {
    pub fn query(&self, subjects: &[Subject], model: &Arc<Model>) -> Query {
        let mut question = self.question.clone();
        // An earlier answer goes only with the picture that it was about.
        if question
            .follows_up
            .as_ref()
            .is_some_and(|earlier| earlier.sha256 != subjects[0].sha256)
        {
            Arc::make_mut(&mut question).follows_up = None;
        }
        Query {
            key: Key::new(subjects, &question, model, &self.chain),
            subjects: subjects.to_vec(),
            question,
            model: model.clone(),
            chain: self.chain.clone(),
        }
    }
}
