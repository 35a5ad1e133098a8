//! The contract that every store of answers implements, and the one policy on reusing them.

use std::{path::PathBuf, sync::Arc};

use async_trait::async_trait;

use super::{
    chain::{Chain, Model},
    key::Key,
    result::{Answer, Completeness, Subject},
};
use crate::{
    error::{Failure, Result},
    picture::copy::Signature,
    vision::Question,
};

/// Finds and keeps answers. Whether one that it finds is good enough is up to [`Reuse`].
#[async_trait]
pub trait Cache: Send + Sync {
    /// A cache that cannot be read has nothing: that must not cost the answer.
    async fn find(&self, query: &Query) -> Option<Answer>;

    /// Replaces any earlier answer to this query, but never a whole one by less.
    async fn keep(&self, query: &Query, record: Record) -> Result<()>;

    /// For a cache that processes share: waits while another is getting this answer, and then
    /// has the others wait until the claim is dropped.
    async fn claim(&self, _query: &Query) -> Option<Claim> {
        None
    }

    /// Whether signatures are worth computing for it.
    fn keeps_originals(&self) -> bool {
        false
    }

    /// Pictures that were asked the same and that this one could be a copy of, likeliest first.
    async fn originals(&self, _query: &Query, _signature: &Signature) -> Vec<Original> {
        Vec::new()
    }
}

pub type Claim = Box<dyn Send + Sync>;

/// One question, about these pictures, to one model.
#[derive(Clone)]
pub struct Query {
    pub key: Key,
    pub subjects: Vec<Subject>,
    pub question: Arc<Question>,
    pub model: Arc<Model>,
    pub chain: Arc<Chain>,
}

impl Query {
    /// Whether the model is a fallback for the one that the user chose.
    pub fn stands_in(&self) -> bool {
        !Arc::ptr_eq(&self.model, self.chain.main())
    }
}

pub struct Record {
    pub answer: Answer,
    /// Set if a model saw this very picture, whole, so that it may vouch for copies.
    pub signature: Option<Signature>,
    /// The [`Original::id`] of the answer that this one repeats.
    pub copy_of: Option<i64>,
}

pub struct Original {
    pub id: i64,
    pub sha256: String,
    /// Where it was last seen.
    pub paths: Vec<PathBuf>,
    pub answer: Answer,
}

/// Which stored answers will do in place of a call.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reuse {
    Nothing,
    /// For someone who waits for this very answer, and is better served by another try.
    Whole,
    /// For a run that is repeated until all is read, and must not pay for the same cut each time.
    AllThatWouldNotImprove,
}

impl Reuse {
    pub fn accepts(self, answer: &Answer, model: &Model) -> bool {
        match (self, answer.completeness) {
            (Self::Nothing, _) => false,
            (_, Completeness::Whole) => true,
            (Self::AllThatWouldNotImprove, Completeness::CutOff { max_tokens }) => {
                max_tokens >= model.max_tokens
            }
            _ => false,
        }
    }
}

/// Has nothing and keeps nothing. In the place of a cache that cannot be used, it says why.
#[derive(Default)]
pub struct NoCache {
    pub because: Option<Failure>,
}

#[async_trait]
impl Cache for NoCache {
    async fn find(&self, _query: &Query) -> Option<Answer> {
        None
    }

    async fn keep(&self, _query: &Query, _record: Record) -> Result<()> {
        self.because.clone().map_or(Ok(()), Err)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{World, answer};

    #[tokio::test]
    async fn the_reuse_policy() {
        let context = World::new().await.context();
        let model = context.chain().await.main();
        let cases = [
            (Completeness::Whole, [false, true, true]),
            (
                Completeness::CutOff { max_tokens: 4096 },
                [false, false, true],
            ),
            (Completeness::CutOff { max_tokens: 4095 }, [false; 3]),
            (Completeness::Interrupted, [false; 3]),
        ];
        for (completeness, expected) in cases {
            let stored = Answer {
                completeness,
                ..answer("text")
            };
            let policies = [Reuse::Nothing, Reuse::Whole, Reuse::AllThatWouldNotImprove];
            assert_eq!(
                policies.map(|it| it.accepts(&stored, model)),
                expected,
                "{completeness:?}"
            );
        }
    }
}
