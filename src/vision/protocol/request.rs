//! One question with its pictures, in each format that we send.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::{
    config::{ModelChoice, Protocol},
    picture::{Prepared, Upload},
    vision::{Question, endpoint::Endpoint, mends::Mend},
};

#[derive(Clone, Copy)]
pub struct TokenLimit {
    pub field: &'static str,
    pub tokens: u32,
}

impl TokenLimit {
    pub(in crate::vision) fn new(choice: &ModelChoice, wanted: u32, mend: Mend) -> Self {
        let is_new_field = (choice.max_tokens_field != "max_tokens") != mend.other_token_field;
        let field = if is_new_field {
            "max_completion_tokens"
        } else {
            "max_tokens"
        };
        Self {
            field,
            tokens: wanted.min(mend.token_cap.unwrap_or(wanted)),
        }
    }
}

pub struct Message<'a> {
    pub system: String,
    text: String,
    /// Each with a caption, where there are several to tell apart.
    images: Vec<(Option<String>, &'a Upload)>,
}

impl<'a> Message<'a> {
    pub fn new(question: &Question, pictures: &'a [Arc<Prepared>]) -> Self {
        let mut images = Vec::new();
        for (picture, prepared) in (1..).zip(pictures) {
            let slices = prepared.uploads.len();
            for (slice, upload) in (1..).zip(&prepared.uploads) {
                let caption = match (pictures.len(), slices) {
                    (1, 1) => None,
                    (_, 1) => Some(format!("Picture {picture}:")),
                    _ => Some(format!("Picture {picture}, slice {slice} of {slices}:")),
                };
                images.push((caption, upload));
            }
        }
        let is_sliced = pictures.iter().any(|prepared| prepared.is_sliced);
        Self {
            system: question.system_prompt(),
            text: question.user_prompt(pictures.len(), is_sliced),
            images,
        }
    }

    pub(in crate::vision) fn to_body(
        &self,
        endpoint: &Endpoint,
        choice: &ModelChoice,
        limit: TokenLimit,
    ) -> Vec<u8> {
        let mut body = json!({"model": choice.id, "stream": false});
        let mut user = json!({"role": "user"});
        match endpoint.protocol {
            Protocol::OpenAi => {
                let detail = choice
                    .image_detail
                    .filter(|_| endpoint.dialect.takes_detail);
                let images = self.image_parts(|upload| {
                    let mut part = json!({"type": "image_url", "image_url": {}});
                    part["image_url"]["url"] =
                        format!("data:{};base64,{}", upload.mime(), upload.base64()).into();
                    if let Some(detail) = detail {
                        part["image_url"]["detail"] = detail.into();
                    }
                    part
                });
                user["content"] = [text_part(&self.text)].into_iter().chain(images).collect();
                body[limit.field] = limit.tokens.into();
                body["messages"] =
                    vec![json!({"role": "system", "content": self.system}), user].into();
            }
            Protocol::Anthropic => {
                let source = |upload: &Upload| json!({"type": "base64", "media_type": upload.mime(), "data": upload.base64()});
                let images =
                    self.image_parts(|upload| json!({"type": "image", "source": source(upload)}));
                // Anthropic advises images before the question.
                user["content"] = images.chain([text_part(&self.text)]).collect();
                body["max_tokens"] = limit.tokens.into();
                body["system"] = self.system.as_str().into();
                body["messages"] = vec![user].into();
            }
        }
        let fields = body.as_object_mut().expect("built as an object");
        for (key, value) in choice
            .extra_body
            .iter()
            .filter(|(key, _)| !matches!(key.as_str(), "model" | "messages"))
        {
            match value {
                Value::Null => fields.remove(key),
                value => fields.insert(key.clone(), value.clone()),
            };
        }
        serde_json::to_vec(&body).expect("a JSON value serialises")
    }

    pub fn to_pi_content(&self) -> Vec<Value> {
        let images = self.image_parts(
            |upload| json!({"type": "image", "mimeType": upload.mime(), "data": upload.base64()}),
        );
        [text_part(&self.text)].into_iter().chain(images).collect()
    }

    fn image_parts(&self, part: impl Fn(&Upload) -> Value) -> impl Iterator<Item = Value> {
        self.images.iter().flat_map(move |(caption, upload)| {
            caption
                .as_deref()
                .map(text_part)
                .into_iter()
                .chain([part(upload)])
        })
    }
}

fn text_part(text: &str) -> Value {
    json!({"type": "text", "text": text})
}
