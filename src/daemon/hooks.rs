//! Pi's hooks and tool calls.

use serde_json::Value;

use super::{
    call::Call,
    protocol::{HistoryEvent, MessageEvent, Nothing, Reply},
};
use crate::{
    error::Code,
    handoff::{Handoff, Message, Turn, cover_history},
    host::{Host, attend},
    text::one_line,
    tools::Toolbox,
    vision::Context,
};

pub(super) async fn session(call: Call, _: Nothing) -> Reply {
    let config = &call.context.config;
    let mut reply = call.reply();
    reply.warnings.extend(
        config
            .broken
            .iter()
            .map(ToString::to_string)
            .chain(config.warnings.iter().cloned()),
    );
    reply
}

/// Starts the calls and returns: Esc and the spinner do not work until `message_end`.
pub(super) async fn input(call: Call, MessageEvent { turn: id, message }: MessageEvent) -> Reply {
    // The turn outlives this request, so it has a line of its own, which each request in turn attends to.
    let (host, mut events) = Host::connect(call.context.host.pi_session().map(String::from));
    let context = Context::new(
        call.context.engine.clone(),
        call.context.config.clone(),
        call.context.caller.clone(),
        host,
    );
    let Some(mut turn) = attend(start(&call, &context, message), &mut events, |event| {
        call.context.host.send(event)
    })
    .await
    else {
        return call.reply();
    };
    let copies = if call.pi.shrinks_attachments {
        turn.copies_for_pi().await
    } else {
        Vec::new()
    };
    call.session.park(id.unwrap_or_default(), turn, events);
    Reply {
        copies,
        ..call.reply()
    }
}

/// Also serves `tool_result`, which has no `input` before it.
pub(super) async fn message_end(
    call: Call,
    MessageEvent { turn: id, message }: MessageEvent,
) -> Reply {
    let session = &call.session.handoff;
    let parked = id.and_then(|id| call.session.claim(&id));
    let is_wanted = call.gate.is_open() && !call.facts.aborted;
    let limits = &call.context.config.limits;
    let handoff = match parked {
        Some((turn, mut events)) if is_wanted && turn.covers(&message, limits).await => {
            attend(turn.finish(session), &mut events, |event| {
                call.context.host.send(event)
            })
            .await
        }
        _ => match start(&call, &call.context, message).await {
            Some(turn) => turn.finish(session).await,
            None => return call.reply(),
        },
    };
    Reply {
        warnings: warnings(&handoff).collect(),
        block: Some(handoff.block),
        ..call.reply_with_news()
    }
}

pub(super) async fn context(call: Call, HistoryEvent { messages }: HistoryEvent) -> Reply {
    if !call.gate.is_open() {
        return call.reply();
    }
    let covers = cover_history(&call.context, &call.session.handoff, &call.cancel, messages).await;
    let warnings = covers
        .iter()
        .flat_map(|(_, handoff)| warnings(handoff))
        .take(8)
        .collect();
    let covers = covers
        .into_iter()
        .map(|(key, handoff)| (key, handoff.block))
        .collect();
    Reply {
        warnings,
        covers,
        ..call.reply_with_news()
    }
}

pub(super) async fn tool(call: Call, name: String, arguments: Value) -> Reply {
    let toolbox = Toolbox {
        context: call.context.clone(),
        session: Some(call.session.handoff.clone()),
        cancel: call.cancel.clone(),
        scratch_library: call.session.scratch_library.clone(),
        is_ephemeral: call.facts.ephemeral,
    };
    let outcome = match call.gate.is_open() {
        true => toolbox.call(&name, arguments).await,
        false => Err(format!(
            "No image was read. The vision handoff is {}",
            call.gate.explain()
        )),
    };
    Reply {
        failed: outcome.is_err(),
        text: Some(outcome.unwrap_or_else(|text| text)),
        ..call.reply_with_news()
    }
}

async fn start(call: &Call, context: &std::sync::Arc<Context>, message: Message) -> Option<Turn> {
    if !call.gate.is_open() {
        return None;
    }
    Turn::start(
        context,
        &call.session.handoff,
        call.cancel.clone(),
        message,
        context.config.max_images_per_turn,
    )
    .await
}

fn warnings(handoff: &Handoff) -> impl Iterator<Item = String> {
    handoff.sections.iter().filter_map(|section| {
        let problem = match &section.outcome {
            Err(failure) if failure.code == Code::Aborted => return None,
            Err(failure) => {
                tracing::warn!(code = %failure.code, "an image was not read");
                format!("was not read. {failure}")
            }
            Ok(answer) if answer.is_final() && answer.passed_over.is_empty() => return None,
            Ok(answer) => format!(
                "was read by {}. {}",
                answer.model,
                answer.remarks().collect::<Vec<_>>().join(" ")
            ),
        };
        Some(one_line(&format!("{} {problem}", section.name()), 1000))
    })
}
