//! Where providers differ, as data.

use url::Url;

use crate::{config::Protocol, picture::Fit};

pub struct Dialect {
    pub protocol: Protocol,
    pub key_header: &'static str,
    pub key_prefix: &'static str,
    pub fixed_headers: &'static [(&'static str, &'static str)],
    pub takes_detail: bool,
}

const OPENAI: Dialect = Dialect {
    protocol: Protocol::OpenAi,
    key_header: "authorization",
    key_prefix: "Bearer ",
    fixed_headers: &[],
    takes_detail: true,
};
const AZURE: Dialect = Dialect {
    key_header: "api-key",
    key_prefix: "",
    ..OPENAI
};
const ZHIPU: Dialect = Dialect {
    takes_detail: false,
    ..OPENAI
};
const ANTHROPIC: Dialect = Dialect {
    protocol: Protocol::Anthropic,
    key_header: "x-api-key",
    key_prefix: "",
    fixed_headers: &[("anthropic-version", "2023-06-01")],
    takes_detail: false,
};

const BY_HOST_SUFFIX: &[(&str, &Dialect)] = &[
    (".azure.com", &AZURE),
    (".bigmodel.cn", &ZHIPU),
    (".z.ai", &ZHIPU),
];

impl Dialect {
    pub fn of(protocol: Protocol, url: &Url) -> &'static Self {
        let host = url.host_str().unwrap_or_default();
        match protocol {
            Protocol::Anthropic => &ANTHROPIC,
            // Azure behind a gateway of the user's own.
            Protocol::OpenAi if url.path().contains("/openai/deployments/") => &AZURE,
            Protocol::OpenAi => BY_HOST_SUFFIX
                .iter()
                .find(|(suffix, _)| host.ends_with(suffix))
                .map_or(&OPENAI, |(_, dialect)| dialect),
        }
    }
}

/// OpenAI's models that bill by tiles of 512 px.
const TILES: Fit = Fit {
    short_side: 768,
    ..Fit::edge(2048)
};
const PATCHES: Fit = Fit {
    pixels: 2500 * 32 * 32,
    ..Fit::edge(2048)
};
const CLAUDE: Fit = Fit {
    pixels: 1568 * 28 * 28,
    ..Fit::edge(1568)
};
const CLAUDE_LARGE: Fit = Fit {
    pixels: 4784 * 28 * 28,
    ..Fit::edge(2576)
};

/// What a provider shrinks each image to. The first row with a part of the model's id decides.
#[rustfmt::skip]
const FIT_BY_MODEL: &[(&[&str], Fit)] = &[
    (&["gpt-4.1-mini", "gpt-4.1-nano", "gpt-5-mini", "gpt-5-nano"], PATCHES),
    (&["gpt-5.2", "gpt-5.3", "gpt-5.4", "gpt-5.5"], PATCHES),
    (&["gpt-4o", "gpt-4.1", "gpt-4-turbo", "gpt-5-", "gpt-5.1"], TILES),
    (&["claude-opus-4-7", "claude-opus-4.7", "claude-opus-4-8", "claude-opus-4.8"], CLAUDE_LARGE),
    (&["claude-3", "claude-haiku-4", "claude-sonnet-4", "claude-opus-4"], CLAUDE),
];

