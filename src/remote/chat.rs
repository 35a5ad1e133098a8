//! Carries out the `/pi` commands of a chat.

use std::{num::NonZeroUsize, sync::Arc};

use lru::LruCache;
use parking_lot::Mutex;
use serde::Deserialize;
use tokio::sync::OnceCell;

use super::{
    command::{Command, parse},
    controller::Controller,
    job::{Image, Job, Prompt, Status},
    outbox::split_to_fit,
    phrases::{Language, Listed, Reply},
    refusal::Refusal,
};
use crate::text::is_han;

const REMEMBERED_MESSAGES: NonZeroUsize = NonZeroUsize::new(256).unwrap();

#[derive(Deserialize)]
pub struct ChatMessage {
    /// The same when the plugin sends a message again, so that it is acted on once.
    id: String,
    chat: String,
    /// `en` or `zh`. Otherwise a chat is answered in Chinese once it has written any.
    #[serde(default)]
    language: String,
    #[serde(default)]
    text: String,
    #[serde(default)]
    images: Vec<Image>,
}

pub struct ChatHandler {
    controller: Arc<Controller>,
    answered: Mutex<LruCache<String, Arc<OnceCell<Vec<String>>>>>,
}

impl ChatHandler {
    pub fn new(controller: Arc<Controller>) -> Self {
        Self {
            controller,
            answered: Mutex::new(LruCache::new(REMEMBERED_MESSAGES)),
        }
    }

    /// The immediate reply, split to fit. A job's result follows through the outbox.
    pub async fn answer(&self, message: ChatMessage) -> Vec<String> {
        let key = format!("chat {} {}", message.chat, message.id);
        let answered = self
            .answered
            .lock()
            .get_or_insert(key.clone(), Arc::default)
            .clone();
        let acting = async {
            let language = self.note_language(&message);
            let reply = self.act(&key, message).await.unwrap_or_else(Reply::Refused);
            split_to_fit(&reply.to_text(language))
        };
        answered.get_or_init(|| acting).await.clone()
    }

    fn note_language(&self, message: &ChatMessage) -> Language {
        self.controller.state.change(|state| {
            let chat = state.chats.entry(message.chat.clone()).or_default();
            match message.language.as_str() {
                "en" => chat.language = Language::English,
                "zh" => chat.language = Language::Chinese,
                _ if message.text.chars().any(is_han) => chat.language = Language::Chinese,
                _ => {}
            }
            chat.language
        })
    }

    async fn act(&self, request_id: &str, message: ChatMessage) -> Result<Reply, Refusal> {
        let ChatMessage {
            chat, text, images, ..
        } = message;
        let controller = &self.controller;
        let command = parse(&text);
        let alias = command
            .alias()
            .map(String::from)
            .or_else(|| self.current_alias(&chat));
        Ok(match (command, alias) {
            (Command::Help, _) => Reply::Help,
            (Command::Ask(text), Some(alias)) => {
                let ahead = self.pending(&alias).len();
                let prompt = Prompt {
                    text: text.into(),
                    images,
                };
                let job = controller.submit(request_id, &alias, prompt, Some(&chat))?;
                Reply::Accepted {
                    id: job.id,
                    alias,
                    ahead,
                }
            }
            (Command::Ask(_), None) => Reply::ChooseSession,
            _ if !images.is_empty() => Reply::PicturesNeedAsk,
            (Command::List, current) => self.listing(current.as_deref()),
            (Command::Cancel(Some(id)), _) => self.cancel_one(id)?,
            (_, None) => Reply::ChooseSession,
            (
                Command::Start {
                    project, profile, ..
                },
                Some(alias),
            ) => {
                controller.start(&alias, project, profile).await?;
                Reply::Started(alias)
            }
            (Command::Stop { force, .. }, Some(alias)) => {
                controller.stop(&alias, force).await?;
                Reply::Stopped(alias)
            }
            (Command::Use(_), Some(alias)) => controller.state.change(|state| {
                state.live(&alias)?;
                state.chats.entry(chat).or_default().alias = Some(alias.clone());
                Ok(Reply::Using(alias))
            })?,
            (Command::Abort(_), Some(alias)) => Reply::Aborting(controller.abort(&alias)?),
            (Command::Cancel(None), Some(alias)) => self.cancel_waiting(&alias),
            (Command::Queue(_), Some(alias)) => {
                controller
                    .state
                    .change(|state| state.live(&alias).map(drop))?;
                Reply::Queue(self.pending(&alias))
            }
        })
    }

    /// The one chosen with `use` or, before that, the only one running.
    fn current_alias(&self, chat: &str) -> Option<String> {
        let state = self.controller.state.read();
        let chosen = state.chats.get(chat).and_then(|chat| chat.alias.clone());
        let live: Vec<_> = state.live_sessions().collect();
        chosen.or_else(|| (live.len() == 1).then(|| live[0].binding.alias.clone()))
    }

    fn pending(&self, alias: &str) -> Vec<Job> {
        self.controller
            .state
            .read()
            .pending(alias)
            .into_iter()
            .cloned()
            .collect()
    }

    fn listing(&self, current: Option<&str>) -> Reply {
        let state = self.controller.state.read();
        let mut sessions = Vec::new();
        for (alias, session) in &state.sessions {
            let marker = if current == Some(alias) { "* " } else { "" };
            let binding = &session.binding;
            sessions.push(Listed {
                name: format!("{marker}{alias} ({}/{})", binding.project, binding.profile),
                jobs: session.is_live().then(|| state.pending(alias).len()),
            });
        }
        let config = &self.controller.config;
        Reply::Listing {
            sessions,
            projects: config.projects.names().join(", "),
            profiles: config.profiles.names().join(", "),
        }
    }

    fn cancel_one(&self, id: &str) -> Result<Reply, Refusal> {
        let state = self.controller.state.read();
        let job = state
            .jobs
            .values()
            .find(|job| job.id.eq_ignore_ascii_case(id) && !job.is_over());
        let request_id = job.ok_or(Refusal::JobNotFound)?.request_id.clone();
        drop(state);
        self.controller.cancel(&request_id)?;
        Ok(Reply::Cancelled(1))
    }

    fn cancel_waiting(&self, alias: &str) -> Reply {
        let mut cancelled = 0;
        for job in self.pending(alias) {
            if job.status == Status::Queued && self.controller.cancel(&job.request_id).is_ok() {
                cancelled += 1;
            }
        }
        Reply::Cancelled(cancelled)
    }
}
