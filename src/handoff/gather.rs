//! From one message to the pictures in it, each once, and the question to ask of them.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    sync::Arc,
};

use futures_util::future::join_all;
use serde::{Deserialize, Serialize};

use super::{
    mentions::{self, Finder, Mention},
    report::Source,
};
use crate::{
    config::Limits,
    error::{Code, Result},
    picture::{Picture, View, has_image_extension, likeness, run_blocking},
    text::matches_pattern,
    vision::{Context, Purpose, Question},
};

/// An image block of Pi's. Its label is not trusted.
#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Attachment {
    pub data: String,
    #[serde(default)]
    pub mime_type: String,
}

impl Attachment {
    pub fn to_picture(&self, limits: &Limits) -> Result<Arc<Picture>> {
        let data = self
            .data
            .strip_prefix("data:")
            .and_then(|url| url.split_once(','))
            .map_or(&*self.data, |(_, data)| data);
        let bytes = base64_simd::forgiving_decode_to_vec(data.as_bytes());
        Picture::check(
            bytes
                .map_err(|_| Code::InvalidImage.because("The image data is not base64"))?
                .into(),
            limits,
        )
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Message {
    /// What the user typed: this message or, for a tool's result, the latest request.
    pub text: String,
    pub images: Vec<Attachment>,
    pub origin: Origin,
}

#[derive(Clone, Default, Deserialize)]
#[serde(tag = "kind", rename_all = "camelCase")]
pub enum Origin {
    /// The only origin whose text is searched for paths.
    #[default]
    User,
    /// From an extension, or from before the handoff was active.
    Other,
    Tool {
        name: String,
        path: Option<String>,
    },
}

pub(super) struct Item {
    pub sources: Vec<Source>,
    pub view: Result<View>,
    pub path: Option<PathBuf>,
    /// Its index among the message's images.
    pub held: Option<usize>,
    pub is_skipped: bool,
}

/// At most `allowance` of the items are to be read.
pub(super) async fn gather(
    context: &Arc<Context>,
    message: Message,
    allowance: usize,
) -> (Vec<Item>, Question) {
    let Message {
        text,
        images,
        origin,
    } = message;
    let (text, mut files) = without_pi_markup(&text);
    match &origin {
        Origin::Tool { name, .. } if !is_allowed_tool(context, name) => {
            return (Vec::new(), question(&text, &[], context));
        }
        Origin::Tool { name, path } => {
            files = path.iter().filter(|_| name == "read").cloned().collect()
        }
        Origin::User | Origin::Other => {}
    }
    // Pi leaves out what it cannot decode, and then names and images no longer pair up.
    let originals = if files.len() == images.len() {
        files.into_iter().map(Some).collect()
    } else {
        vec![None; images.len()]
    };
    let attached = images.into_iter().zip(originals).enumerate();
    let attached = join_all(
        attached.map(|(index, (image, file))| attachment(context, &origin, index, image, file)),
    );

    let scanning = {
        let (context, is_typed) = (context.clone(), matches!(origin, Origin::User));
        run_blocking(move || {
            let mentions = if is_typed {
                mentions::find(&text, &context.caller)
            } else {
                Vec::new()
            };
            Ok((
                question(&text, &mentions, &context),
                mentioned(&context, &text, mentions, allowance),
            ))
        })
    };
    let (attached, scanned) = tokio::join!(attached, scanning);
    let (question, mentioned) =
        scanned.unwrap_or_else(|_| (question("", &[], context), Vec::new()));
    (
        each_once(attached.into_iter().chain(mentioned), allowance),
        question,
    )
}

fn is_allowed_tool(context: &Context, name: &str) -> bool {
    context
        .config
        .tool_image_allowlist
        .iter()
        .any(|pattern| matches_pattern(pattern, name))
}

/// The user's own words, and the images that `pi -p @file` attached. Text files and skills are neither.
fn without_pi_markup(text: &str) -> (String, Vec<String>) {
    let (mut rest, mut images) = (text, Vec::new());
    let mut words = String::new();
    let is_note = |line: &str| line.starts_with("[Image") && line.ends_with(']');
    // Piped input comes first, with nothing between it and the tags.
    let tag_at = |rest: &str, at: usize| {
        ["file", "skill"].into_iter().find(|tag| {
            rest[at + 1..]
                .strip_prefix(tag)
                .is_some_and(|it| it.starts_with(" name=\""))
        })
    };
    while let Some((at, tag)) = rest
        .match_indices('<')
        .find_map(|(at, _)| Some((at, tag_at(rest, at)?)))
    {
        let Some((name, after)) = rest[at + format!("<{tag} name=\"").len()..].split_once("\">")
        else {
            break;
        };
        // A text file's own content may mention the closing tag, but hardly on a line by itself.
        let closing = if after.starts_with('\n') {
            format!("\n</{tag}>")
        } else {
            format!("</{tag}>")
        };
        let Some((content, after)) = after.split_once(&closing) else {
            break;
        };
        words.extend([&rest[..at], "\n"]);
        if content.starts_with("[Image omitted")
            || (content.starts_with('\n') && has_image_extension(Path::new(name)))
        {
            words.push_str(&format!("@\"{name}\" "));
        } else if !content.starts_with('\n') {
            images.push(name.to_owned());
        }
        rest = after.trim_start();
    }
    words.extend(
        rest.split_inclusive('\n')
            .filter(|line| !is_note(line.trim_end())),
    );
    (words, images)
}

fn question(text: &str, mentions: &[Mention], context: &Context) -> Question {
    let without = |is_dropped: fn(&Mention) -> bool| {
        let (mut kept, mut from) = (String::new(), 0);
        for mention in mentions.iter().filter(|mention| is_dropped(mention)) {
            kept.extend([&text[from..mention.span.start], " "]);
            from = mention.span.end;
        }
        kept + &text[from..]
    };
    // A file's name says nothing of the user's language, and a clipboard file's is random.
    let language = context
        .config
        .language
        .unwrap_or_else(|| Question::language_of(&without(|_| true)));
    Question::new(
        &without(|mention| mention.is_clipboard),
        Some(language),
        Purpose::Handoff,
    )
}

async fn attachment(
    context: &Arc<Context>,
    origin: &Origin,
    index: usize,
    image: Attachment,
    file: Option<String>,
) -> Item {
    let source = match (origin, &file) {
        (Origin::Tool { name, .. }, _) => Source::Tool {
            name: name.clone(),
            path: file.clone(),
        },
        (_, Some(file)) => Source::File(file.clone()),
        (_, None) => Source::Attachment(index + 1),
    };
    let shared = context.clone();
    let loaded = run_blocking(move || {
        let path = file.and_then(|file| {
            Finder::new(&shared.caller)
                .locate(file.trim_start_matches('@'))?
                .ok()
        });
        let original = path.and_then(|path| Some((shared.open(&path).ok()?, path)));
        Ok((image.to_picture(&shared.config.limits)?, original))
    });
    let (picture, path) = match loaded.await {
        // Pi shrinks what it reads; the file has the detail, if it still shows the same thing.
        Ok((copy, Some((original, path))))
            if original.sha256() == copy.sha256()
                || likeness::is_rendition(&original, &copy).await =>
        {
            (Ok(original), Some(path))
        }
        other => (other.map(|(copy, _)| copy), None),
    };
    Item {
        sources: vec![source],
        view: picture.map(|it| context.view(it)),
        path,
        held: Some(index),
        is_skipped: false,
    }
}

/// Opens no more files than can be read, however many are named.
fn mentioned(context: &Context, text: &str, mentions: Vec<Mention>, allowance: usize) -> Vec<Item> {
    const MAX_NAMED: usize = 40;
    let mut seen = HashSet::new();
    let mut mentions = (mentions.into_iter())
        .filter(|mention| mention.is_clipboard || context.config.auto_detect_local_paths)
        .filter(|mention| seen.insert(mention.file.clone().map_err(|failure| failure.message)));
    let mut opened = 0;
    let load = |Mention {
                    span,
                    file,
                    is_clipboard,
                }| {
        let is_paste = is_clipboard
            && file
                .as_ref()
                .is_ok_and(|path| is_in_temp_dir(path, context));
        let open = |path: &Path| {
            if is_paste {
                Picture::open(path, &context.config.limits)
            } else {
                context.open(path)
            }
        };
        let picture = file.clone().and_then(|path| {
            if opened < allowance {
                open(&path)
            } else {
                Err(over_the_limit(context))
            }
        });
        opened += usize::from(picture.is_ok());
        let source = if is_paste {
            Source::Clipboard
        } else {
            Source::File(text[span].to_owned())
        };
        Item {
            sources: vec![source],
            view: picture.map(|it| context.view(it)),
            path: file.ok(),
            held: None,
            is_skipped: false,
        }
    };
    let mut items: Vec<Item> = mentions
        .by_ref()
        .take(allowance + MAX_NAMED)
        .map(load)
        .collect();
    if let more @ 1.. = mentions.count() {
        let sources = vec![Source::File(format!("{more} more paths in the message"))];
        items.push(Item {
            sources,
            view: Err(over_the_limit(context)),
            path: None,
            held: None,
            is_skipped: false,
        });
    }
    items
}

/// A paste is an attachment, though it lies outside the project. A link that only has its name is not.
fn is_in_temp_dir(path: &Path, context: &Context) -> bool {
    let real = |path: &Path| dunce::canonicalize(path).ok();
    let temp_dir = real(Path::new(context.caller.var("TMPDIR").unwrap_or("/tmp")));
    real(path).is_some_and(|file| {
        file.parent() == temp_dir.as_deref() && file.file_name() == path.file_name()
    })
}

pub fn over_the_limit(context: &Context) -> crate::error::Failure {
    Code::Skipped.because(format!(
        "Skipped: only {} images are read at a time",
        context.config.max_images_per_turn
    ))
}

fn each_once(items: impl Iterator<Item = Item>, mut allowance: usize) -> Vec<Item> {
    let mut distinct: Vec<Item> = Vec::new();
    for mut item in items {
        let hash = |item: &Item| {
            item.view
                .as_ref()
                .ok()
                .map(|view| view.picture().sha256().to_owned())
        };
        let wanted = hash(&item);
        if let Some(first) = distinct
            .iter_mut()
            .find(|other| wanted.is_some() && hash(other) == wanted)
        {
            first.sources.append(&mut item.sources);
            first.path = first.path.take().or(item.path);
            continue;
        }
        if item.view.is_ok() {
            item.is_skipped = allowance == 0;
            allowance = allowance.saturating_sub(1);
        }
        distinct.push(item);
    }
    distinct
}
