//! One entry of the model chain: which model, and how it is reached.

use super::{JsonObject, fields::Fields};
use crate::{
    error::Result,
    secret::{self, Secret},
};

pub const LOCAL_OCR: &str = "local/ocr";
pub const OPENAI_COMPATIBLE: &str = "openai-compatible";
const ANTHROPIC: &str = "anthropic";
const ANTHROPIC_API: &str = "https://api.anthropic.com/v1";
const DEFAULT_MAX_TOKENS: u32 = 4096;

#[derive(Clone, Debug)]
pub struct ModelChoice {
    /// `provider/id`, as reports show it.
    pub label: String,
    pub id: String,
    pub access: Result<Access>,
    pub max_tokens: u32,
    pub max_tokens_field: TokenField,
    pub max_images_per_request: Option<u64>,
    pub image_detail: Option<&'static str>,
    pub extra_body: JsonObject,
}

#[derive(Clone, Debug)]
pub enum Access {
    LocalOcr,
    Direct(Connection),
    /// Through the login that the host program has for this provider.
    Hosted {
        provider: String,
    },
}

#[derive(Clone, Debug)]
pub struct Connection {
    pub protocol: Protocol,
    pub base_url: Secret,
    pub api_key: Option<Secret>,
    pub headers: Vec<(String, Secret)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    OpenAi,
    Anthropic,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TokenField {
    MaxTokens,
    MaxCompletionTokens,
}

impl TokenField {
    pub fn name(self) -> &'static str {
        match self {
            Self::MaxTokens => "max_tokens",
            Self::MaxCompletionTokens => "max_completion_tokens",
        }
    }

    pub fn other(self) -> Self {
        match self {
            Self::MaxTokens => Self::MaxCompletionTokens,
            Self::MaxCompletionTokens => Self::MaxTokens,
        }
    }
}

impl ModelChoice {
    pub(super) fn read_main(fields: &mut Fields) -> Result<Self> {
        let mut written = Written::read(fields)?;
        let endpoint_model = fields.text("endpointModel")?;
        written.let_variables_win(fields, endpoint_model.as_deref());
        let names_a_service = match written.provider.as_deref() {
            Some("local") => false,
            None | Some(OPENAI_COMPATIBLE) => written.base_url.is_some(),
            Some(_) => true,
        };
        if names_a_service && written.model.is_none() {
            let fix = "Name the vision model there or in VISION_MODEL; \"local/ocr\" reads text \
                       on this machine.";
            return Err(fields.wrong("model", "is missing", fix));
        }
        Self::from_written(written, fields, DEFAULT_MAX_TOKENS)
    }

    /// Changes with the options of a request, and with `access`, which stands for how the model is
    /// reached. Keys that are stored in sessions depend on this spelling.
    pub fn fingerprint(&self, access: &str) -> String {
        let options = (
            self.max_tokens,
            self.max_tokens_field.name(),
            self.image_detail,
            &self.extra_body,
        );
        secret::digest_of(&(&self.label, access, options))
    }

    /// It inherits only `maxTokens`: all else could be wrong or secret at another provider.
    pub(super) fn read_fallback(fields: &mut Fields, main: &Self) -> Result<Self> {
        let written = Written::read(fields)?;
        if written.model.is_none() && written.provider.as_deref() != Some("local") {
            return Err(fields.wrong("model", "is missing", "Name the fallback's model."));
        }
        Self::from_written(written, fields, main.max_tokens)
    }

    fn from_written(written: Written, fields: &mut Fields, usual_max_tokens: u32) -> Result<Self> {
        let Named {
            provider,
            id,
            access,
        } = written.resolve(fields)?;
        let token_fields = [TokenField::MaxTokens, TokenField::MaxCompletionTokens]
            .map(|field| (field.name(), field));
        let details = ["auto", "low", "high", "original"].map(|name| (name, name));
        let max_tokens = fields.number("maxTokens", 1..=1_000_000)?;
        let max_tokens_field = fields.choice("maxTokensField", &token_fields)?;
        Ok(Self {
            label: format!("{provider}/{id}"),
            id,
            access,
            max_tokens: max_tokens.unwrap_or(usual_max_tokens),
            max_tokens_field: max_tokens_field.unwrap_or(TokenField::MaxTokens),
            max_images_per_request: fields.number("maxImagesPerRequest", 1..=100)?,
            image_detail: fields.choice("imageDetail", &details)?,
            extra_body: fields.object("extraBody")?,
        })
    }
}

/// The model at the user's own endpoint, as `provider/id` with no variable expanded. It is known
/// even while another model is chosen.
pub(super) fn read_endpoint_model(fields: &mut Fields) -> Result<Option<String>> {
    let mut written = Written::read(fields)?;
    let remembered = fields.text("endpointModel")?;
    written.let_variables_win(fields, remembered.as_deref());
    let provider = written.provider.as_deref().unwrap_or(OPENAI_COMPATIBLE);
    Ok(match &written.model {
        Some(model) if model != LOCAL_OCR && written.protocol().is_some() => {
            Some(format!("{provider}/{model}"))
        }
        _ => remembered,
    })
}

