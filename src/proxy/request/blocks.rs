//! What a picture, a PDF or a video looks like in each protocol, and the text that replaces it.

use std::{ops::Range, path::Path};

use bytes::Bytes;

use super::json::Value;
use crate::{
    agents::Payload,
    document::{has_document_extension, has_image_extension},
    text,
};

/// A block that a text-only model would refuse.
pub struct Block {
    pub span: Range<usize>,
    text_type: &'static str,
    /// It marks where the provider's prompt cache ends, and so must stay.
    cache_control: Option<Range<usize>>,
}

/// `None` for a block that stays as it is.
pub(super) fn recognise(block: Value, body: &Bytes) -> Option<(Block, Payload)> {
    let kind = block.text_of("type");
    let payload = match &*kind {
        // Messages
        "image" | "document" => from_source(block.get("source")?, body)?,
        // Chat Completions
        "image_url" => from_url(block.get("image_url")?, body)?,
        "video_url" => from_url(block.get("video_url")?, body)?,
        "file" => from_file(block.get("file")?, body)?,
        // Responses
        "input_image" => block
            .get("image_url")
            .and_then(|url| from_url(url, body))
            .or_else(|| elsewhere(block, "file_id", body))?,
        "input_file" => from_file(block, body)?,
        _ => return None,
    };
    let block = Block {
        span: block.span(),
        text_type: if kind.starts_with("input_") {
            "input_text"
        } else {
            "text"
        },
        cache_control: block.get("cache_control").map(Value::span),
    };
    Some((block, payload))
}

fn string(value: Value, body: &Bytes) -> Option<Bytes> {
    Some(body.slice(value.inside_quotes()?))
}

fn elsewhere(holder: Value, key: &str, body: &Bytes) -> Option<Payload> {
    string(holder.get(key)?, body).map(Payload::Elsewhere)
}

/// A document of plain text needs no eyes.
fn from_source(source: Value, body: &Bytes) -> Option<Payload> {
    match &*source.text_of("type") {
        "base64" => string(source.get("data")?, body).map(Payload::Inline),
        "url" => from_url(source, body),
        "file" => elsewhere(source, "file_id", body),
        _ => None,
    }
}

fn from_url(url: Value, body: &Bytes) -> Option<Payload> {
    string(url.get("url").unwrap_or(url), body).map(Payload::of_url)
}

/// Other kinds of file, such as a spreadsheet, are left to the upstream.
fn from_file(file: Value, body: &Bytes) -> Option<Payload> {
    let is_named_as_ours = |key| is_visual_file(Path::new(&*file.text_of(key)));
    let Some(data) = file.get("file_data").and_then(|data| string(data, body)) else {
        let link = elsewhere(file, "file_url", body).or_else(|| elsewhere(file, "file_id", body));
        return link.filter(|_| is_named_as_ours("filename") || is_named_as_ours("file_url"));
    };
    // The last is how a PDF starts in bare base64.
    let starts = [
        "data:image",
        "data:video",
        "data:application/pdf",
        "data:application\\/pdf",
        "JVBER",
    ];
    let is_ours = starts
        .iter()
        .any(|start| data.starts_with(start.as_bytes()));
    (is_ours || is_named_as_ours("filename")).then_some(Payload::Inline(data))
}

fn is_visual_file(name: &Path) -> bool {
    // An SVG that is not labelled as a picture is source text.
    let is_svg = name.extension().is_some_and(|it| it == "svg");
    has_image_extension(name) || (has_document_extension(name) && !is_svg)
}

/// The body with a text in the place of each block, and every other byte as it was.
pub fn replace(body: &[u8], blocks: &[Block], texts: &[String]) -> Vec<u8> {
    let mut rewritten = Vec::new();
    let mut copied = 0;
    for (block, text) in blocks.iter().zip(texts) {
        let opening = format!(
            r#"{{"type":"{}","text":{}"#,
            block.text_type,
            text::to_json(text)
        );
        rewritten.extend_from_slice(&body[copied..block.span.start]);
        rewritten.extend_from_slice(opening.as_bytes());
        if let Some(cache_control) = block.cache_control.clone() {
            rewritten.extend_from_slice(br#","cache_control":"#);
            rewritten.extend_from_slice(&body[cache_control]);
        }
        rewritten.push(b'}');
        copied = block.span.end;
    }
    rewritten.extend_from_slice(&body[copied..]);
    rewritten
}
