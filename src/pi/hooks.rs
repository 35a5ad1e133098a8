//! Pi's hooks and tool calls.

use serde_json::Value;

use super::{
    call::Call,
    gather::gather,
    history,
    link::{Link, forward_events},
    protocol::{HistoryEvent, MessageEvent, Nothing, Reply},
    sessions::ParkedTurn,
    turn::Turn,
};
use crate::{
    error::{Code, Result},
    reading::{Reading, report},
    text::one_line,
    tools::Output,
};

const MAX_HISTORY_WARNINGS: usize = 8;

pub async fn session(call: Call, _: Nothing) -> Result<Reply> {
    let config = &call.context.config;
    let mut reply = call.bare_reply();
    reply
        .warnings
        .extend(config.broken.as_ref().map(ToString::to_string));
    reply.warnings.extend_from_slice(&config.warnings);
    Ok(reply)
}

/// For the editor's text, before it is sent.
pub async fn draft(call: Call, event: MessageEvent) -> Result<Reply> {
    let mut views = Vec::new();
    if call.gate.is_open() {
        let items = gather(&call.context, event.message).await?.items;
        let opened = items.into_iter().flat_map(|item| item.view);
        // Which of a document's pages will be read is not worth finding out twice.
        views.extend(
            opened.filter(|it| it.picture().page().is_none() && it.picture().print().is_none()),
        );
    }
    call.session.drafts.follow(views, &call.local_context());
    Ok(call.bare_reply())
}

/// Starts the calls and returns: Esc and the spinner do not work until `message_end`.
pub async fn input(call: Call, event: MessageEvent) -> Result<Reply> {
    let mut reply = call.bare_reply();
    if !call.gate.is_open() {
        return Ok(reply);
    }
    let (link, mut events) = Link::connect(call.link.listener.clone());
    let context = call.context_over(&link);
    let starting = Turn::start(&context, &call.session, &call.cancel, event.message);
    if let Some(mut turn) = forward_events(starting, &mut events, |it| call.link.send(it)).await? {
        if call.envelope.pi.shrinks_attachments {
            reply.copies = turn.seen.shrink_for_pi().await;
        }
        call.sessions.park(
            &call.envelope.session.id,
            ParkedTurn {
                id: event.turn,
                turn,
                events,
            },
        );
    }
    Ok(reply)
}

/// Also serves `tool_result`, which has no `input` before it.
pub async fn message_end(call: Call, event: MessageEvent) -> Result<Reply> {
    let parked = call.sessions.claim(&call.envelope.session.id, &event.turn);
    if !call.gate.is_open() {
        return Ok(call.bare_reply());
    }

    let parked = parked.filter(|it| !it.turn.is_cancelled() && !call.envelope.session.aborted);
    let handoff = if let Some(mut parked) = parked
        && parked
            .turn
            .seen
            .is(&event.message, &call.context.opener)
            .await
    {
        let finishing = parked.turn.finish(&call.session);
        forward_events(finishing, &mut parked.events, |it| call.link.send(it)).await?
    } else {
        match Turn::start(&call.context, &call.session, &call.cancel, event.message).await? {
            Some(turn) => turn.finish(&call.session).await?,
            None => return Ok(call.bare_reply()),
        }
    };
    Ok(Reply {
        warnings: handoff.readings.iter().filter_map(warning).collect(),
        cancelled: handoff.readings.iter().any(was_cancelled),
        block: Some(handoff.block),
        ..call.reply()
    })
}

pub async fn context(call: Call, event: HistoryEvent) -> Result<Reply> {
    if !call.gate.is_open() {
        return Ok(call.bare_reply());
    }
    let covers = history::cover(&call, event.messages).await?;
    let readings = covers.iter().flat_map(|cover| &cover.handoff.readings);
    Ok(Reply {
        warnings: readings
            .filter_map(warning)
            .take(MAX_HISTORY_WARNINGS)
            .collect(),
        covers: covers
            .into_iter()
            .map(|cover| (cover.key, cover.handoff.block))
            .collect(),
        ..call.reply()
    })
}

pub async fn tool(call: Call, name: String, arguments: Value) -> Result<Reply> {
    let output = if call.gate.is_open() {
        call.toolbox().call(&name, arguments).await
    } else {
        Output::error(format!(
            "No image was read. The vision handoff is {}",
            call.gate.explain()
        ))
    };
    Ok(call.reply().with_output(output))
}

fn was_cancelled(reading: &Reading) -> bool {
    matches!(&reading.outcome, Err(failure) if failure.code == Code::Aborted)
}

/// For the user, who does not see the report unless they open it.
fn warning(reading: &Reading) -> Option<String> {
    let problem = match &reading.outcome {
        Err(_) if was_cancelled(reading) => return None,
        Err(failure) => {
            tracing::warn!(code = %failure.code, "an image was not read");
            format!("was not read. {failure}")
        }
        Ok(answer) if reading.is_second_best() => format!(
            "was read by {}. {}",
            answer.model,
            reading.remarks().join(" ")
        ),
        Ok(_) => return None,
    };
    Some(one_line(
        &format!("{} {problem}", report::title_of(reading)),
        1000,
    ))
}