pub fn fit_of(model_id: &str, image_detail: Option<&str>) -> Fit {
    // The dash lets "gpt-5-" match the bare id, and not "gpt-5.6".
    let id = format!("{}-", model_id.to_lowercase());
    let row = FIT_BY_MODEL
        .iter()
        .find(|(parts, _)| parts.iter().any(|part| id.contains(part)));
    match row {
        Some((_, fit)) if image_detail != Some("original") => *fit,
        _ => Fit::ANY,
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Meaning {
    TakesNoImages,
    BadCredentials,
    NoCredit,
    Throttled,
    Transient,
    Moderated,
    BadImage,
    Other,
}

use Meaning::*;

/// The first row whose phrases are all in the lower-cased error body gives its meaning.
#[rustfmt::skip]
pub const ERROR_SIGNS: &[(Meaning, &[&str])] = &[
    (TakesNoImages, &["image_url is only supported by certain models"]), // OpenAI
    (TakesNoImages, &["no endpoints found that support image input"]),   // OpenRouter
    (TakesNoImages, &["did not match any variant of untagged enum"]),    // DeepSeek
    (TakesNoImages, &["unknown variant `image_url`"]),                   // DeepSeek
    (TakesNoImages, &["messages.content.type", "['text']"]),             // Zhipu
    (TakesNoImages, &["does not support image input"]),                  // Ollama
    (TakesNoImages, &["image input is not supported"]),                  // llama.cpp, as a 500
    (TakesNoImages, &["at most 0 image"]),                               // vLLM
    (TakesNoImages, &["not a multimodal model"]),                        // vLLM
    (TakesNoImages, &["vision add-on is not loaded"]),                   // LM Studio, as a 200
    (TakesNoImages, &["model does not support images"]),                 // LM Studio

    // A throttle can be worded like a spent quota and the reverse, so order matters here.
    (NoCredit,  &["quota", "limit: 0"]),                      // Gemini
    (NoCredit,  &["quotaid", "perday"]),                      // Gemini
    (Throttled, &["quotaid", "perminute"]),                   // Gemini
    (Throttled, &["allocated quota exceeded"]),               // DashScope
    (NoCredit,  &["insufficient_quota"]),                     // OpenAI
    (NoCredit,  &["enforced_spend_limit_reached"]),           // Anthropic
    (NoCredit,  &["credit balance is too low"]),              // Anthropic, as a 400
    (NoCredit,  &["reached your specified", "usage limits"]), // Anthropic, as a 400
    (NoCredit,  &["insufficient balance"]),                   // DeepSeek, Zhipu
    (NoCredit,  &["used all available credits"]),             // xAI, as a 403 or 429
    (NoCredit,  &["requires more credits"]),                  // OpenRouter
    (NoCredit,  &["arrearage"]),                              // DashScope
    (NoCredit,  &["\"1113\""]),                               // Zhipu: no balance
    (NoCredit,  &["\"1304\""]),                               // Zhipu: the day's limit
    (NoCredit,  &["\"1308\""]),                               // Zhipu: the plan's limit
    (NoCredit,  &["\"1309\""]),                               // Zhipu: the plan has expired
    (NoCredit,  &["\"1310\""]),                               // Zhipu: the week's or month's limit

    (BadCredentials, &["\"1112\""]),             // Zhipu: a locked account, as a 429
    (BadCredentials, &["\"1121\""]),             // Zhipu: the same
    (BadCredentials, &["api key not valid"]),    // Gemini, as a 400
    (BadCredentials, &["pass a valid api key"]), // Gemini, as a 400
    (BadCredentials, &["incorrect api key"]),    // xAI, as a 400
    (BadCredentials, &["authentication_error"]), // Anthropic
    (BadCredentials, &["\"status_code\":1004"]),   // MiniMax, as a 200
    (Throttled,      &["\"status_code\":1002"]),   // MiniMax, as a 200
    (Transient,      &["overloaded_error"]),     // Anthropic

    (Moderated, &["datainspectionfailed"]),   // DashScope
    (Moderated, &["data_inspection_failed"]), // DashScope
    (Moderated, &["content_filter"]),         // Azure
    (Moderated, &["flagged"]),                // OpenRouter, as a 403
    (Moderated, &["moderation"]),             // OpenRouter, as a 403
    (Moderated, &["\"1301\""]),               // Zhipu

    (BadImage, &["failed to load image"]),           // llama.cpp
    (BadImage, &["invalid_image"]),                  // xAI, OpenAI
    (BadImage, &["must be a base64 encoded image"]), // LM Studio
    (BadImage, &["must be larger than 10"]),         // DashScope
];
