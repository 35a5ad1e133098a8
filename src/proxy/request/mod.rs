//! Finds the images in a request, each with the user's words of its turn.
//!
//! The three protocols have no name in common that means two things, so one walk serves them all.

mod blocks;
mod json;
mod wrappers;

#[cfg(test)]
mod tests;

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use blocks::Block;
pub use blocks::replace;
use bytes::Bytes;
use json::{Document, MAX_TEXT_BYTES, Value};
use wrappers::Text;

use crate::{
    agents::{Image, Original},
    document::has_image_extension,
    reading::Source,
    vision,
};

/// A document in a tool's result may hold images; nothing lies deeper.
const MAX_DEPTH: usize = 3;

#[derive(Default)]
pub struct Found {
    pub model: String,
    /// In the order of their bytes. Each block is the image at the same index.
    pub blocks: Vec<Block>,
    pub images: Vec<Image>,
    /// It is one of our own calls to the vision model.
    pub is_our_own: bool,
}

pub fn scan(body: &Bytes) -> Found {
    let document = Document::new(body);
    let root = document.root();
    let Some(history) = root.get("messages").or_else(|| root.get("input")) else {
        return Found::default();
    };
    if !history.items().any(|item| has_image(item, body, 0)) {
        return Found::default();
    }
    let mut walk = Walk::new(body);
    history.items().for_each(|item| walk.visit(item));
    walk.end_turn();
    keep_last_original_of_each_path(&mut walk.found.images);

    let first_content = history.items().next().and_then(|item| item.get("content"));
    let mut prompts = first_content
        .into_iter()
        .chain(root.get("system"))
        .flat_map(texts);
    Found {
        model: root.text_of("model").into_owned(),
        is_our_own: prompts.any(|text| vision::is_our_prompt(&text)),
        ..walk.found
    }
}

/// Of two screenshots that were saved to one path, the file holds only the later.
fn keep_last_original_of_each_path(images: &mut [Image]) {
    let mut later = HashSet::new();
    for image in images.iter_mut().rev() {
        image
            .original
            .take_if(|it| matches!(it, Original::Path(path) if !later.insert(path.clone())));
    }
}

/// Where a message, a tool's result or a document keeps its blocks.
fn content(holder: Value) -> Option<Value> {
    let own = holder.get("content").or_else(|| holder.get("output"));
    own.or_else(|| holder.get("source")?.get("content"))
}

fn blocks_in(holder: Value) -> impl Iterator<Item = Value> {
    content(holder).into_iter().flat_map(Value::items)
}

/// Spares a request without images the decoding of its text.
fn has_image(holder: Value, body: &Bytes, depth: usize) -> bool {
    blocks_in(holder).any(|block| {
        blocks::recognise(block, body).is_some()
            || (depth < MAX_DEPTH && has_image(block, body, depth + 1))
    })
}

/// Clients change between a string and a list of one block from one request to the next.
fn texts<'a>(content: Value<'a>) -> impl Iterator<Item = std::borrow::Cow<'a, str>> {
    let of_blocks = content
        .items()
        .filter_map(|block| block.get("text")?.text());
    content.text().into_iter().chain(of_blocks)
}

#[derive(Clone)]
struct ToolCall {
    name: String,
    path: Option<String>,
}

/// What the user has sent since the model last spoke.
#[derive(Default)]
struct Turn {
    words: Vec<String>,
    word_bytes: usize,
    has_summary: bool,
    /// Indices into the images.
    attachments: Vec<usize>,
    paths: Vec<String>,
}

impl Turn {
    /// As much of `words` as there is room for.
    fn admit(&mut self, mut words: String) -> Option<String> {
        words.truncate(words.floor_char_boundary(MAX_TEXT_BYTES - self.word_bytes));
        self.word_bytes += words.len();
        (!words.is_empty()).then_some(words)
    }
}

struct Walk<'a> {
    body: &'a Bytes,
    found: Found,
    turn: Turn,
    /// The user's words in the last turn that had any, which the model's tool calls are for.
    request: Arc<str>,
    calls: HashMap<String, ToolCall>,
    /// Those that were answered in this turn, in Chat Completions.
    answered: Vec<ToolCall>,
    /// The images before this one have been replied to.
    first_newest: usize,
}

impl<'a> Walk<'a> {
    fn new(body: &'a Bytes) -> Self {
        Self {
            body,
            found: Found::default(),
            turn: Turn::default(),
            request: "".into(),
            calls: HashMap::new(),
            answered: Vec::new(),
            first_newest: 0,
        }
    }

    fn visit(&mut self, item: Value) {
        let role = item.text_of("role");
        let kind = item.text_of("type");
        if role == "assistant" || kind.ends_with("_call") {
            self.visit_reply(item);
        } else if role == "tool" || kind.ends_with("_output") {
            let call = self.call_for(item);
            self.answered.push(call.clone());
            self.collect(item, Some(&call), 0);
        } else if role == "user" {
            self.visit_user(item);
        } else {
            self.collect(item, None, 0);
        }
    }

