//! Follows one job through Pi's RPC events, and decides when and how it ended.

use serde_json::{Value, json};

use super::job::{Outcome, Prompt};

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
    Send(Value),
    End(Outcome),
}

impl Run {
    /// The run, and the command that starts it.
    pub fn begin(request_id: String, prompt: Prompt) -> (Self, Value) {
        let images = prompt.images.into_iter().map(
            |image| json!({"type": "image", "mimeType": image.media_type, "data": image.data}),
        );
        let command = json!({"id": request_id, "type": "prompt", "message": prompt.text, "images": images.collect::<Value>()});
        (
            Self {
                request_id,
                ..Self::default()
            },
            command,
        )
    }

    /// The command to send, the first time that it is called.
    pub fn abort(&mut self) -> Option<Value> {
        (!std::mem::replace(&mut self.is_aborting, true)).then(|| json!({"type": "abort"}))
    }

    pub fn observe(&mut self, event: &Value) -> Step {
        let is_our_reply = event["id"] == self.request_id.as_str();
        match (
            event["type"].as_str().unwrap_or_default(),
            event["command"].as_str(),
        ) {
            ("response", Some("prompt")) if is_our_reply && event["success"] == false => {
                let reason = event["error"]
                    .as_str()
                    .unwrap_or("Pi refused the prompt")
                    .to_owned();
                return Step::End(Outcome::Failed {
                    code: "extension-error",
                    reason,
                });
            }
            // An extension's command is accepted like a prompt, but starts no run and never settles.
            ("response", Some("prompt")) if is_our_reply => {
                return Step::Send(json!({"id": self.request_id, "type": "get_state"}));
            }
            ("response", Some("get_state"))
                if is_our_reply && !self.has_started && event["data"]["isStreaming"] != true =>
            {
                let text = Some(self.notices.join("\n")).filter(|text| !text.is_empty());
                return Step::End(Outcome::Completed {
                    text,
                    interrupted: self.is_aborting,
                });
            }
            ("agent_start", _) => {
                self.has_started = true;
                // Pi ignores an abort that comes before the run has started.
                if self.is_aborting {
                    return Step::Send(json!({"type": "abort"}));
                }
            }
            ("message_end", _) if event["message"]["role"] == "assistant" => {
                self.note_answer(&event["message"])
            }
            ("extension_ui_request", _) if !self.has_started && event["method"] == "notify" => {
                self.notices
                    .extend(event["message"].as_str().map(String::from));
            }
            ("agent_settled", _) => return Step::End(self.outcome()),
            _ => {}
        }
        Step::Wait
    }

    fn note_answer(&mut self, message: &Value) {
        let blocks = message["content"].as_array().into_iter().flatten();
        let text: Vec<&str> = blocks
            .filter(|block| block["type"] == "text")
            .filter_map(|block| block["text"].as_str())
            .collect();
        self.answer = Some(text.join("\n"))
            .filter(|text| !text.trim().is_empty())
            .or(self.answer.take());
        self.was_interrupted = message["stopReason"] == "aborted";
        self.error = (message["stopReason"] == "error")
            .then(|| message["errorMessage"].as_str().unwrap_or("unknown").into());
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