/// The settings as written, before variables are expanded.
struct Written {
    provider: Option<String>,
    model: Option<String>,
    base_url: Option<String>,
    api_key: Option<String>,
    headers: Vec<(String, String)>,
}

struct Named {
    provider: String,
    id: String,
    access: Result<Access>,
}

impl Named {
    fn new(provider: &str, id: &str, access: Result<Access>) -> Self {
        Self {
            provider: provider.into(),
            id: id.into(),
            access,
        }
    }

    fn hosted(provider: &str, id: &str) -> Self {
        Self::new(
            provider,
            id,
            Ok(Access::Hosted {
                provider: provider.into(),
            }),
        )
    }
}

impl Written {
    fn read(fields: &mut Fields) -> Result<Self> {
        Ok(Self {
            provider: fields.text("provider")?,
            model: fields.text("model")?,
            base_url: fields.text("baseUrl")?,
            api_key: fields.text("apiKey")?,
            headers: fields.text_pairs("headers")?,
        })
    }

    /// Variables describe the user's own endpoint, so a provider that was picked since gives way.
    fn let_variables_win(&mut self, fields: &Fields, endpoint_model: Option<&str>) {
        let has_model_variable = fields.is_overridden("model");
        let has_url_variable = fields.is_overridden("baseUrl");
        let has_own_endpoint = endpoint_model.is_some() || self.base_url.is_some();
        let provider_stays = match self.provider.as_deref() {
            _ if fields.is_overridden("provider") => true,
            None | Some(OPENAI_COMPATIBLE | ANTHROPIC) => true,
            Some("local") if has_model_variable => false,
            Some("pi") if has_model_variable && has_own_endpoint => false,
            Some(_) => !has_url_variable,
        };
        if provider_stays {
            return;
        }
        let remembered = endpoint_model.and_then(|label| label.split_once('/'));
        self.provider = remembered.map(|(provider, _)| provider.to_owned());
        if !has_model_variable {
            self.model = remembered.map(|(_, id)| id.to_owned());
        }
    }

    /// `None` unless the provider is one that we call ourselves.
    fn protocol(&self) -> Option<Protocol> {
        let has_own_access = self.base_url.is_some() || self.api_key.is_some();
        match self.provider.as_deref() {
            None | Some(OPENAI_COMPATIBLE) => Some(Protocol::OpenAi),
            Some(ANTHROPIC) if has_own_access => Some(Protocol::Anthropic),
            Some(_) => None,
        }
    }

    fn resolve(self, fields: &Fields) -> Result<Named> {
        let provider = self.provider.as_deref().unwrap_or(OPENAI_COMPATIBLE);
        let model = self
            .model
            .as_deref()
            .filter(|_| provider != "local")
            .unwrap_or(LOCAL_OCR);
        let model = match fields.expand("model", model) {
            Ok(model) => model,
            Err(failure) => return Ok(Named::new(provider, model, Err(failure))),
        };
        if model == LOCAL_OCR {
            return Ok(Named::new("local", "ocr", Ok(Access::LocalOcr)));
        }
        if provider == "pi" {
            let Some((provider, id)) = model.split_once('/') else {
                return Err(fields.wrong("model", "names no provider", "Write it as provider/id."));
            };
            return Ok(Named::hosted(provider, id));
        }
        if let Some(protocol) = self.protocol() {
            let access = self.connection(protocol, fields).map(Access::Direct);
            return Ok(Named::new(provider, &model, access));
        }
        // Going to the host's provider could send pictures meant for a local server to the cloud.
        if self.base_url.is_some() {
            let fix = "With a baseUrl, set it to \"openai-compatible\" or \"anthropic\"; \
                       for Pi's login, use /vision model.";
            let failure = fields.wrong("provider", "does not take a baseUrl", fix);
            return Ok(Named::new(provider, &model, Err(failure)));
        }
        Ok(Named::hosted(provider, &model))
    }

    fn connection(&self, protocol: Protocol, fields: &Fields) -> Result<Connection> {
        let usual_url = (protocol == Protocol::Anthropic).then_some(ANTHROPIC_API);
        let Some(base_url) = self.base_url.as_deref().or(usual_url) else {
            let fix = "Set it (or VISION_BASE_URL) to the endpoint, or pick one of Pi's models \
                       with /vision model.";
            return Err(fields.wrong("baseUrl", "is missing", fix));
        };
        let base_url = Secret::new(fields.expand("baseUrl", base_url)?);
        let api_key = match &self.api_key {
            Some(key) => Some(Secret::new(fields.expand("apiKey", key)?)),
            None => None,
        };
        let mut headers = Vec::new();
        for (name, value) in &self.headers {
            headers.push((name.clone(), Secret::new(fields.expand("headers", value)?)));
        }
        Ok(Connection {
            protocol,
            base_url,
            api_key,
            headers,
        })
    }
}
