//! Images in stored messages that no hook saw, as after a switch from a model that can see.
//!
//! There may be hundreds. So the shim first sends only their hashes, the newest are fetched and
//! read, and each older one leaves a few words with which the model can ask for it.

use futures_util::future::try_join_all;

use super::{
    call::Call,
    entries::{Block, Entry, Reference},
    link::Ask,
    message::Message,
    protocol::Unseen,
    turn::{Handoff, Turn},
};
use crate::{
    error::{Blame, Result},
    reading::{Reading, report::short_hash},
};

pub struct Cover {
    pub key: String,
    pub handoff: Handoff,
}

/// One for each message whose origin is allowed, oldest first.
pub async fn cover(call: &Call, messages: Vec<Unseen>) -> Result<Vec<Cover>> {
    let config = &call.context.config;
    let mut allowance = config.max_images_per_turn;
    let mut covering = Vec::new();
    for message in messages
        .into_iter()
        .rev()
        .filter(|it| it.origin.is_allowed(config))
    {
        let wanted = allowance.min(message.hashes.len());
        allowance -= wanted;
        covering.push(cover_one(call, message, wanted));
    }
    covering.reverse();
    try_join_all(covering).await
}

/// Reads the message's last `wanted` images.
async fn cover_one(call: &Call, message: Unseen, wanted: usize) -> Result<Cover> {
    let Unseen {
        key,
        hashes,
        resumes,
        ..
    } = message;
    let skip = hashes.len() - wanted;
    let read = if wanted > 0 || resumes {
        read_newest(call, &key, skip).await?
    } else {
        None
    };
    let unread = if read.is_some() {
        &hashes[..skip]
    } else {
        &hashes
    };

    let mut lines = Vec::new();
    let mut references = Vec::new();
    for sha256 in unread.iter().filter(|hash| hex::decode(hash).is_ok()) {
        lines.push(format!("(older image {}, not read)", short_hash(sha256)));
        references.push(Reference {
            sha256: sha256.clone(),
            size: None,
            path: None,
            held: None,
        });
    }
    let mut readings = Vec::new();
    let mut vision_shorter = None;
    if let Some(mut handoff) = read {
        vision_shorter = handoff.block.vision_shorter.filter(|_| lines.is_empty());
        lines.push(handoff.block.text);
        references.append(&mut handoff.block.vision_handoff);
        readings = handoff.readings;
    }
    let block = Block {
        text: lines.join("\n"),
        vision_handoff: references,
        vision_shorter,
    };
    if readings.iter().all(is_settled) {
        call.session.save(Entry::Cover {
            key: key.clone(),
            block: block.clone(),
        });
    }
    Ok(Cover {
        key,
        handoff: Handoff { block, readings },
    })
}

async fn read_newest(call: &Call, key: &str, skip: usize) -> Result<Option<Handoff>> {
    let ask = Ask::Message {
        key: key.into(),
        skip,
    };
    let Some(message) = call.link.ask::<Message>(ask).await else {
        return Ok(None);
    };
    match Turn::start(&call.context, &call.session, &call.cancel, message).await? {
        Some(turn) => turn.finish(&call.session).await.map(Some),
        None => Ok(None),
    }
}

/// What may turn out better next time is not stored, so that the picture gets another chance.
fn is_settled(reading: &Reading) -> bool {
    match &reading.outcome {
        Ok(_) => !reading.is_second_best(),
        Err(failure) => failure.blame == Blame::Picture,
    }
}
