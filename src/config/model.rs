//! One entry of the model chain: which model, and how it is reached.

use super::{JsonObject, fields::Fields};
use crate::{error::Result, secret::Secret};

pub const LOCAL_OCR: &str = "local/ocr";
const ANTHROPIC_API: &str = "https://api.anthropic.com/v1";

#[derive(Clone, Debug)]
pub struct ModelChoice {
    /// `provider/id`, as reports show it.
    pub label: String,
    pub id: String,
    pub access: Result<Access>,
    pub max_tokens: u32,
    pub max_tokens_field: &'static str,
    pub image_detail: Option<&'static str>,
    pub extra_body: JsonObject,
}

#[derive(Clone, Debug)]
pub enum Access {
    LocalOcr,
    Direct {
        protocol: Protocol,
        base_url: Secret,
        api_key: Option<Secret>,
        headers: Vec<(String, Secret)>,
    },
    /// Through the login that Pi has for this provider.
    Pi {
        provider: String,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    OpenAi,
    Anthropic,
}

impl ModelChoice {
    /// A fallback inherits only `maxTokens` from `main`: all else could be wrong or secret at another provider.
    pub(super) fn read(fields: &mut Fields, main: Option<&Self>) -> Result<Self> {
        let provider = fields.text("provider")?;
        let model = fields.text("model")?;
        let given = Connection {
            base_url: fields.text("baseUrl")?,
            api_key: fields.text("apiKey")?,
            headers: fields.text_pairs("headers")?,
        };
        if main.is_some() && model.is_none() && provider.as_deref() != Some("local") {
            return Err(fields.wrong("model", "is missing", "Name the fallback's model."));
        }
        let expanded = model
            .clone()
            .map(|model| fields.expand("model", model))
            .transpose();
        let model = expanded.clone().unwrap_or(model);
        let through_pi = |provider: &str| {
            Ok(Access::Pi {
                provider: provider.to_owned(),
            })
        };
        let (provider, id, access) = match (provider.as_deref(), model.as_deref()) {
            (_, None | Some(LOCAL_OCR)) | (Some("local"), _) => {
                ("local", "ocr", Ok(Access::LocalOcr))
            }
            (Some("pi"), Some(model)) => {
                let no_provider =
                    || fields.wrong("model", "names no provider", "Write it as provider/id.");
                let (provider, id) = model.split_once('/').ok_or_else(no_provider)?;
                (provider, id, through_pi(provider))
            }
            (Some("anthropic"), Some(id))
                if given.base_url.is_some() || given.api_key.is_some() =>
            {
                ("anthropic", id, given.direct(Protocol::Anthropic, fields))
            }
            (None | Some("openai-compatible"), Some(id)) => (
                "openai-compatible",
                id,
                given.direct(Protocol::OpenAi, fields),
            ),
            // Going to Pi's provider instead could send pictures meant for a local server to the cloud.
            (Some(provider), Some(id)) if given.base_url.is_some() => {
                let fix = "With a baseUrl, set it to \"openai-compatible\" or \"anthropic\"; for Pi's login, use /vision model.";
                (
                    provider,
                    id,
                    Err(fields.wrong("provider", "does not take a baseUrl", fix)),
                )
            }
            (Some(provider), Some(id)) => (provider, id, through_pi(provider)),
        };
        let token_fields = ["max_tokens", "max_completion_tokens"].map(|name| (name, name));
        let details = ["auto", "low", "high", "original"].map(|name| (name, name));
        Ok(Self {
            label: format!("{provider}/{id}"),
            id: id.to_owned(),
            access: expanded.and(access),
            max_tokens: fields
                .number("maxTokens", 1..=1_000_000)?
                .or(main.map(|m| m.max_tokens))
                .unwrap_or(4096),
            max_tokens_field: fields
                .choice("maxTokensField", &token_fields)?
                .unwrap_or("max_tokens"),
            image_detail: fields.choice("imageDetail", &details)?,
            extra_body: fields.object("extraBody")?,
        })
    }
}

/// As written, before variables are expanded.
struct Connection {
    base_url: Option<String>,
    api_key: Option<String>,
    headers: Vec<(String, String)>,
}

impl Connection {
    fn direct(self, protocol: Protocol, fields: &Fields) -> Result<Access> {
        let secret = |key: &str, value: String| fields.expand(key, value).map(Secret::new);
        let base_url = self
            .base_url
            .or_else(|| (protocol == Protocol::Anthropic).then(|| ANTHROPIC_API.into()));
        let fix = "Set it (or VISION_BASE_URL) to the endpoint, or pick one of Pi's models with /vision model.";
        Ok(Access::Direct {
            protocol,
            base_url: secret(
                "baseUrl",
                base_url.ok_or_else(|| fields.wrong("baseUrl", "is missing", fix))?,
            )?,
            api_key: self.api_key.map(|key| secret("apiKey", key)).transpose()?,
            headers: (self.headers.into_iter())
                .map(|(name, value)| Ok((name, secret("headers", value)?)))
                .collect::<Result<_>>()?,
        })
    }
}
