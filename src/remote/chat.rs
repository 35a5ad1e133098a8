//! Carries out the `/pi` commands of a chat.

use std::{
    num::NonZeroUsize,
    sync::{Arc, Mutex},
};

use lru::LruCache;
use serde::Deserialize;
use tokio::sync::OnceCell;

use super::{
    command::{Command, parse},
    controller::Controller,
    job::{Prompt, Status},
    phrases::{self, Reply},
    refusal::Refusal,
};
use crate::text::is_han;

#[derive(Deserialize)]
pub struct Message {
    /// The same when the plugin sends a message again, so that it is acted on once.
    id: String,
    chat: String,
    /// `en` or `zh`. Otherwise a chat is answered in Chinese once it has written any.
    #[serde(default)]
    language: String,
    #[serde(flatten)]
    prompt: Prompt,
}

pub struct Desk {
    controller: Arc<Controller>,
    answered: Mutex<LruCache<String, Arc<OnceCell<Vec<String>>>>>,
}

impl Desk {
    pub fn new(controller: Arc<Controller>) -> Self {
        Self {
            controller,
            answered: Mutex::new(LruCache::new(NonZeroUsize::new(256).unwrap())),
        }
    }

    /// The immediate reply, split to fit. A job's result follows through the outbox.
    pub async fn answer(&self, message: Message) -> Vec<String> {
        let key = format!("chat {} {}", message.chat, message.id);
        let answered = self
            .answered
            .lock()
            .unwrap()
            .get_or_insert(key.clone(), Arc::default)
            .clone();
        let act = async {
            let in_chinese = self.controller.change(|state| {
                let chat = state.chats.entry(message.chat.clone()).or_default();
                let seems_chinese = chat.in_chinese || message.prompt.text.chars().any(is_han);
                chat.in_chinese =
                    message.language == "zh" || (message.language != "en" && seems_chinese);
                chat.in_chinese
            });
            let reply = self.act(&key, message).await.unwrap_or_else(Reply::Refused);
            phrases::split_to_fit(&reply.to_text(in_chinese))
        };
        answered.get_or_init(|| act).await.clone()
    }

    async fn act(
        &self,
        request_id: &str,
        Message {
            chat,
            prompt: Prompt { text, images },
            ..
        }: Message,
    ) -> Result<Reply, Refusal> {
        let controller = &self.controller;
        let current = self.current_alias(&chat);
        let chosen = |named: Option<&str>| named.map(String::from).or_else(|| current.clone());
        let command = parse(&text);
        let alias = match command {
            Command::Help => return Ok(Reply::Help),
            _ if !images.is_empty() && !matches!(command, Command::Ask(_)) => {
                return Ok(Reply::PicturesNeedAsk);
            }
            Command::List => {
                return Ok(phrases::listing(
                    &controller.state.borrow(),
                    &controller.config,
                    current.as_deref(),
                ));
            }
            Command::Start { alias, .. } | Command::Use(alias) => Some(alias.to_owned()),
            Command::Stop { alias, .. } | Command::Queue(alias) | Command::Abort(alias) => {
                chosen(alias)
            }
            Command::Cancel(Some(id)) => return self.cancel_one(id),
            Command::Ask(_) | Command::Cancel(None) => chosen(None),
        };
        let Some(alias) = alias else {
            return Ok(Reply::ChooseSession);
        };
        let pending = || {
            controller
                .state
                .borrow()
                .pending(&alias)
                .into_iter()
                .cloned()
                .collect::<Vec<_>>()
        };
        Ok(match command {
            Command::Start {
                project, profile, ..
            } => controller
                .start(&alias, project, profile)
                .await
                .map(|_| Reply::Started(alias))?,
            Command::Stop { force, .. } => controller
                .stop(&alias, force)
                .await
                .map(|_| Reply::Stopped(alias))?,
            Command::Use(_) => controller.change(|state| {
                state.live(&alias)?;
                state.chats.entry(chat).or_default().alias = Some(alias.clone());
                Ok(Reply::Using(alias))
            })?,
            Command::Ask(text) => {
                let ahead = pending().len();
                let job = controller.submit(
                    request_id,
                    &alias,
                    Prompt {
                        text: text.into(),
                        images,
                    },
                    Some(&chat),
                )?;
                Reply::Accepted {
                    id: job.id,
                    alias,
                    ahead,
                }
            }
            Command::Abort(_) => Reply::Aborting(controller.abort(&alias)?),
            Command::Cancel(_) => {
                let waiting = pending()
                    .into_iter()
                    .filter(|job| job.status == Status::Queued);
                Reply::Cancelled(
                    waiting
                        .filter(|job| controller.cancel(&job.request_id).is_ok())
                        .count(),
                )
            }
            Command::Queue(_) | Command::List | Command::Help => {
                controller.change(|state| state.live(&alias).map(drop))?;
                Reply::Queue(pending())
            }
        })
    }

    /// The one chosen with `use` or, before that, the only one running.
    fn current_alias(&self, chat: &str) -> Option<String> {
        let state = self.controller.state.borrow();
        let live: Vec<&String> = state
            .sessions
            .iter()
            .filter(|(_, it)| it.is_live())
            .map(|(alias, _)| alias)
            .collect();
        let only = (live.len() == 1).then(|| live[0].clone());
        state
            .chats
            .get(chat)
            .and_then(|chat| chat.alias.clone())
            .or(only)
    }

    fn cancel_one(&self, id: &str) -> Result<Reply, Refusal> {
        let job = self
            .controller
            .state
            .borrow()
            .jobs
            .values()
            .find(|job| job.id.eq_ignore_ascii_case(id) && !job.is_over())
            .cloned();
        self.controller
            .cancel(&job.ok_or(Refusal::JobNotFound)?.request_id)
            .map(|_| Reply::Cancelled(1))
    }
}
