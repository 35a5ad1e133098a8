//! Replies that wait until a chat's plugin says that they arrived.

use std::collections::{BTreeMap, VecDeque};

use serde::Serialize;

use crate::{
    secret::new_token,
    text::{prefix, printable},
};

/// Below the limits of QQ, Telegram and Discord.
const MAX_MESSAGE_CHARS: usize = 1500;
/// Past this, a chat's oldest go.
const MAX_WAITING_PER_CHAT: usize = 2000;
const MESSAGES_PER_POLL: usize = 100;

/// A queue for each chat, so that one that cannot be reached holds up no other.
#[derive(Default)]
pub struct Outbox(BTreeMap<String, VecDeque<Outgoing>>);

#[derive(Clone, Serialize)]
pub struct Outgoing {
    pub id: String,
    pub chat: String,
    pub text: String,
}

impl Outbox {
    pub fn post(&mut self, chat: &str, text: &str) {
        let queue = self.0.entry(chat.to_owned()).or_default();
        for text in split_to_fit(text) {
            queue.push_back(Outgoing {
                id: new_token()[..16].into(),
                chat: chat.into(),
                text,
            });
        }
        queue.drain(..queue.len().saturating_sub(MAX_WAITING_PER_CHAT));
    }

    pub fn acknowledge(&mut self, ids: &[String]) {
        self.0.retain(|_, queue| {
            queue.retain(|message| !ids.contains(&message.id));
            !queue.is_empty()
        });
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn waiting_chats(&self) -> impl Iterator<Item = &String> {
        self.0.keys()
    }

    /// The oldest of every chat, in equal shares.
    pub fn next_batch(&self) -> Vec<Outgoing> {
        let share = (MESSAGES_PER_POLL / self.0.len().max(1)).max(1);
        self.0
            .values()
            .flat_map(|queue| queue.iter().take(share))
            .cloned()
            .collect()
    }
}

/// Cuts at a line break where there is one in the second half.
pub fn split_to_fit(text: &str) -> Vec<String> {
    let text = printable(text);
    let mut rest = text.as_str();
    let mut parts = Vec::new();
    while !rest.is_empty() {
        let most = prefix(rest, MAX_MESSAGE_CHARS);
        let end = match most.rfind('\n') {
            Some(at) if most.len() < rest.len() && at > most.len() / 2 => at + 1,
            _ => most.len(),
        };
        if !rest[..end].trim().is_empty() {
            parts.push(rest[..end].to_owned());
        }
        rest = &rest[end..];
    }
    parts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chat_that_acknowledges_nothing_neither_blocks_nor_evicts_another() {
        let mut outbox = Outbox::default();
        outbox.post("well", "First");
        (0..3000).for_each(|_| outbox.post("offline", "Again"));
        outbox.post("well", "Second");
        let for_well = |outbox: &Outbox| {
            outbox
                .next_batch()
                .into_iter()
                .filter(|it| it.chat == "well")
                .collect::<Vec<_>>()
        };

        let batch = for_well(&outbox);
        assert_eq!(
            batch.iter().map(|it| it.text.as_str()).collect::<Vec<_>>(),
            ["First", "Second"]
        );
        outbox.acknowledge(&[batch[0].id.clone()]);
        assert_eq!(for_well(&outbox)[0].text, "Second");
    }
}
