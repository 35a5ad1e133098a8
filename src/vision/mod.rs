//! Asking a chain of models about pictures. Knows nothing of sessions, reports or the library.

mod attempts;
mod chain;
mod context;
mod endpoint;
mod faults;
mod flights;
mod health;
mod http;
mod limiter;
mod mends;
mod ocr;
mod preconnect;
mod prompt;
mod protocol;
pub mod selftest;

use std::{
    ops::AddAssign,
    sync::{Arc, Mutex},
};

pub use chain::Chain;
use chain::{Route, Target};
pub use context::Context;
pub use http::loopback_client;
pub use prompt::{Purpose, Question};
use serde::{Deserialize, Serialize};

use crate::{
    config::{Home, LOCAL_OCR},
    error::{Code, Failure, Result},
    picture::View,
    secret::sha256_hex,
};

/// One request's worth of looking: a picture, or several to compare, and the question.
#[derive(Clone)]
pub struct Job {
    pub views: Vec<View>,
    pub question: Arc<Question>,
}

#[derive(Clone, Debug, Default)]
pub struct Answer {
    pub text: String,
    pub model: String,
    /// What the reader must know besides the text, such as a part that was not read.
    pub notes: Vec<String>,
    pub is_cut_off: bool,
    /// The earlier models of the chain, and why they did not answer.
    pub passed_over: Vec<(String, Failure)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Usage {
    pub calls: u64,
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// In US dollars, where Pi knows the price.
    pub input_cost: f64,
    pub output_cost: f64,
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.calls += other.calls;
        self.input_tokens += other.input_tokens;
        self.output_tokens += other.output_tokens;
        self.input_cost += other.input_cost;
        self.output_cost += other.output_cost;
    }
}

/// What all callers of one process share: connections, limits, calls in flight, and what failures taught.
pub struct Engine {
    clients: http::Clients,
    flights: flights::Flights<(Result<Answer>, Arc<Mutex<Usage>>)>,
    limiters: limiter::Limiters,
    health: health::Health,
    mends: mends::Mends,
    ocr: ocr::Ocr,
}

impl Engine {
    pub fn new(home: &Home) -> Arc<Self> {
        Arc::new(Self {
            clients: Default::default(),
            flights: Default::default(),
            limiters: Default::default(),
            health: Default::default(),
            mends: mends::Mends::at(home.state("mends.json")),
            ocr: Default::default(),
        })
    }

    pub fn calls_in_flight(&self) -> usize {
        self.flights.len()
    }

    /// Frees the OCR models, which are large and quick to load again.
    pub fn rest(&self) {
        self.ocr.unload();
    }

    /// Equal jobs that overlap in time share one call, and only one of their callers gets its usage.
    /// Dropping the future cancels the call, unless another caller still waits for it.
    pub async fn look(self: &Arc<Self>, chain: &Arc<Chain>, job: Job) -> (Result<Answer>, Usage) {
        let key = format!("{} {}", job.key(chain), chain.flight_scope());
        let (engine, chain) = (self.clone(), chain.clone());
        let (answer, unclaimed) = (self.flights)
            .join(key, async move {
                let mut usage = Usage::default();
                let answer = engine.try_chain(&chain, &job, &mut usage).await;
                (answer, Arc::new(Mutex::new(usage)))
            })
            .await;
        (answer, std::mem::take(&mut unclaimed.lock().unwrap()))
    }

    async fn try_chain(&self, chain: &Chain, job: &Job, usage: &mut Usage) -> Result<Answer> {
        let mut passed_over = Vec::new();
        for (place, target) in chain.targets.iter().enumerate() {
            let has_successor = place + 1 < chain.targets.len();
            let outcome = match self
                .health
                .reason_to_skip(&target.identity)
                .filter(|_| has_successor)
            {
                Some(failure) => Err(failure),
                None => self.try_target(chain, target, job, usage).await?,
            };
            match outcome {
                Ok(answer) => {
                    return Ok(Answer {
                        passed_over,
                        ..answer
                    });
                }
                Err(failure) => passed_over.push((target.label.clone(), failure)),
            }
        }
        if chain.ocr_as_last_resort
            && self.ocr.has_weights(&chain.ocr)
            && let Ok(answer) = self.read_locally(chain, job).await
        {
            return Ok(Answer {
                passed_over,
                ..answer
            });
        }
        Err(combined(passed_over))
    }

