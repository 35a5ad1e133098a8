//! One question with its pictures, in each format that we send.

use serde::Serialize;
use serde_json::Value;

use crate::{
    config::{JsonObject, ModelChoice, Protocol, TokenField},
    picture::Upload,
    vision::dialects::Dialect,
};

#[derive(Clone, Copy)]
pub struct TokenLimit {
    pub field: TokenField,
    pub tokens: u32,
}

pub struct Message<'a> {
    pub system: Option<String>,
    /// The question, then the images, with captions where there are several to tell apart.
    pub parts: Vec<Part<'a>>,
}

pub enum Part<'a> {
    Text(String),
    Image(&'a Upload),
}

impl Message<'_> {
    /// For a model that refuses a system message.
    pub(in crate::vision) fn fold_system_into_text(&mut self) {
        if let (Some(system), Part::Text(text)) = (self.system.take(), &mut self.parts[0]) {
            *text = format!("{system}\n\n{text}");
        }
    }

    pub(in crate::vision) fn to_body(
        &self,
        dialect: &Dialect,
        choice: &ModelChoice,
        limit: TokenLimit,
    ) -> Vec<u8> {
        let mut options = JsonObject::new();
        options.insert("stream".into(), false.into());
        let mut blocks: Vec<Block> = self
            .parts
            .iter()
            .map(|part| Block::of(part, dialect, choice))
            .collect();
        let mut messages = Vec::new();
        match dialect.protocol {
            Protocol::OpenAi => {
                options.insert(limit.field.name().into(), limit.tokens.into());
                messages.extend(self.system.as_deref().map(Turn::System));
            }
            Protocol::Anthropic => {
                options.insert(TokenField::MaxTokens.name().into(), limit.tokens.into());
                if let Some(system) = &self.system {
                    options.insert("system".into(), system.as_str().into());
                }
                // Anthropic advises images before the question.
                blocks.rotate_left(1);
            }
        }
        messages.push(Turn::User(blocks));
        apply_extra_body(&mut options, &choice.extra_body);
        let body = Body {
            model: &choice.id,
            options,
            messages,
        };
        serde_json::to_vec(&body).expect("a request serialises")
    }
}

fn apply_extra_body(options: &mut JsonObject, extra: &JsonObject) {
    for (key, value) in extra {
        match (key.as_str(), value) {
            ("model" | "messages", _) => None,
            (_, Value::Null) => options.shift_remove(key),
            _ => options.insert(key.clone(), value.clone()),
        };
    }
}

#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    /// Untyped, because `extraBody` may replace or remove any of them.
    #[serde(flatten)]
    options: JsonObject,
    messages: Vec<Turn<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "role", content = "content", rename_all = "lowercase")]
enum Turn<'a> {
    System(&'a str),
    User(Vec<Block<'a>>),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Block<'a> {
    Text { text: &'a str },
    ImageUrl { image_url: ImageUrl },
    Image { source: Base64Source },
}

#[derive(Serialize)]
struct ImageUrl {
    url: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    detail: Option<&'static str>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "base64")]
struct Base64Source {
    media_type: &'static str,
    data: String,
}

impl<'a> Block<'a> {
    fn of(part: &'a Part, dialect: &Dialect, choice: &ModelChoice) -> Self {
        match (part, dialect.protocol) {
            (Part::Text(text), _) => Self::Text { text },
            (Part::Image(upload), Protocol::OpenAi) => {
                let url = format!("data:{};base64,{}", upload.mime(), upload.base64());
                let detail = choice.image_detail.filter(|_| dialect.takes_detail);
                Self::ImageUrl {
                    image_url: ImageUrl { url, detail },
                }
            }
            (Part::Image(upload), Protocol::Anthropic) => Self::Image {
                source: Base64Source {
                    media_type: upload.mime(),
                    data: upload.base64(),
                },
            },
        }
    }
}
