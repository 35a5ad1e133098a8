//! What all calls of one process share: connections, limits, and what failures have taught.

use std::sync::Arc;

use super::{
    attempts::Attempts,
    health::Health,
    limiter::Limiters,
    model::{RemoteModel, Route},
    protocol::Message,
    question::Question,
    response::Response,
    token_limits::TokenLimits,
    usage::Usage,
};
use crate::{
    config::Home,
    error::{Failure, Result},
    net::Pool,
    picture::Prepared,
};

pub struct Client {
    pool: Pool,
    limiters: Limiters,
    health: Health,
    token_limits: TokenLimits,
}

impl Client {
    pub fn new(home: &Home) -> Self {
        Self {
            pool: Pool::default(),
            limiters: Limiters::default(),
            health: Health::default(),
            token_limits: TokenLimits::at(home.state("token-limits.json")),
        }
    }

    /// Starts connecting, for a caller that has pixel work to do first.
    pub async fn preconnect(&self, model: &RemoteModel) {
        if let Route::Http(endpoint) = &model.route {
            self.pool.preconnect(&endpoint.url, &endpoint.network).await;
        }
    }

    /// Set while a model keeps failing, so that a caller with another choice need not wait for it.
    pub fn reason_to_skip(&self, model: &RemoteModel) -> Option<Failure> {
        self.health.reason_to_skip(&model.fingerprint)
    }

    /// `usage` grows with every call that is made, also if there is no answer in the end.
    pub async fn ask(
        &self,
        model: &RemoteModel,
        question: &Question,
        pictures: &[Arc<Prepared>],
        usage: &mut Usage,
    ) -> Result<Response> {
        let attempts = Attempts {
            pool: &self.pool,
            limiter: &self.limiters.get(model.address(), model.concurrency),
            token_limits: &self.token_limits,
            model,
            message: &Message::new(question, pictures),
        };
        let outcome = attempts.run(usage).await;
        self.health
            .record(&model.fingerprint, outcome.as_ref().err());
        let response = outcome?;
        Ok(if question.wants_summary {
            response.with_summary_apart()
        } else {
            response
        })
    }
}
