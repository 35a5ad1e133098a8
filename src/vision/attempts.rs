//! Getting an answer from one remote model: a permit, a deadline, retries and mends.

use std::time::Duration;

use tokio::time::{Instant, sleep, timeout_at};

use super::{
    Answer, Chain, Engine, Usage,
    chain::{Remote, Target},
    faults::{self, Fault, Remedy},
    protocol::{self, Completion, Ending, Message, TokenLimit},
};
use crate::{
    error::{Code, Failure, Result},
    host::Ask,
};

const FIRST_BACKOFF: Duration = Duration::from_millis(500);
const MAX_BACKOFF: Duration = Duration::from_secs(8);
const MAX_ROOM_FOR_THINKING: u32 = 32_768;

pub(super) async fn run(
    engine: &Engine,
    chain: &Chain,
    target: &Target,
    route: &Remote,
    message: &Message<'_>,
    usage: &mut Usage,
) -> Result<Answer> {
    let limiter = engine.limiters.get(route.address(), chain.limit_for(route));
    let mut first_permit = Some(limiter.acquire().await);
    // The clock starts after the queue: the last of 2,000 pictures has as long as the first.
    let deadline = Instant::now() + chain.timeout;
    let timed_out = |_| {
        Code::Timeout.because(format!(
            "No complete answer within {} ms",
            chain.timeout.as_millis()
        ))
    };

    let mut mend = engine.mends.get(&target.identity);
    let (mut swapped, mut lowered, mut widened) = (false, false, false);
    let mut wanted_tokens = target.choice.max_tokens;
    let mut retries = 0;
    loop {
        let permit = match first_permit.take() {
            Some(permit) => permit,
            None => timeout_at(deadline, limiter.acquire())
                .await
                .map_err(timed_out)?,
        };
        let limit = TokenLimit::new(&target.choice, wanted_tokens, mend);
        usage.calls += 1;
        let sending = send(engine, chain, target, route, message, limit);
        let Fault { failure, remedy } =
            match timeout_at(deadline, sending).await.map_err(timed_out)? {
                Ok(completion) => {
                    permit.succeeded();
                    engine.mends.remember(&target.identity, mend);
                    *usage += billed(&completion, target);
                    let room = (wanted_tokens * 4).min(MAX_ROOM_FOR_THINKING);
                    if completion.only_thought()
                        && !widened
                        && room.min(mend.token_cap.unwrap_or(room)) > limit.tokens
                    {
                        (wanted_tokens, widened) = (room, true);
                        continue;
                    }
                    return into_answer(completion, target, limit);
                }
                Err(fault) if fault.failure.code == Code::RateLimit => {
                    permit.throttled();
                    fault
                }
                Err(fault) => {
                    drop(permit);
                    fault
                }
            };
        match remedy {
            Remedy::OtherTokenField if !swapped => {
                (mend.other_token_field, swapped) = (!mend.other_token_field, true)
            }
            Remedy::TokenCap(cap) if !lowered => (mend.token_cap, lowered) = (Some(cap), true),
            Remedy::FewerTokensOnce(tokens) if !lowered => {
                (wanted_tokens, lowered, widened) = (tokens, true, true)
            }
            Remedy::Retry { after } if retries < chain.max_retries => {
                let pause = pause_before_retry(retries, after);
                if pause >= deadline.saturating_duration_since(Instant::now()) {
                    return Err(failure);
                }
                retries += 1;
                sleep(pause).await;
            }
            _ => return Err(failure),
        }
    }
}

/// Jittered, so that calls refused together do not return together.
fn pause_before_retry(retries_so_far: u32, server_hint: Option<Duration>) -> Duration {
    match server_hint {
        Some(hint) => hint.saturating_add(Duration::from_millis(fastrand::u64(..100))),
        None => (FIRST_BACKOFF * 2u32.pow(retries_so_far))
            .min(MAX_BACKOFF)
            .mul_f64(0.5 + fastrand::f64() / 2.0),
    }
}

async fn send(
    engine: &Engine,
    chain: &Chain,
    target: &Target,
    route: &Remote,
    message: &Message<'_>,
    limit: TokenLimit,
) -> Result<Completion, Fault> {
    match route {
        Remote::Http(endpoint) => {
            let body = message.to_body(endpoint, &target.choice, limit);
            let reply = engine
                .clients
                .post(endpoint, body)
                .await
                .map_err(faults::in_transit)?;
            let completion = protocol::read_reply(reply.status, &reply.body).map_err(|error| {
                faults::classify(&error, &reply.headers, limit, endpoint.secrets())
            })?;
            Ok(Completion {
                text: endpoint.mask_answer(&completion.text),
                ..completion
            })
        }
        Remote::ThroughPi { provider, secrets } => {
            let ask = Ask::Complete {
                provider: provider.clone(),
                id: target.choice.id.clone(),
                system: message.system.clone(),
                content: message.to_pi_content(),
                max_tokens: limit.tokens,
                timeout_ms: chain.timeout.as_millis() as u64,
            };
            let reply = chain
                .host
                .ask(ask)
                .await
                .ok_or_else(|| faults::in_transit(Failure::cancelled()))?;
            protocol::read_pi_reply(&reply)
                .map_err(|e| faults::classify(&e, &Default::default(), limit, secrets))
        }
    }
}

fn billed(completion: &Completion, target: &Target) -> Usage {
    let (input_tokens, output_tokens) = (
        completion.input_tokens,
        completion.output_tokens.unwrap_or(0),
    );
    let cost = |tokens: u64, per_million: f64| tokens as f64 * per_million / 1e6;
    let (input_cost, output_cost) = (
        cost(input_tokens, target.price.input),
        cost(output_tokens, target.price.output),
    );
    Usage {
        calls: 0,
        input_tokens,
        output_tokens,
        input_cost,
        output_cost,
    }
}

fn into_answer(completion: Completion, target: &Target, limit: TokenLimit) -> Result<Answer> {
    let tokens = limit.tokens;
    if completion.text.is_empty() {
        return Err(match completion.ending {
            _ if completion.only_thought() => Code::EmptyResponse.with_fix(
                format!("The model spent all {tokens} tokens on thinking"),
                "Raise maxTokens, or turn thinking off with extraBody.",
            ),
            Ending::Length => Code::EmptyResponse
                .because("The model wrote nothing; it may not have loaded the image"),
            Ending::Refused => Code::EmptyResponse.with_fix(
                "The model or its content filter refused to answer",
                "Choose another model, or add fallbacks.",
            ),
            Ending::Complete | Ending::Interrupted => {
                Code::EmptyResponse.because("The model's answer was empty")
            }
        });
    }
    let note = match completion.ending {
        Ending::Complete => None,
        Ending::Length => Some(format!(
            "The answer was cut off at {tokens} tokens. Raise maxTokens, or ask for a crop."
        )),
        Ending::Refused => Some("The answer was cut off by the provider's content filter.".into()),
        Ending::Interrupted => Some("The answer was cut off: the reply ended early.".into()),
    };
    Ok(Answer {
        text: completion.text,
        model: target.label.clone(),
        is_cut_off: note.is_some(),
        notes: note.into_iter().collect(),
        ..Answer::default()
    })
}
