//! Vision models that are reached through Pi's own logins.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use async_trait::async_trait;
use serde::Deserialize;

use super::link::{Ask, ContentBlock, Link};
use crate::{
    config::{Connection, Protocol},
    error::{Code, Result},
    secret::Secret,
    text::one_line,
    vision::{
        Completion, Delegate, DelegateError, Ending, Host, Login, Message, Part, Price,
        ProviderError, Reach,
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
        let protocol = login.direct_protocol(provider);
        let headers = login
            .headers
            .into_iter()
            .filter_map(|(name, value)| Some((name, value?)));
        let reach = match protocol {
            Some(protocol) => Reach::Direct(Connection {
                protocol,
                base_url: Secret::new(login.base_url),
                api_key: login.api_key,
                headers: headers.collect(),
            }),
            None => Reach::Delegated(Arc::new(CallThroughPi {
                link: self.clone(),
                provider: provider.into(),
                model_id: model_id.into(),
                secrets: headers
                    .map(|(_, value)| value)
                    .chain(login.api_key)
                    .collect(),
            })),
        };
        Ok(Login {
            reach,
            price: login.cost,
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
    fn direct_protocol(&self, provider: &str) -> Option<Protocol> {
        let is_token = self.oauth || self.api_key.as_ref()?.expose().contains("sk-ant-oat");
        let is_special = provider == "github-copilot" || provider.starts_with("cloudflare");
        if is_token || is_special || self.base_url.contains('{') {
            return None;
        }
        match self.api.as_str() {
            "openai-completions" => Some(Protocol::OpenAi),
            "anthropic-messages" => Some(Protocol::Anthropic),
            _ => None,
        }
    }
}

struct CallThroughPi {
    link: Link,
    provider: String,
    model_id: String,
    secrets: Vec<Secret>,
}

#[async_trait]
impl Delegate for CallThroughPi {
    async fn complete(
        &self,
        message: &Message<'_>,
        max_tokens: u32,
        timeout: Duration,
    ) -> Result<Completion, DelegateError> {
        let ask = Ask::Complete {
            provider: self.provider.clone(),
            id: self.model_id.clone(),
            system: message.system.clone(),
            content: message.parts.iter().map(content_block).collect(),
            max_tokens,
            timeout_ms: timeout.as_millis() as u64,
        };
        let reply: AssistantMessage = self.link.ask(ask).await.ok_or(DelegateError::HostLeft)?;
        reply.into_completion().map_err(DelegateError::Provider)
    }

    fn provider(&self) -> &str {
        &self.provider
    }

    fn host_id(&self) -> &str {
        self.link.listener.as_deref().unwrap_or_default()
    }

    fn secrets(&self) -> &[Secret] {
        &self.secrets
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
        if let Some(message) = self.error_message {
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
            ..Completion::new(&written, Ending::named(&self.stop_reason))
        })
    }
}

/// Pi puts the status, if there was one, somewhere near the start of its message.
fn status_in(message: &str) -> u16 {
    const BAD_GATEWAY: u16 = 502;
    let runs = message.split(|c: char| !c.is_ascii_digit()).take(40);
    let mut numbers = runs.filter_map(|digits| digits.parse().ok());
    numbers
        .find(|number| (400..600).contains(number))
        .unwrap_or(BAD_GATEWAY)
}
