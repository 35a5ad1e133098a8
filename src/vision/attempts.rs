//! Getting an answer from one model: a permit, a deadline, retries and corrections.

use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};

use super::{
    endpoint::Endpoint,
    faults::{self, Fault, Remedy},
    host::{Delegate, DelegateError},
    limiter::{Limiter, Permit},
    model::{RemoteModel, Route},
    protocol::{self, Completion, Message, TokenLimit},
    response::Response,
    token_limits::{Correction, TokenLimits},
    usage::Usage,
};
use crate::{
    config::ModelChoice,
    error::{Code, Failure, Result},
    net::{Pool, Post},
};

const FIRST_BACKOFF: Duration = Duration::from_millis(500);
const MAX_BACKOFF: Duration = Duration::from_secs(8);
const MAX_ROOM_FOR_THINKING: u32 = 32_768;

pub(super) struct Attempts<'a> {
    pub pool: &'a Pool,
    pub limiter: &'a Limiter,
    pub token_limits: &'a TokenLimits,
    pub model: &'a RemoteModel,
    pub message: &'a Message<'a>,
}

impl Attempts<'_> {
    pub async fn run(&self, usage: &mut Usage) -> Result<Response> {
        // The clock starts after the queue: the last of 2,000 pictures has as long as the first.
        let permit = self.limiter.acquire().await;
        let limit = self.model.timeout;
        match timeout(limit, self.until_answered(permit, usage)).await {
            Ok(outcome) => outcome,
            Err(_) => Err(Code::Timeout.because(format!(
                "No complete answer within {} ms",
                limit.as_millis()
            ))),
        }
    }

    async fn until_answered<'a>(
        &'a self,
        mut permit: Permit<'a>,
        usage: &mut Usage,
    ) -> Result<Response> {
        let model = self.model;
        let deadline = Instant::now() + model.timeout;
        let mut budget = TokenBudget::new(&model.choice, self.token_limits.get(&model.fingerprint));
        let mut retries = 0;
        loop {
            let limit = budget.limit();
            usage.calls += 1;
            match self.send(limit).await {
                Ok(completion) => {
                    permit.succeeded();
                    self.token_limits
                        .remember(&model.fingerprint, budget.correction);
                    *usage += self.bill(&completion);
                    if !(completion.only_thought() && budget.widen()) {
                        return Response::of(completion, limit.tokens);
                    }
                }
                Err(Fault { failure, remedy }) => {
                    permit.failed(failure.code == Code::RateLimit);
                    match remedy {
                        Remedy::Retry { after } if retries < model.max_retries => {
                            let pause = pause_before_retry(retries, after);
                            if pause >= deadline.saturating_duration_since(Instant::now()) {
                                return Err(failure);
                            }
                            retries += 1;
                            sleep(pause).await;
                        }
                        remedy if budget.correct(&remedy) => {}
                        _ => return Err(failure),
                    }
                }
            }
            permit = self.limiter.acquire().await;
        }
    }

    async fn send(&self, limit: TokenLimit) -> Result<Completion, Fault> {
        match &self.model.route {
            Route::Http(endpoint) => self.post(endpoint, limit).await,
            Route::Delegated(delegate) => self.delegate(delegate.as_ref(), limit).await,
        }
    }

    async fn post(&self, endpoint: &Endpoint, limit: TokenLimit) -> Result<Completion, Fault> {
        let post = Post {
            url: &endpoint.url,
            network: &endpoint.network,
            headers: &endpoint.headers,
            json: self
                .message
                .to_body(endpoint.dialect, &self.model.choice, limit),
        };
        let reply = self.pool.post(post).await?;
        match protocol::read_reply(reply.status, &reply.body) {
            Ok(completion) => Ok(Completion {
                text: endpoint.mask_answer(&completion.text),
                ..completion
            }),
            Err(error) => Err(faults::classify(
                &error,
                &reply.headers,
                limit,
                endpoint.secrets(),
            )),
        }
    }

    async fn delegate(
        &self,
        delegate: &dyn Delegate,
        limit: TokenLimit,
    ) -> Result<Completion, Fault> {
        let outcome = delegate
            .complete(self.message, limit.tokens, self.model.timeout)
            .await;
        outcome.map_err(|error| match error {
            DelegateError::Provider(error) => {
                faults::classify(&error, &Default::default(), limit, delegate.secrets())
            }
            DelegateError::HostLeft => Fault {
                failure: Failure::cancelled(),
                remedy: Remedy::None,
            },
        })
    }

    fn bill(&self, completion: &Completion) -> Usage {
        let input_tokens = completion.input_tokens;
        let output_tokens = completion.output_tokens.unwrap_or(0);
        Usage {
            calls: 0,
            input_tokens,
            output_tokens,
            input_cost: input_tokens as f64 * self.model.price.input / 1e6,
            output_cost: output_tokens as f64 * self.model.price.output / 1e6,
        }
    }
}

/// Jittered, so that calls refused together do not return together.
fn pause_before_retry(retries_so_far: u32, server_hint: Option<Duration>) -> Duration {
    if let Some(hint) = server_hint {
        return hint.saturating_add(Duration::from_millis(fastrand::u64(..100)));
    }
    let backoff = (FIRST_BACKOFF * 2u32.pow(retries_so_far)).min(MAX_BACKOFF);
    backoff.mul_f64(0.5 + fastrand::f64() / 2.0)
}

/// The token limit of one picture's calls. Each kind of change is tried once.
struct TokenBudget<'a> {
    choice: &'a ModelChoice,
    correction: Correction,
    wanted: u32,
    has_swapped_field: bool,
    has_lowered: bool,
    may_widen: bool,
}

impl<'a> TokenBudget<'a> {
    fn new(choice: &'a ModelChoice, correction: Correction) -> Self {
        Self {
            choice,
            correction,
            wanted: choice.max_tokens,
            has_swapped_field: false,
            has_lowered: false,
            may_widen: true,
        }
    }

    fn limit(&self) -> TokenLimit {
        let usual_field = self.choice.max_tokens_field;
        TokenLimit {
            field: if self.correction.other_token_field {
                usual_field.other()
            } else {
                usual_field
            },
            tokens: self
                .wanted
                .min(self.correction.token_cap.unwrap_or(u32::MAX)),
        }
    }

    /// Makes room for a model that spent everything on thinking. Returns whether there is more.
    fn widen(&mut self) -> bool {
        if !std::mem::take(&mut self.may_widen) {
            return false;
        }
        let before = self.limit().tokens;
        self.wanted = (self.wanted * 4).min(MAX_ROOM_FOR_THINKING);
        self.limit().tokens > before
    }

    /// Returns whether the remedy was one for the token limit, and is yet to be tried.
    fn correct(&mut self, remedy: &Remedy) -> bool {
        match *remedy {
            Remedy::OtherTokenField if !self.has_swapped_field => {
                self.correction.other_token_field ^= true;
                self.has_swapped_field = true;
            }
            Remedy::TokenCap(cap) if !self.has_lowered => {
                self.correction.token_cap = Some(cap);
                self.has_lowered = true;
            }
            Remedy::FewerTokensOnce(tokens) if !self.has_lowered => {
                self.wanted = tokens;
                self.has_lowered = true;
                self.may_widen = false;
            }
            _ => return false,
        }
        true
    }
}
