//! One task's way down the chain of models: for each, the cache, then a copy, then a call.
//!
//! An answer is filed under the model that gave it. So a fallback's answer never hides the main
//! model's, which is asked again next time, and is still not paid for twice.

use std::sync::Arc;

use futures_util::future::try_join_all;
use parking_lot::Mutex;

use super::{
    cache::{Query, Record, Reuse},
    call,
    chain::{Backend, Model},
    copies,
    engine::SharedOutcome,
    print,
    request::ReadRequest,
    result::{Answer, Note, Provenance, Reading, Subject},
};
use crate::{
    error::{Failure, Result},
    ocr,
    picture::{Fit, View, copy::Signature},
    secret::digest_of,
    vision::Usage,
};

pub(super) struct Walk<'a> {
    request: &'a ReadRequest,
    /// As given, and fitted to each model in turn.
    views: &'a [View],
    subjects: Vec<Subject>,
    /// Its provenance, notes and usage are written as they become known.
    reading: &'a mut Reading,
}

/// Why a model gave no answer.
enum Miss {
    /// The next model may do better.
    Model(Failure),
    /// The picture cannot be prepared for any of them.
    Picture(Failure),
}

impl<'a> Walk<'a> {
    pub fn new(
        request: &'a ReadRequest,
        views: &'a [View],
        subjects: Vec<Subject>,
        reading: &'a mut Reading,
    ) -> Self {
        Self {
            request,
            views,
            subjects,
            reading,
        }
    }

    pub async fn until_answered(mut self) -> Result<Answer> {
        let chain = &self.request.chain;
        for (place, model) in chain.models.iter().enumerate() {
            let has_successor = place + 1 < chain.models.len();
            match self.try_model(model, has_successor).await {
                Ok(answer) => return Ok(answer),
                Err(Miss::Picture(failure)) => return Err(failure),
                Err(Miss::Model(failure)) => {
                    let model = model.label().into();
                    self.reading.notes.push(Note::PassedOver { model, failure });
                }
            }
        }
        for model in self.last_resorts() {
            if let Ok(answer) = self.try_model(&model.into(), false).await {
                return Ok(answer);
            }
        }
        Err(combined(&self.reading.notes))
    }

    /// What this machine can do without a download, once every model has failed.
    fn last_resorts(&self) -> Vec<Model> {
        let ReadRequest { chain, context, .. } = self.request;
        let config = &context.config;
        let mut models = Vec::new();
        if !chain.has_last_resort {
            return models;
        }
        let has_tried_ocr = chain.models.iter().any(|model| model.is_ocr());
        if !has_tried_ocr && config.broken.is_none() && ocr::has_weights(&config.ocr) {
            models.push(Model::ocr());
        }
        if matches!(self.views, [view] if print::text_of(view).is_some()) {
            models.push(Model::own_text());
        }
        models
    }

    async fn try_model(&mut self, model: &Arc<Model>, has_successor: bool) -> Result<Answer, Miss> {
        let query = self.request.query(&self.subjects, model);
        if let Some(answer) = self.reuse(&query).await {
            return Ok(answer);
        }
        let vision = &self.request.context.engine.vision;
        match &model.backend {
            Backend::Unusable(failure) => return Err(Miss::Model(failure.clone())),
            Backend::Remote(remote) => match vision.reason_to_skip(remote) {
                Some(failure) if has_successor => return Err(Miss::Model(failure)),
                _ => vision.preconnect(remote).await,
            },
            Backend::Ocr | Backend::OwnText => {}
        }

        let claim = match self.request.reuse {
            Reuse::Nothing => None,
            _ => self.request.cache.claim(&query).await,
        };
        // Whoever had the claim before us may have left the answer.
        if claim.is_some()
            && let Some(answer) = self.reuse(&query).await
        {
            return Ok(answer);
        }
        let record = self.obtain(&query).await?;
        let answer = record.answer.clone();
        if let Err(failure) = self.request.cache.keep(&query, record).await {
            self.reading.notes.push(Note::NotSaved(failure));
        }
        Ok(answer)
    }

    async fn reuse(&mut self, query: &Query) -> Option<Answer> {
        let ReadRequest { cache, reuse, .. } = self.request;
        if *reuse == Reuse::Nothing {
            return None;
        }
        let answer = cache
            .find(query)
            .await
            .filter(|it| reuse.accepts(it, &query.model))?;
        self.reading.provenance = Provenance::Cached;
        Some(answer)
    }

    /// From the original, if this picture is a copy of one, or else from the model.
    async fn obtain(&mut self, query: &Query) -> Result<Record, Miss> {
        let views = self.views_for(&query.model);
        let signature = self
            .prepare(&query.model, &views)
            .await
            .map_err(Miss::Picture)?;
        if let Some(signature) = &signature
            && let Some(record) =
                copies::reuse_original(self.request, query, &self.views[0], signature).await
        {
            self.reading.provenance = Provenance::Copy;
            return Ok(record);
        }
        let answer = self.call(query, views).await.map_err(Miss::Model)?;
        Ok(Record {
            answer,
            signature,
            copy_of: None,
        })
    }

    fn views_for(&self, model: &Model) -> Vec<View> {
        let fit = match &model.backend {
            Backend::Remote(remote) => self.request.context.engine.vision.fit_for(remote),
            _ => Fit::ANY,
        };
        self.views.iter().map(|view| view.within(fit)).collect()
    }

    /// Makes the uploads. Gives a signature if the cache has a use for one.
    async fn prepare(&self, model: &Model, views: &[View]) -> Result<Option<Signature>> {
        match views {
            _ if model.is_local() => Ok(None),
            [view] if may_be_a_copy(view) && self.request.cache.keeps_originals() => {
                view.signature().await.map(Some)
            }
            views => try_join_all(views.iter().map(View::prepared))
                .await
                .map(|_| None),
        }
    }

    /// Equal calls that overlap in time are made once.
    async fn call(&mut self, query: &Query, views: Vec<View>) -> Result<Answer> {
        let _turn = if query.model.is_ocr() {
            Some(self.request.context.ocr_turn.lock().await)
        } else {
            None
        };
        let context = self.request.context.clone();
        let config = &context.config;
        // All that two callers must agree on, beyond the key.
        let terms = (
            query.key.digest(),
            &query.model.fingerprint,
            query.model.host_id(),
            config.timeout,
            config.max_retries,
            config.ocr.folder.as_os_str(),
        );
        let key = digest_of(&terms);
        let query = query.clone();

        let calling = async move {
            let mut usage = Usage::default();
            let outcome = call::ask(&context, &query, &views, &mut usage).await;
            SharedOutcome {
                outcome,
                usage: Arc::new(Mutex::new(usage)),
            }
        };
        let shared = self.request.context.engine.calls.join(key, calling).await;
        self.reading.usage += std::mem::take(&mut *shared.usage.lock());
        shared.outcome
    }
}

/// Equal pixels prove nothing of other pages, or of text that is not drawn.
fn may_be_a_copy(view: &View) -> bool {
    let picture = view.picture();
    view.crop().is_none() && picture.page().is_none() && picture.print().is_none()
}

/// The main model's failure, with every model's reason.
fn combined(notes: &[Note]) -> Failure {
    let mut failures = Vec::new();
    let mut reasons = Vec::new();
    for note in notes {
        if let Note::PassedOver { model, failure } = note {
            failures.push(failure);
            reasons.push(format!("{model}: {failure}"));
        }
    }
    let mut main = failures[0].clone();
    if failures.len() > 1 {
        main.message = format!("No model answered. {}", reasons.join(" | "));
    }
    main
}