    /// The outer error is the picture's own, which no other model could mend.
    async fn try_target(
        &self,
        chain: &Chain,
        target: &Target,
        job: &Job,
        usage: &mut Usage,
    ) -> Result<Result<Answer>> {
        let route = match &target.route {
            Err(failure) => return Ok(Err(failure.clone())),
            Ok(Route::LocalOcr) => {
                usage.calls += 1;
                return Ok(self.read_locally(chain, job).await);
            }
            Ok(Route::Remote(route)) => route,
        };
        route.preconnect(&self.clients).await;
        let prepared =
            futures_util::future::try_join_all(job.views.iter().map(View::prepared)).await?;
        let message = protocol::Message::new(&job.question, &prepared);
        let outcome = attempts::run(self, chain, target, route, &message, usage).await;
        self.health.record(&target.identity, outcome.as_ref().err());
        Ok(outcome.map(|answer| {
            let picture_notes = prepared
                .iter()
                .flat_map(|prepared| prepared.notes.iter().cloned());
            Answer {
                notes: picture_notes.chain(answer.notes).collect(),
                ..answer
            }
        }))
    }

    async fn read_locally(&self, chain: &Chain, job: &Job) -> Result<Answer> {
        let mut answer = Answer {
            model: LOCAL_OCR.into(),
            notes: vec![ocr::NOTICE.into()],
            ..Answer::default()
        };
        let mut texts = Vec::new();
        for (index, view) in job.views.iter().enumerate() {
            let reading = self.ocr.read(view, chain).await?;
            let heading = if job.views.len() > 1 {
                format!("Picture {}:\n", index + 1)
            } else {
                String::new()
            };
            texts.push(heading + &reading.text);
            answer.notes.extend(reading.notes);
            answer.is_cut_off |= reading.is_cut_off;
        }
        Ok(Answer {
            text: texts.join("\n\n"),
            ..answer
        })
    }
}

impl Job {
    /// Equal for two jobs exactly when one's answer will do for the other.
    pub fn key(&self, chain: &Chain) -> String {
        let pictures: Vec<String> = self.views.iter().map(View::identity).collect();
        // OCR reads the same text whatever is asked.
        let question = (!chain.is_local()).then(|| self.question.identity());
        sha256_hex(format!("{:?}", (pictures, question, &chain.identity)))
    }
}

impl Answer {
    /// Whether asking again could be expected to do no better.
    pub fn is_final(&self) -> bool {
        !self.is_cut_off && !self.is_stand_in()
    }

    /// Whether this is OCR in the place of a model that failed.
    pub fn is_stand_in(&self) -> bool {
        self.model == LOCAL_OCR && !self.passed_over.is_empty()
    }

    /// The notes, and why each earlier model did not answer.
    pub fn remarks(&self) -> impl Iterator<Item = String> {
        let failures = self
            .passed_over
            .iter()
            .map(|(model, failure)| format!("{model} did not answer. {failure}"));
        failures.chain(self.notes.iter().cloned())
    }
}

/// The main model's code, with every model's reason.
fn combined(mut failures: Vec<(String, Failure)>) -> Failure {
    if failures.len() == 1 {
        return failures.remove(0).1;
    }
    let reasons: Vec<String> = failures
        .iter()
        .map(|(model, failure)| format!("{model}: {failure}"))
        .collect();
    let code = failures
        .first()
        .map_or(Code::Config, |(_, failure)| failure.code);
    Failure {
        code,
        message: format!("No model answered. {}", reasons.join(" | ")),
    }
}
