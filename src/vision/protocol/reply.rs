//! Finds the answer in whatever came back: JSON or an event stream, in either protocol.

use serde_json::Value;

use super::completion::{Completion, Ending, ProviderError};

pub fn read_reply(status: u16, body: &str) -> Result<Completion, ProviderError> {
    let body = body.trim_start_matches('\u{feff}').trim();
    let whole = first_json_value(body);
    let is_stream = whole.is_none();
    let events = match whole {
        Some(Value::Array(items)) => items,
        Some(value) => vec![value],
        None => body.lines().filter_map(stream_event).collect(),
    };
    check_for_errors(status, body, &events)?;

    let mut parts = Parts::default();
    for event in &events {
        parts.add(event);
    }
    if parts.finish == "error" {
        let message = parts.text.unwrap_or_else(|| "generation failed".into());
        return Err(ProviderError {
            status,
            body: message.clone(),
            message,
        });
    }
    let has_ended = !parts.finish.is_empty() || body.is_empty() || body.ends_with("[DONE]");
    let mut completion = parts.into_completion();
    if is_stream && !has_ended {
        completion.ending = Ending::Interrupted;
    }
    Ok(completion)
}

/// Only the first: some gateways stick `data: [DONE]` on the end.
fn first_json_value(body: &str) -> Option<Value> {
    serde_json::Deserializer::from_str(body)
        .into_iter()
        .next()?
        .ok()
}

fn stream_event(line: &str) -> Option<Value> {
    serde_json::from_str(line.strip_prefix("data:")?).ok()
}

fn check_for_errors(mut status: u16, body: &str, events: &[Value]) -> Result<(), ProviderError> {
    let message = if let Some(error) = events.iter().find_map(error_in) {
        if let (200, Some(code @ 400..600)) = (status, error["code"].as_u64()) {
            status = code as u16;
        }
        error
            .as_str()
            .or(error["message"].as_str())
            .unwrap_or(body)
            .to_owned()
    } else if !(200..300).contains(&status) {
        let first = events.first().unwrap_or(&Value::Null);
        first["message"]
            .as_str()
            .or(first["detail"].as_str())
            .unwrap_or(body)
            .to_owned()
    } else if events.is_empty() && !body.is_empty() {
        format!("the reply is not JSON: {body}")
    } else {
        return Ok(());
    };
    Err(ProviderError {
        status,
        message,
        body: body.to_owned(),
    })
}

/// The error that `event` is or holds.
fn error_in(event: &Value) -> Option<&Value> {
    let places = [&event["error"], &event["choices"][0]["error"]];
    let held = places.into_iter().find(|error| match error {
        Value::Object(fields) => !fields.is_empty(),
        Value::String(message) => !message.is_empty(),
        _ => false,
    });
    held.or((event["object"] == "error").then_some(event))
}

/// A reply, gathered from its one or many events.
#[derive(Default)]
struct Parts {
    /// `None` while no content at all has been seen, not even an empty one.
    text: Option<String>,
    reasoning_content: String,
    finish: String,
    refused: bool,
    input_tokens: u64,
    output_tokens: Option<u64>,
}

impl Parts {
    fn add(&mut self, event: &Value) {
        let choice = &event["choices"][0];
        let holders = [
            &choice["message"],
            &choice["delta"],
            &event["delta"],
            &event["message"],
            event,
        ];
        let Some(message) = holders.into_iter().find(|holder| holder.is_object()) else {
            return;
        };
        self.add_content(message);

        let reasons = [
            &choice["finish_reason"],
            &choice["finish_reason"]["type"],
            &choice["finish_details"]["type"],
            &message["stop_reason"],
        ];
        if let Some(reason) = reasons.into_iter().find_map(Value::as_str) {
            self.finish = reason.to_lowercase();
        }
        self.add_usage(&event["usage"]);
        self.add_usage(&message["usage"]);
    }

    fn add_content(&mut self, message: &Value) {
        let content = &message["content"];
        let blocks = content.as_array().into_iter().flatten().chain([message]);
        for piece in blocks.filter_map(text_of_block).chain(content.as_str()) {
            self.text.get_or_insert_default().push_str(piece);
        }
        self.reasoning_content
            .extend(message["reasoning_content"].as_str());
        self.refused |= message["refusal"]
            .as_str()
            .is_some_and(|refusal| !refusal.is_empty());
    }

    fn add_usage(&mut self, usage: &Value) {
        const ANTHROPIC_INPUTS: [&str; 3] = [
            "input_tokens",
            "cache_creation_input_tokens",
            "cache_read_input_tokens",
        ];
        let input = match tokens(usage, "prompt_tokens") {
            Some(input) => input,
            None => ANTHROPIC_INPUTS
                .iter()
                .filter_map(|name| tokens(usage, name))
                .sum(),
        };
        let output = tokens(usage, "completion_tokens").or(tokens(usage, "output_tokens"));
        self.input_tokens = self.input_tokens.max(input);
        self.output_tokens = self.output_tokens.max(output);
    }

    fn into_completion(self) -> Completion {
        let ending = match Ending::named(&self.finish) {
            Ending::Complete if self.refused => Ending::Refused,
            ending => ending,
        };
        // vLLM files a model that never thinks under reasoning: null content, and a clean stop.
        let misfiled = (self.finish == "stop").then_some(self.reasoning_content);
        let written = self.text.or(misfiled).unwrap_or_default();
        Completion {
            input_tokens: self.input_tokens,
            output_tokens: self.output_tokens,
            ..Completion::new(&written, ending)
        }
    }
}

fn text_of_block(block: &Value) -> Option<&str> {
    let is_text = matches!(
        block["type"].as_str()?,
        "text" | "text_delta" | "output_text"
    );
    block["text"].as_str().filter(|_| is_text)
}

/// Capped, so that no sum of them overflows.
fn tokens(usage: &Value, name: &str) -> Option<u64> {
    Some(usage[name].as_u64()?.min(u32::MAX.into()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_stream_reads_the_same_however_it_is_chunked() {
        let mut random = fastrand::Rng::with_seed(7);
        let text: Vec<char> = "<think>hm \"x\"</think>错误 data: [DONE]\n  E0382"
            .chars()
            .collect();
        for _ in 0..300 {
            let chunks = text.chunks(random.usize(1..12)).map(|chunk| {
                let event = json!({"choices": [{"delta": {"content": String::from_iter(chunk)}}]});
                format!(
                    "data:{}{event}{}",
                    random.choice(["", " "]).unwrap(),
                    random.choice(["\n\n", "\r\n\r\n"]).unwrap()
                )
            });
            let body = chunks.collect::<String>() + "data: [DONE]\n\n";
            assert_eq!(
                read_reply(200, &body).unwrap().text,
                "错误 data: [DONE]\n  E0382"
            );
        }
    }

    #[test]
    fn a_truncated_reply_is_never_taken_for_a_whole_answer() {
        let delta = |text| {
            format!(
                "data: {}\n\n",
                json!({"choices": [{"delta": {"content": text}}]})
            )
        };
        let whole =
            json!({"choices": [{"message": {"content": "one two"}, "finish_reason": "stop"}]})
                .to_string();
        for body in [whole, delta("one") + &delta(" two") + "data: [DONE]"] {
            for end in 1..body.len() {
                let reply = read_reply(200, &body[..end]);
                assert!(
                    !matches!(
                        reply,
                        Ok(Completion {
                            ending: Ending::Complete,
                            ..
                        })
                    ),
                    "{}",
                    &body[..end]
                );
            }
        }
    }
}
