//! Follows one job through Pi's events, and decides when and how it ended.

use super::{
    job::{Outcome, Prompt},
    rpc::{Command, Event, ImageBlock, Message, Response},
};

#[derive(Default)]
pub struct Run {
    pub request_id: String,
    has_started: bool,
    is_aborting: bool,
    /// From this run's own messages: Pi's "last assistant text" can be an earlier run's.
    answer: Option<String>,
    error: Option<String>,
    was_interrupted: bool,
    notices: Vec<String>,
}

pub enum Step {
    Wait,
    Send(Command),
    End(Outcome),
}

impl Run {
    pub fn new(request_id: String) -> Self {
        Self {
            request_id,
            ..Self::default()
        }
    }

    pub fn first_command(&self, prompt: Prompt) -> Command {
        let images = prompt.images.into_iter().map(|image| ImageBlock {
            mime_type: image.media_type,
            data: image.data,
        });
        Command::Prompt {
            id: self.request_id.clone(),
            message: prompt.text,
            images: images.collect(),
        }
    }

    /// The command to send, the first time that it is called.
    pub fn abort(&mut self) -> Option<Command> {
        let was_aborting = std::mem::replace(&mut self.is_aborting, true);
        (!was_aborting).then_some(Command::Abort)
    }

    pub fn observe(&mut self, event: &Event) -> Step {
        match event {
            Event::Response(response) if response.id.as_ref() == Some(&self.request_id) => {
                return self.after(response);
            }
            Event::AgentStart => {
                self.has_started = true;
                // Pi ignores an abort that comes before the run has started.
                if self.is_aborting {
                    return Step::Send(Command::Abort);
                }
            }
            Event::MessageEnd { message } if message.role == "assistant" => {
                self.note_answer(message)
            }
            Event::ExtensionUiRequest {
                method, message, ..
            } if method == "notify" && !self.has_started => {
                self.notices.extend(message.clone());
            }
            Event::AgentSettled => return Step::End(self.outcome()),
            _ => {}
        }
        Step::Wait
    }

    fn after(&self, response: &Response) -> Step {
        let is_streaming = response
            .data
            .as_ref()
            .is_some_and(|state| state.is_streaming);
        match response.command.as_str() {
            "prompt" if !response.success => {
                let reason = response
                    .error
                    .as_deref()
                    .unwrap_or("Pi refused the prompt")
                    .into();
                Step::End(Outcome::Failed {
                    code: "extension-error",
                    reason,
                })
            }
            // An extension's command is accepted like a prompt, but starts no run.
            "prompt" => Step::Send(Command::GetState {
                id: self.request_id.clone(),
            }),
            "get_state" if !self.has_started && !is_streaming => {
                let text = Some(self.notices.join("\n")).filter(|text| !text.is_empty());
                Step::End(Outcome::Completed {
                    text,
                    interrupted: self.is_aborting,
                })
            }
            _ => Step::Wait,
        }
    }

    fn note_answer(&mut self, message: &Message) {
        let texts: Vec<&str> = message
            .content
            .iter()
            .filter_map(|it| it.text.as_deref())
            .collect();
        let text = texts.join("\n");
        if !text.trim().is_empty() {
            self.answer = Some(text);
        }
        self.was_interrupted = message.stop_reason == "aborted";
        let reason = message.error_message.as_deref().unwrap_or("unknown");
        self.error = (message.stop_reason == "error").then(|| reason.into());
    }

    fn outcome(&mut self) -> Outcome {
        match (self.answer.take(), self.error.take()) {
            (text, _) if self.is_aborting || self.was_interrupted => Outcome::Completed {
                text,
                interrupted: true,
            },
            (_, Some(reason)) => Outcome::Failed {
                code: "assistant-error",
                reason,
            },
            (None, None) => Outcome::Failed {
                code: "missing-assistant-result",
                reason: "The model wrote no answer".into(),
            },
            (text, None) => Outcome::Completed {
                text,
                interrupted: false,
            },
        }
    }
}
