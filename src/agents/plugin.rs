//! What the OpenCode plugin asks of the daemon.

use std::sync::Arc;

use bytes::Bytes;
use serde::Deserialize;

use super::{Image, Original, Payload, Reports};
use crate::{
    error::Result,
    reading::{Context, Source},
};

#[derive(Default, Deserialize)]
pub struct Request {
    conversation: String,
    images: Vec<Part>,
}

/// A file in one of OpenCode's messages, or in a tool's result.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Part {
    url: String,
    /// As it was before OpenCode shrank it.
    original_url: Option<String>,
    path: Option<String>,
    tool: Option<String>,
    index: usize,
    words: Arc<str>,
    is_newest: bool,
}

pub async fn texts(
    reports: &Reports,
    context: &Arc<Context>,
    request: Request,
) -> Result<Vec<String>> {
    let images: Vec<Image> = request.images.into_iter().map(Image::from).collect();
    reports.texts(context, &request.conversation, &images).await
}

impl From<Part> for Image {
    fn from(part: Part) -> Self {
        let original_url = part.original_url.map(|url| Original::Inline(url.into()));
        Self {
            payload: Payload::of_url(Bytes::from(part.url)),
            source: match part.tool {
                Some(name) => Source::Tool {
                    name,
                    path: part.path.clone(),
                },
                None => Source::Attachment(part.index + 1),
            },
            index: part.index,
            words: part.words,
            original: original_url.or(part.path.map(Original::Path)),
            is_newest: part.is_newest,
        }
    }
}
