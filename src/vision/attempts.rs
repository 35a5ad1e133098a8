//! Getting one request answered: a permit, a deadline and retries.

use std::time::Duration;

use parking_lot::Mutex;
use reqwest::header::HeaderMap;
use tokio::time::{Instant, sleep, timeout};

use super::{
    answer::{Budget, Response},
    endpoint::Endpoint,
    faults::{self, Fault, Remedy},
    host::{DelegateError, DelegatedCall, Login},
    limiter::{Limiter, Permit},
    limits::{Limits, Load, Refusal, Sent},
    model::{RemoteModel, Route},
    protocol::{self, Completion, Ending, Message, TokenLimit},
    usage::Usage,
};
use crate::{
    error::{Code, Failure},
    net::{Pool, Post},
    secret::{self, Secret},
};

const FIRST_BACKOFF: Duration = Duration::from_millis(500);
const MAX_BACKOFF: Duration = Duration::from_secs(8);
const MAX_ROOM_FOR_THINKING: u32 = 32_768;
/// A shorter key is a placeholder such as "ollama", which a picture may well show.
const SHORTEST_REAL_KEY: usize = 12;

pub(super) struct Attempts<'a> {
    pub pool: &'a Pool,
    pub limiter: &'a Limiter,
    pub model: &'a RemoteModel,
    pub message: &'a Message<'a>,
    pub load: Load,
    pub limits: &'a Limits,
    /// Grows with every call that is made, also if there is no answer in the end.
    pub usage: &'a Mutex<Usage>,
}

pub(super) struct Refused {
    pub failure: Failure,
    /// Set if the provider named a limit.
    pub limit: Option<(Refusal, Sent)>,
}

impl From<Failure> for Refused {
    fn from(failure: Failure) -> Self {
        Self {
            failure,
            limit: None,
        }
    }
}

impl Attempts<'_> {
    pub async fn run(&self) -> Result<Response, Refused> {
        // The clock starts after the queue: the last of 2,000 pictures has as long as the first.
        let permit = self.limiter.acquire().await;
        let limit = self.model.timeout;
        match timeout(limit, self.until_answered(permit)).await {
            Ok(outcome) => outcome,
            Err(_) => {
                let cause = format!("No complete answer within {} ms", limit.as_millis());
                Err(Code::Timeout.because(cause).into())
            }
        }
    }

    async fn until_answered<'a>(&'a self, mut permit: Permit<'a>) -> Result<Response, Refused> {
        let choice = &self.model.choice;
        let mut retries = Retries {
            made: 0,
            allowed: self.model.max_retries,
            deadline: Instant::now() + self.model.timeout,
        };
        let mut limit = self.limits.token_limit(choice, choice.max_tokens);
        let room_for_thinking = (choice.max_tokens * 4).min(MAX_ROOM_FOR_THINKING);
        let widest = self.limits.token_limit(choice, room_for_thinking);
        let mut spent_on_thinking: Option<(Completion, u32)> = None;
        loop {
            self.usage.lock().calls += 1;
            match self.send(limit).await {
                Ok(completion) => {
                    permit.succeeded();
                    *self.usage.lock() += self.bill(&completion);
                    if completion.only_thought() && widest.tokens > limit.tokens {
                        spent_on_thinking = Some((completion, limit.tokens));
                        limit = widest;
                    } else if completion.ending != Ending::Broken || !retries.wait(None).await {
                        return Ok(self.response(completion, limit.tokens)?);
                    }
                }
                Err(Fault { failure, remedy }) => {
                    permit.failed(failure.code == Code::RateLimit);
                    match remedy {
                        Remedy::Retry { after } if retries.wait(after).await => {}
                        Remedy::Adjust {
                            may_be_transient: true,
                            ..
                        } if retries.made == 0 && retries.wait(None).await => {}
                        Remedy::Adjust { refusal, .. } => {
                            // The narrower limit was accepted, so only a higher stated one helps.
                            if let Some((completion, tokens)) = spent_on_thinking
                                && refusal.limit.is_none_or(|it| it <= tokens.into())
                            {
                                return Ok(self.response(completion, tokens)?);
                            }
                            let sent = Sent {
                                load: self.load,
                                tokens: limit.tokens,
                            };
                            let limit = Some((refusal, sent));
                            return Err(Refused { failure, limit });
                        }
                        Remedy::Retry { .. } | Remedy::None => return Err(failure.into()),
                    }
                }
            }
            permit = self.limiter.acquire().await;
        }
    }

    fn response(&self, completion: Completion, sent: u32) -> Result<Response, Failure> {
        let configured = self.model.choice.max_tokens;
        Response::of(completion, Budget { sent, configured })
    }

    async fn send(&self, limit: TokenLimit) -> Result<Completion, Fault> {
        match &self.model.route {
            Route::Http(endpoint) => self.post(endpoint, limit).await,
            Route::Hosted(login) => self.delegate(login, limit).await,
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
                text: mask_answer(&completion.text, endpoint.credentials()),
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

    async fn delegate(&self, login: &Login, limit: TokenLimit) -> Result<Completion, Fault> {
        let call = DelegatedCall {
            message: self.message,
            max_tokens: limit.tokens,
            extra_body: login.plain.as_ref().map(|_| &self.model.choice.extra_body),
            timeout: self.model.timeout,
        };
        match login.delegate.complete(call).await {
            Ok(completion) => Ok(Completion {
                text: mask_answer(&completion.text, login.key.as_slice()),
                ..completion
            }),
            Err(DelegateError::Provider(error)) => Err(faults::classify(
                &error,
                &HeaderMap::new(),
                limit,
                &login.secrets,
            )),
            Err(DelegateError::HostLeft) => Err(Fault {
                failure: Failure::cancelled(),
                remedy: Remedy::None,
            }),
        }
    }

    fn bill(&self, completion: &Completion) -> Usage {
        let price = self.model.price();
        let input_tokens = completion.input_tokens;
        let output_tokens = completion.output_tokens.unwrap_or(0);
        Usage {
            calls: 0,
            input_tokens,
            output_tokens,
            input_cost: input_tokens as f64 * price.input / 1e6,
            output_cost: output_tokens as f64 * price.output / 1e6,
        }
    }
}

fn mask_answer(text: &str, credentials: &[Secret]) -> String {
    let real = credentials
        .iter()
        .filter(|it| it.expose().len() >= SHORTEST_REAL_KEY);
    secret::mask(text, real)
}

struct Retries {
    made: u32,
    allowed: u32,
    deadline: Instant,
}

impl Retries {
    /// Returns false, at once, if there is no try or no time left.
    async fn wait(&mut self, server_hint: Option<Duration>) -> bool {
        let pause = self.pause(server_hint);
        let time_left = self.deadline.saturating_duration_since(Instant::now());
        if self.made == self.allowed || pause >= time_left {
            return false;
        }
        self.made += 1;
        sleep(pause).await;
        true
    }

    /// Jittered, so that calls refused together do not return together.
    fn pause(&self, server_hint: Option<Duration>) -> Duration {
        if let Some(hint) = server_hint {
            return hint.saturating_add(Duration::from_millis(fastrand::u64(..100)));
        }
        let backoff = (FIRST_BACKOFF * 2u32.pow(self.made)).min(MAX_BACKOFF);
        backoff.mul_f64(0.5 + fastrand::f64() / 2.0)
    }
}
