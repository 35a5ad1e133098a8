//! One question to one model, in as many requests as its limits make necessary.

use std::sync::Arc;

use futures_util::future::try_join_all;
use parking_lot::Mutex;

use super::{
    answer::{Remark, Response},
    attempts::{Attempts, Refused},
    batch::Batch,
    limiter::Limiter,
    limits::{Adjustment, Limits},
    model::RemoteModel,
    prompt,
    question::Question,
    usage::Usage,
};
use crate::{
    error::Result,
    net::Pool,
    picture::{Prepared, View},
};

pub(super) struct Inquiry<'a> {
    pub pool: &'a Pool,
    pub limiter: &'a Limiter,
    pub model: &'a RemoteModel,
    pub question: &'a Question,
    pub views: &'a [View],
    pub usage: Mutex<Usage>,
}

impl Inquiry<'_> {
    /// Leaves in `limits` the ones that were tried last.
    pub async fn run(&self, limits: &mut Limits) -> Result<Response> {
        let mut adjustments: Vec<Adjustment> = Vec::new();
        let mut views = self.views.to_vec();
        loop {
            let fit = self.model.fit().and(limits.fit());
            views = views.iter().map(|view| view.within(fit)).collect();
            let pictures = try_join_all(views.iter().map(View::prepared)).await?;
            let is_trial = !adjustments.is_empty();
            let Refused { failure, limit } = match self.ask(&pictures, limits, is_trial).await {
                Ok(response) => return Ok(response),
                Err(refused) => refused,
            };
            match limit.and_then(|(refusal, sent)| limits.tighten(refusal, sent)) {
                Some(adjustment) if !adjustments.contains(&adjustment) => {
                    adjustments.push(adjustment);
                }
                _ => return Err(failure),
            }
        }
    }

    async fn ask(
        &self,
        pictures: &[Arc<Prepared>],
        limits: &Limits,
        is_trial: bool,
    ) -> Result<Response, Refused> {
        let batches = Batch::pack(pictures, limits, &self.model.choice);
        // Until one request has passed, the others would only be refused beside it.
        let (first, rest) = batches.split_at(usize::from(is_trial));
        let mut responses = Vec::new();
        for group in [first, rest] {
            let sending = group.iter().map(|batch| self.send(batch, limits));
            responses.extend(try_join_all(sending).await?);
        }

        let headings = batches.iter().map(Batch::heading);
        let mut response = Response::joined(headings.zip(responses).collect());
        let of_pictures = pictures.iter().flat_map(|it| it.notes.clone());
        response
            .remarks
            .splice(0..0, of_pictures.map(Remark::Picture));
        if pictures.len() > 1 && batches.len() > 1 {
            response.remarks.push(Remark::SeenApart);
        }
        Ok(response)
    }

    async fn send(&self, batch: &Batch<'_>, limits: &Limits) -> Result<Response, Refused> {
        let mut message = prompt::message(self.question, batch);
        if limits.no_system_role {
            message.fold_system_into_text();
        }
        let attempts = Attempts {
            pool: self.pool,
            limiter: self.limiter,
            model: self.model,
            message: &message,
            load: batch.load,
            limits,
            usage: &self.usage,
        };
        let response = attempts.run().await?;
        Ok(if self.question.wants_summary {
            response.with_summary_apart()
        } else {
            response
        })
    }
}
