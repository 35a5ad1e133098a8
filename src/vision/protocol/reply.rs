//! Finds the answer in whatever came back: JSON or an event stream, from either protocol or from Pi.

use serde_json::Value;

#[derive(Debug, Default, PartialEq)]
pub struct Completion {
    /// The answer alone, without any thinking.
    pub text: String,
    pub ending: Ending,
    pub input_tokens: u64,
    pub output_tokens: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Ending {
    #[default]
    Complete,
    Length,
    Refused,
    /// A stream that just stopped.
    Interrupted,
}

impl Completion {
    pub fn only_thought(&self) -> bool {
        self.text.is_empty() && self.ending == Ending::Length && self.output_tokens != Some(0)
    }
}

#[derive(Debug)]
pub struct ProviderError {
    pub status: u16,
    /// The part meant for people.
    pub message: String,
    pub body: String,
}

pub fn read_reply(status: u16, body: &str) -> Result<Completion, ProviderError> {
    let body = body.trim_start_matches('\u{feff}').trim();
    let fail = |status, message: &str| ProviderError {
        status,
        message: message.to_owned(),
        body: body.to_owned(),
    };
    // Only the first value: some gateways stick `data: [DONE]` on the end.
    let whole = serde_json::Deserializer::from_str(body)
        .into_iter::<Value>()
        .next()
        .and_then(Result::ok);
    let is_stream = whole.is_none();
    let events: Vec<Value> = match whole {
        Some(Value::Array(items)) => items,
        Some(value) => vec![value],
        None => body
            .lines()
            .filter_map(|line| serde_json::from_str(line.strip_prefix("data:")?).ok())
            .collect(),
    };
    if let Some((code, message)) = events.iter().find_map(error_in) {
        return Err(fail(
            if status == 200 {
                code.unwrap_or(status)
            } else {
                status
            },
            message.unwrap_or(body),
        ));
    }
    if !(200..300).contains(&status) {
        let message = events
            .first()
            .and_then(|event| event["message"].as_str().or(event["detail"].as_str()));
        return Err(fail(status, message.unwrap_or(body)));
    }
    if events.is_empty() && !body.is_empty() {
        return Err(fail(status, &format!("the reply is not JSON: {body}")));
    }

    let mut parts = Parts::default();
    events.iter().for_each(|event| parts.add(event));
    if parts.finish.eq_ignore_ascii_case("error") {
        let message = parts.text.unwrap_or_else(|| "generation failed".into());
        return Err(ProviderError {
            status,
            body: message.clone(),
            message,
        });
    }
    let stopped_early =
        is_stream && parts.finish.is_empty() && !body.is_empty() && !body.ends_with("[DONE]");
    let mut completion = parts.into_completion();
    if stopped_early {
        completion.ending = Ending::Interrupted;
    }
    Ok(completion)
}

/// Reads the assistant message that Pi's own client returned.
pub fn read_pi_reply(reply: &Value) -> Result<Completion, ProviderError> {
    if let Some(message) = reply["errorMessage"].as_str().or(reply["error"].as_str()) {
        // Pi puts the status, if there was one, somewhere near the start.
        let numbers = message
            .split(|c: char| !c.is_ascii_digit())
            .take(40)
            .filter_map(|digits| digits.parse().ok());
        let status = numbers
            .into_iter()
            .find(|number| (400..600).contains(number))
            .unwrap_or(502);
        return Err(ProviderError {
            status,
            message: message.to_owned(),
            body: message.to_owned(),
        });
    }
    let mut parts = Parts::default();
    parts.add(reply);
    Ok(parts.into_completion())
}

/// An error's own status and message, if `event` is or holds one.
fn error_in(event: &Value) -> Option<(Option<u16>, Option<&str>)> {
    let is_error = |value: &&Value| {
        value.as_object().is_some_and(|o| !o.is_empty())
            || value.as_str().is_some_and(|s| !s.is_empty())
    };
    let flat = (event["object"] == "error").then_some(event);
    let error = [&event["error"], &event["choices"][0]["error"]]
        .into_iter()
        .find(is_error)
        .or(flat)?;
    let status = error["code"]
        .as_u64()
        .filter(|code| (400..600).contains(code))
        .map(|code| code as u16);
    Some((status, error.as_str().or(error["message"].as_str())))
}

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
        let content = &message["content"];
        let blocks = content.as_array().into_iter().flatten().chain([message]);
        let is_text = |block: &&Value| {
            matches!(
                block["type"].as_str(),
                Some("text" | "text_delta" | "output_text")
            )
        };
        for piece in blocks
            .filter(is_text)
            .filter_map(|block| block["text"].as_str())
            .chain(content.as_str())
        {
            self.text.get_or_insert_default().push_str(piece);
        }
        self.reasoning_content
            .push_str(message["reasoning_content"].as_str().unwrap_or_default());
        self.refused |= message["refusal"]
            .as_str()
            .is_some_and(|refusal| !refusal.is_empty());

