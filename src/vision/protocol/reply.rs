//! Finds the answer in whatever came back: JSON or an event stream, in either protocol.

use serde::Deserialize;
use serde_json::Value;

use super::{
    completion::{Completion, Ending, ProviderError},
    shapes::{ChatReply, Fragment, MessagesReply},
};

/// Where providers put an error. It is one with any status, and beside any content.
const ERROR_FIELDS: [&str; 4] = [
    "/error",
    "/choices/0/error", // OpenRouter
    "/Response/Error",  // Tencent
    "/errors/0",        // Cloudflare
];
/// Where they put the words for people, in an error or in a reply that has no answer.
const MESSAGE_FIELDS: [&str; 7] = [
    "/message",
    "/Message",
    "/detail",
    "/msg",                  // Zhipu, iFlow
    "/error_msg",            // Baidu
    "/base_resp/status_msg", // MiniMax
    "",
];

pub fn read_reply(status: u16, body: &str) -> Result<Completion, ProviderError> {
    let body = body.trim_start_matches('\u{feff}').trim();
    let whole = first_json_value(body);
    let is_stream = whole.is_none();
    let events = match whole {
        Some(Value::Array(items)) => items,
        Some(value) => vec![value],
        None => body.lines().filter_map(stream_event).collect(),
    };
    if let Some(error) = events.iter().find_map(error_in) {
        return Err(provider_error(status, error, body));
    }
    let reply = events.iter().filter_map(fragment).reduce(joined);
    let is_success = (200..300).contains(&status);
    let reply = match (reply, events.first()) {
        (Some(reply), _) if is_success && (is_stream || !reply.is_blank()) => reply,
        (_, Some(event)) => return Err(provider_error(status, event, body)),
        _ if is_success && body.is_empty() => return Ok(Completion::default()),
        _ if is_success => {
            let message = format!("the reply is not JSON: {body}");
            return Err(provider_error(status, &message.into(), body));
        }
        _ => return Err(provider_error(status, &Value::Null, body)),
    };
    if reply.finish.as_deref() == Some("error") {
        let message = reply.text.unwrap_or_else(|| "generation failed".into());
        return Err(provider_error(status, &Value::Null, &message));
    }
    let has_stopped_short = is_stream && reply.finish.is_none() && !body.ends_with("[DONE]");
    let mut completion = reply.into_completion();
    if has_stopped_short {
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

fn error_in(event: &Value) -> Option<&Value> {
    let mut held = ERROR_FIELDS.iter().filter_map(|field| event.pointer(field));
    held.find(|error| match error {
        Value::Object(fields) => !fields.is_empty(),
        Value::String(message) => !message.is_empty(),
        _ => false,
    })
}

fn provider_error(status: u16, error: &Value, body: &str) -> ProviderError {
    let mut messages = MESSAGE_FIELDS
        .iter()
        .filter_map(|field| error.pointer(field)?.as_str());
    // Once a reply has begun, the real status can only come inside it.
    let status = match (status, error["code"].as_u64()) {
        (200, Some(code @ 400..600)) => code as u16,
        _ => status,
    };
    ProviderError {
        status,
        message: messages
            .find(|it| !it.is_empty())
            .unwrap_or(body)
            .to_owned(),
        body: body.to_owned(),
    }
}

/// By its shape, since some gateways answer in the other protocol.
fn fragment(event: &Value) -> Option<Fragment> {
    let mut fragment: Fragment = match ChatReply::deserialize(event) {
        Ok(reply) => reply.into(),
        Err(_) => MessagesReply::deserialize(event).ok()?.into(),
    };
    fragment.finish = fragment
        .finish
        .filter(|it| !it.is_empty())
        .map(|it| it.to_lowercase());
    Some(fragment)
}

fn joined(mut all: Fragment, next: Fragment) -> Fragment {
    if let Some(text) = next.text {
        all.text.get_or_insert_default().push_str(&text);
    }
    Fragment {
        text: all.text,
        reasoning: all.reasoning + &next.reasoning,
        finish: next.finish.or(all.finish),
        is_refusal: all.is_refusal || next.is_refusal,
        input_tokens: all.input_tokens.max(next.input_tokens),
        output_tokens: all.output_tokens.max(next.output_tokens),
    }
}

impl Fragment {
    /// As when `choices` is empty, and the cause is in a field of the vendor's own.
    fn is_blank(&self) -> bool {
        self.text.is_none() && self.finish.is_none() && !self.is_refusal
    }

    fn into_completion(self) -> Completion {
        let finish = self.finish.unwrap_or_default();
        let ending = match Ending::named(&finish) {
            Ending::Complete if self.is_refusal => Ending::Refused,
            ending => ending,
        };
        // vLLM files a model that never thinks under reasoning: null content, and a clean stop.
        let misfiled = (finish == "stop").then_some(self.reasoning);
        let written = self.text.or(misfiled).unwrap_or_default();
        Completion {
            input_tokens: self.input_tokens,
            output_tokens: self.output_tokens,
            ..Completion::new(&written, ending)
        }
    }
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