    fn visit_reply(&mut self, item: Value) {
        self.collect(item, None, 0);
        self.end_turn();
        self.answered.clear();
        for image in &mut self.found.images[self.first_newest..] {
            image.is_newest = false;
        }
        self.first_newest = self.found.images.len();

        let listed = item.get("tool_calls").into_iter().flat_map(Value::items);
        for call in blocks_in(item).chain(listed).chain([item]) {
            let function = call.get("function").unwrap_or(call);
            let id = call
                .get("call_id")
                .or_else(|| call.get("id"))
                .and_then(Value::text);
            if let (Some(id), Some(name)) = (id, function.get("name").and_then(Value::text)) {
                let call = ToolCall {
                    name: name.into_owned(),
                    path: path_in(function),
                };
                self.calls.insert(id.into_owned(), call);
            }
        }
    }

    fn visit_user(&mut self, message: Value) {
        let mut tool = None;
        let mut own_words = Vec::new();
        let mut is_expansion = false;
        for text in content(message).into_iter().flat_map(texts) {
            let path = wrappers::named_path(&text);
            self.turn
                .paths
                .extend(path.filter(|path| is_picture_or_pdf(path)));
            let follows_command = std::mem::take(&mut is_expansion);
            match wrappers::classify(&text) {
                Text::Users(_) if follows_command => {}
                Text::Users(words) => own_words.extend(self.turn.admit(words)),
                Text::Arguments(words) => {
                    is_expansion = true;
                    own_words.extend(self.turn.admit(words));
                }
                Text::Summary => self.turn.has_summary = true,
                Text::ToolMedia => tool = Some(self.call_behind_media()),
            }
        }
        let earlier = self.turn.attachments.len();
        self.collect(message, tool.as_ref(), 0);
        let words: Arc<str> = own_words.join("\n").into();
        for &index in &self.turn.attachments[earlier..] {
            self.found.images[index].words = words.clone();
        }
        self.turn.words.append(&mut own_words);
    }

    /// OpenCode does not say which of several calls an image is from.
    fn call_behind_media(&self) -> ToolCall {
        let mut names: Vec<&str> = self.answered.iter().map(|call| &*call.name).collect();
        names.dedup();
        ToolCall {
            name: names.join(" or "),
            path: match self.answered.as_slice() {
                [only] => only.path.clone(),
                _ => None,
            },
        }
    }

    fn call_for(&self, result: Value) -> ToolCall {
        let keys = ["tool_use_id", "tool_call_id", "call_id"];
        let id = keys.iter().find_map(|key| result.get(key)?.text());
        let call = id.and_then(|id| self.calls.get(&*id).cloned());
        call.unwrap_or_else(|| ToolCall {
            name: "result".into(),
            path: None,
        })
    }

    fn collect(&mut self, holder: Value, tool: Option<&ToolCall>, depth: usize) {
        let mut index = 0;
        for value in blocks_in(holder) {
            let Some((block, payload)) = blocks::recognise(value, self.body) else {
                if depth < MAX_DEPTH {
                    let is_result = value.text_of("type").ends_with("tool_result");
                    let call = is_result.then(|| self.call_for(value));
                    self.collect(value, call.as_ref().or(tool), depth + 1);
                }
                continue;
            };
            if tool.is_none() {
                self.turn.attachments.push(self.found.images.len());
            }
            self.found.blocks.push(block);
            self.found.images.push(Image {
                payload,
                source: match tool.cloned() {
                    Some(ToolCall { name, path }) => Source::Tool { name, path },
                    None => Source::Attachment(index + 1),
                },
                index,
                words: self.request.clone(),
                original: tool.and_then(|call| call.path.clone()).map(Original::Path),
                is_newest: true,
            });
            index += 1;
        }
    }

    /// Only now are all the words and names known: they may come before an image or after it.
    fn end_turn(&mut self) {
        let turn = std::mem::take(&mut self.turn);
        if !turn.words.is_empty() || !turn.attachments.is_empty() || turn.has_summary {
            self.request = turn.words.join("\n").into();
        }
        // If a client has dropped one, names and images no longer pair up.
        let are_paired = turn.paths.len() == turn.attachments.len();
        let mut paths = turn.paths.into_iter().filter(|_| are_paired);
        for index in turn.attachments {
            let image = &mut self.found.images[index];
            // Its own message comes first: after an interruption, a later one joins the same turn.
            if image.words.is_empty() {
                image.words = self.request.clone();
            }
            image.original = paths.next().map(Original::Path);
        }
    }
}

/// Messages has the arguments as an object; the others, as JSON in a string.
fn path_in(function: Value) -> Option<String> {
    if let Some(input) = function.get("input") {
        return wrappers::path_argument(input);
    }
    let arguments = function.text_of("arguments");
    wrappers::path_argument(Document::new(arguments.as_bytes()).root())
}

fn is_picture_or_pdf(path: &str) -> bool {
    has_image_extension(path.as_ref()) || path.to_lowercase().ends_with(".pdf")
}
