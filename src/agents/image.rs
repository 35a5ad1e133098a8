//! One image in a request, and how it is read.

use std::sync::Arc;

use bytes::Bytes;

use crate::{
    error::{Code, Result, run_blocking},
    picture::{Picture, copy, decode_base64},
    reading::{Content, Context, Input, Source, Subject, local::MAX_VERSIONS},
    text::matches_any,
};

#[derive(Clone)]
pub struct Image {
    pub payload: Payload,
    pub source: Source,
    /// How many come before it in its message or tool result.
    pub index: usize,
    /// What the user wrote in its turn.
    pub words: Arc<str>,
    /// A larger version, if the client is to be believed.
    pub original: Option<Original>,
    /// No model has replied to it yet.
    pub is_newest: bool,
}

#[derive(Clone)]
pub enum Payload {
    /// Base64 or a data URL, as it stands between the quotes of a JSON string.
    Inline(Bytes),
    /// A URL, or a file's id at the provider.
    Elsewhere(Bytes),
}

#[derive(Clone)]
pub enum Original {
    Path(String),
    Inline(Bytes),
}

impl Payload {
    pub fn of_url(url: Bytes) -> Self {
        if url.starts_with(b"data:") {
            Self::Inline(url)
        } else {
            Self::Elsewhere(url)
        }
    }

    pub(super) fn as_sent(&self) -> &Bytes {
        let (Self::Inline(bytes) | Self::Elsewhere(bytes)) = self;
        bytes
    }

    /// Blocks.
    pub(super) fn decode(&self) -> Result<Vec<u8>> {
        match self {
            Self::Inline(text) if memchr::memchr(b'\\', text).is_none() => decode_base64(text),
            Self::Inline(text) => {
                let unescaped: String =
                    serde_json::from_slice(&[b"\"", &text[..], b"\""].concat()).unwrap_or_default();
                decode_base64(unescaped.as_bytes())
            }
            Self::Elsewhere(_) => Err(Code::FileNotFound.with_fix(
                "The request only links to this file, and links are never fetched",
                "Ask the user to attach the file itself.",
            )),
        }
    }

    pub(super) async fn open(&self, context: &Context) -> Result<Arc<Picture>> {
        let payload = self.clone();
        let opener = context.opener.clone();
        run_blocking(move || Picture::first_of(&opener.check(payload.decode()?.into())?)).await
    }
}

impl Image {
    /// Whether it is compared with the image before it.
    pub(super) fn may_be_next_version(&self) -> bool {
        matches!(self.source, Source::Attachment(2..=MAX_VERSIONS))
    }

    /// Pi's `read` is Claude Code's `Read`.
    pub(super) fn is_allowed(&self, context: &Context) -> bool {
        let Source::Tool { name, .. } = &self.source else {
            return true;
        };
        let allowlist = &context.config.tool_image_allowlist;
        matches_any(allowlist, name) || matches_any(allowlist, &name.to_lowercase())
    }

    pub(super) async fn to_input(&self, context: &Arc<Context>) -> Input {
        let source = self.source.clone();
        if !self.is_allowed(context) {
            let cause = "Skipped: this tool is not in toolImageAllowlist";
            return Input::new(source, Err(Code::Skipped.with_fix(cause, "Add it there.")));
        }
        let sent = match self.payload.open(context).await {
            Ok(picture) => picture,
            Err(failure) => return Input::new(source, Err(failure)),
        };
        if self.index >= context.config.max_images_per_turn {
            return Input {
                known_as: Some(Subject::of(&context.view(sent), Vec::new())),
                ..Input::new(source, Content::Refused(context.over_the_limit()))
            };
        }
        let original = self.checked_original(&sent, context).await;
        original.unwrap_or_else(|| Input::new(source, Ok(context.view(sent))))
    }

    async fn checked_original(&self, sent: &Arc<Picture>, context: &Arc<Context>) -> Option<Input> {
        let mut paths = Vec::new();
        let picture = match self.original.clone()? {
            Original::Inline(data) => Payload::Inline(data).open(context).await.ok()?,
            // By now the file may hold the next screenshot of the same page, which looks alike.
            Original::Path(_) if !self.is_newest => return None,
            Original::Path(name) => {
                let (picture, path) = context.clone().open_named(name).await.ok()?;
                paths.push(path);
                picture
            }
        };
        let is_same = picture.sha256() == sent.sha256()
            || (picture.size() != sent.size() && copy::is_rendition(&picture, sent).await);
        is_same.then(|| Input {
            paths,
            ..Input::new(self.source.clone(), Ok(context.view(picture)))
        })
    }
}
