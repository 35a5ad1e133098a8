//! Vision models that are reached through Pi's own logins.

use std::{collections::BTreeMap, sync::Arc};

use async_trait::async_trait;
use serde::Deserialize;
use url::Url;

use super::link::{Ask, ContentBlock, Link};
use crate::{
    config::{Connection, Protocol},
    error::{Code, Result},
    net::is_loopback,
    secret::Secret,
    text::one_line,
    vision::{
        Completion, Delegate, DelegateError, DelegatedCall, Ending, Host, Login, Part, Price,
        ProviderError,
    },
};

/// What Pi knows of one of its models.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PiLogin {
    error: Option<String>,
    api: String,
    base_url: String,
    api_key: Option<Secret>,
    headers: BTreeMap<String, Option<Secret>>,
    oauth: bool,
    input: Vec<String>,
    cost: Price,
}

#[async_trait]
impl Host for Link {
    async fn login(&self, provider: &str, model_id: &str) -> Result<Login> {
        let ask = Ask::Login {
            provider: provider.into(),
            id: model_id.into(),
        };
        let login = usable(self.ask(ask).await, &format!("{provider}/{model_id}"))?;
        let delegate = CallThroughPi {
            link: self.clone(),
            provider: provider.into(),
            model_id: model_id.into(),
        };
        let header_values = login.headers.values().flatten();
        Ok(Login {
            delegate: Arc::new(delegate),
            provider: provider.into(),
            is_loopback: Url::parse(&login.base_url).is_ok_and(|url| is_loopback(&url)),
            price: login.cost,
            host_id: self.listener.clone().unwrap_or_default(),
            secrets: header_values.chain(&login.api_key).cloned().collect(),
            key: login.api_key.clone(),
            plain: login.plain_connection(provider),
        })
    }
}

fn usable(login: Option<PiLogin>, label: &str) -> Result<PiLogin> {
    let Some(login) = login else {
        return Err(Code::Config.with_fix(
            format!("Pi has no model {label}"),
            "Pick one with /vision model, or set provider to \"openai-compatible\" or \
             \"anthropic\", with baseUrl and apiKey.",
        ));
    };
    if let Some(error) = &login.error {
        let cause = format!("Pi has no login for {label}: {}", one_line(error, 200));
        return Err(Code::Auth.with_fix(cause, "Run /login in Pi."));
    }
    if !login.input.iter().any(|kind| kind == "image") {
        return Err(Code::ModelNoImage.because(format!("Pi lists {label} as text-only")));
    }
    Ok(login)
}

impl PiLogin {
    /// `None` where a plain key at a plain address is not the whole story.
    fn plain_connection(self, provider: &str) -> Option<Connection> {
        let is_token = self.oauth || self.api_key.as_ref()?.expose().contains("sk-ant-oat");
        let is_special = provider == "github-copilot" || provider.starts_with("cloudflare");
        if is_token || is_special || self.base_url.contains('{') {
            return None;
        }
        let protocol = match self.api.as_str() {
            "openai-completions" => Protocol::OpenAi,
            "anthropic-messages" => Protocol::Anthropic,
            _ => return None,
        };
        let headers = self.headers.into_iter();
        Some(Connection {
            protocol,
            base_url: Secret::new(self.base_url),
            api_key: self.api_key,
            headers: headers
                .filter_map(|(name, value)| Some((name, value?)))
                .collect(),
        })
    }
}

struct CallThroughPi {
    link: Link,
    provider: String,
    model_id: String,
}

#[async_trait]
impl Delegate for CallThroughPi {
    async fn complete(&self, call: DelegatedCall<'_>) -> Result<Completion, DelegateError> {
        let ask = Ask::Complete {
            provider: self.provider.clone(),
            id: self.model_id.clone(),
            system: call.message.system.clone(),
            content: call.message.parts.iter().map(content_block).collect(),
            max_tokens: call.max_tokens,
            extra_body: call.extra_body.cloned().unwrap_or_default(),
            timeout_ms: call.timeout.as_millis() as u64,
        };
        let reply: AssistantMessage = self.link.ask(ask).await.ok_or(DelegateError::HostLeft)?;
        reply.into_completion().map_err(DelegateError::Provider)
    }
}

fn content_block(part: &Part) -> ContentBlock {
    match part {
        Part::Text(text) => ContentBlock::Text { text: text.clone() },
        Part::Image(upload) => ContentBlock::Image {
            mime_type: upload.mime(),
            data: upload.base64(),
        },
    }
}

/// What Pi's own client returns.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct AssistantMessage {
    content: Vec<AssistantBlock>,
    stop_reason: String,
    #[serde(alias = "error")]
    error_message: Option<String>,
    usage: Tokens,
}

#[derive(Deserialize)]
struct AssistantBlock {
    /// Thinking has none.
    text: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Tokens {
    input: u32,
    cache_read: u32,
    cache_write: u32,
    output: Option<u32>,
}

impl AssistantMessage {
    fn into_completion(self) -> Result<Completion, ProviderError> {
        // Pi makes an error of any finish reason that it does not know, such as Together's "eos".
        let unknown_reason = self
            .error_message
            .as_deref()
            .and_then(|message| message.strip_prefix("Provider finish_reason: "));
        let ending = Ending::named(unknown_reason.unwrap_or(&self.stop_reason));
        if unknown_reason.is_none()
            && let Some(message) = self.error_message
        {
            return Err(ProviderError {
                status: status_in(&message),
                body: message.clone(),
                message,
            });
        }
        let written: String = self
            .content
            .into_iter()
            .filter_map(|block| block.text)
            .collect();
        let inputs = [
            self.usage.input,
            self.usage.cache_read,
            self.usage.cache_write,
        ];
        Ok(Completion {
            input_tokens: inputs.into_iter().map(u64::from).sum(),
            output_tokens: self.usage.output.map(u64::from),
            ..Completion::new(&written, ending)
        })
    }
}

/// Pi puts the status, if there was one, somewhere near the start of its message.
fn status_in(message: &str) -> u16 {
    let runs = message.split(|c: char| !c.is_ascii_digit()).take(40);
    let mut numbers = runs.filter_map(|digits| digits.parse().ok());
    numbers
        .find(|number| (400..600).contains(number))
        .unwrap_or(0)
}