        let reason = &choice["finish_reason"];
        let endings = [
            reason,
            &reason["type"],
            &choice["finish_details"]["type"],
            &message["stop_reason"],
            &message["stopReason"],
        ];
        if let Some(finish) = endings.into_iter().find_map(Value::as_str) {
            self.finish = finish.to_lowercase();
        }
        for usage in [&event["usage"], &message["usage"]] {
            let count = |name: &str| {
                usage[name]
                    .as_u64()
                    .map(|tokens| tokens.min(u32::MAX.into()))
            };
            let inputs = [
                "input_tokens",
                "cache_creation_input_tokens",
                "cache_read_input_tokens",
                "input",
                "cacheRead",
                "cacheWrite",
            ];
            let input = count("prompt_tokens")
                .unwrap_or_else(|| inputs.into_iter().filter_map(count).sum());
            self.input_tokens = self.input_tokens.max(input);
            let output = ["completion_tokens", "output_tokens", "output"]
                .into_iter()
                .find_map(count);
            self.output_tokens = self.output_tokens.max(output);
        }
    }

    fn into_completion(self) -> Completion {
        let filtered = [
            "content_filter",
            "refusal",
            "recitation",
            "safety",
            "sensitive",
            "prohibited",
        ];
        let ending = match self.finish.as_str() {
            "length" | "max_tokens" | "model_context_window_exceeded" => Ending::Length,
            finish if self.refused || filtered.iter().any(|word| finish.contains(word)) => {
                Ending::Refused
            }
            _ => Ending::Complete,
        };
        // vLLM files a model that never thinks under reasoning: null content, and a clean stop.
        let misfiled = (self.finish == "stop").then_some(self.reasoning_content);
        let text = self.text.or(misfiled).unwrap_or_default();
        let text = without_thinking(&text)
            .replace("<|begin_of_box|>", "")
            .replace("<|end_of_box|>", "");
        let text = text.trim_start_matches(['\n', '\r']).trim_end().to_owned();
        Completion {
            text,
            ending,
            input_tokens: self.input_tokens,
            output_tokens: self.output_tokens,
        }
    }
}

/// Cuts leading thinking, even with one tag missing. Tags that the answer itself quotes stay.
fn without_thinking(text: &str) -> &str {
    for (open, close) in [
        ("<think>", "</think>"),
        ("<thinking>", "</thinking>"),
        ("<thought>", "</thought>"),
    ] {
        let opens = text.trim_start().starts_with(open);
        match text.split_once(close) {
            Some((before, answer))
                if opens || !(before.contains(open) || is_quoted(before, answer)) =>
            {
                return answer.trim_start();
            }
            None if opens => return "",
            _ => {}
        }
    }
    text
}

/// Whether a tag between these two stands in code or in a sentence.
fn is_quoted(before: &str, after: &str) -> bool {
    before.matches("```").count() % 2 == 1
        || (before.ends_with([' ', '"', '\'', '`', '(']) && !after.starts_with('\n'))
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
