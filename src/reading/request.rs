//! What is asked, of whom, and where answers are kept.

use std::sync::Arc;

use super::{
    cache::{Cache, Query, Reuse},
    chain::{Chain, Model},
    context::Context,
    key::Key,
    result::Subject,
};
use crate::vision::{Earlier, Question};

#[derive(Clone)]
pub(super) struct ReadRequest {
    pub context: Arc<Context>,
    pub chain: Arc<Chain>,
    pub question: Arc<Question>,
    pub cache: Arc<dyn Cache>,
    pub reuse: Reuse,
}

fn is_about(earlier: &Earlier, subject: &Subject) -> bool {
    earlier.sha256 == subject.sha256
        && earlier.page.unwrap_or(1) == subject.page_number().unwrap_or(1)
}

impl ReadRequest {
    /// A page with nothing but text needs no model, whichever was asked for.
    pub fn for_subjects(&self, subjects: &[Subject]) -> Self {
        let mut request = self.clone();
        if let [only] = subjects
            && only.is_only_text
        {
            request.chain = self.chain.only(&Model::own_text().into());
        }
        request
    }

    pub fn query(&self, subjects: &[Subject], model: &Arc<Model>) -> Query {
        let mut question = self.question.clone();
        // An earlier answer goes only with the picture that it was about.
        if question
            .follows_up
            .as_ref()
            .is_some_and(|earlier| !is_about(earlier, &subjects[0]))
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
