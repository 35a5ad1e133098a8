//! What all calls of one process share: connections, limits, and what failures have taught.

use super::{
    answer::Response,
    health::Health,
    inquiry::Inquiry,
    limiter::Limiters,
    limits::{LimitStore, Limits},
    model::{RemoteModel, Route},
    question::Question,
    usage::Usage,
};
use crate::{
    config::Home,
    error::{Failure, Result},
    net::Pool,
    picture::{Fit, View},
};

pub struct Client {
    pool: Pool,
    limiters: Limiters,
    health: Health,
    limits: LimitStore,
}

impl Client {
    pub fn new(home: &Home) -> Self {
        Self {
            pool: Pool::default(),
            limiters: Limiters::default(),
            health: Health::default(),
            limits: LimitStore::at(home.state("endpoint-limits.json")),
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

    /// How large an upload this model takes, as far as is known.
    pub fn fit_for(&self, model: &RemoteModel) -> Fit {
        model.fit().and(self.limits.get(&model.identity()).fit())
    }

    /// What this model's refusals have taught, for a person.
    pub fn learnt_limits(&self, model: &RemoteModel) -> Vec<String> {
        self.limits.get(&model.identity()).describe(&model.choice)
    }

    pub fn forget_limits(&self, model: &RemoteModel) {
        self.limits.set(&model.identity(), Limits::default());
    }

    /// `usage` grows with every call that is made, also if there is no answer in the end.
    pub async fn ask(
        &self,
        model: &RemoteModel,
        question: &Question,
        views: &[View],
        usage: &mut Usage,
    ) -> Result<Response> {
        let inquiry = Inquiry {
            pool: &self.pool,
            limiter: &self.limiters.get(model.address(), model.concurrency),
            model,
            question,
            views,
            usage: Default::default(),
        };
        let known = self.limits.get(&model.identity());
        let mut limits = known;
        let outcome = inquiry.run(&mut limits).await;
        *usage += inquiry.usage.into_inner();
        if outcome.is_ok()
            && let Some(learnt) = limits.lasting().filter(|it| *it != known)
        {
            self.limits.set(&model.identity(), learnt);
        }
        self.health
            .record(&model.fingerprint, outcome.as_ref().err());
        outcome
    }
}
