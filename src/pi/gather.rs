//! From one message to the pictures in it, each once, and the question to ask of them.

use std::{
    collections::HashSet,
    ops::Range,
    path::{Path, PathBuf},
    sync::Arc,
};

use futures_util::future::join_all;

use super::{
    markup,
    mentions::{self, Mention, Mentions},
    message::{Attachment, Message, Origin},
};
use crate::{
    document::Format,
    error::{Code, Result, run_blocking},
    paths,
    picture::{Picture, View, copy},
    reading::{
        Content, Context, Input, Source, Subject,
        names::Finder,
        pasted::{self, Paste},
    },
    vision::Question,
};

/// Past the limit, this many more files are still named one by one.
const MAX_SKIPPED_NAMES: usize = 40;

pub(super) struct Gathered {
    pub items: Vec<Item>,
    pub question: Question,
    /// Pasted material names images, which are not among the items.
    pub has_pasted_names: bool,
}

pub(super) struct Item {
    sources: Vec<Source>,
    pub view: Result<View>,
    pub path: Option<PathBuf>,
    /// Its index among the message's images.
    pub held: Option<usize>,
    is_skipped: bool,
}

pub(super) async fn gather(context: &Arc<Context>, message: Message) -> Result<Gathered> {
    let Message {
        text,
        images,
        origin,
    } = message;
    let markup::Unwrapped {
        words,
        attached,
        omitted,
    } = markup::unwrap(&text);
    let mut files = match &origin {
        Origin::Tool { name, path } => path.iter().filter(|_| name == "read").cloned().collect(),
        Origin::User | Origin::Other => attached,
    };
    let read_as_text = match (&origin, files.first()) {
        (Origin::Tool { .. }, Some(name)) if images.is_empty() => read_as_text(context, name).await,
        _ => None,
    };
    // Pi leaves out what it cannot decode, and then names and images no longer pair up.
    if files.len() != images.len() {
        files.clear();
    }
    let loading = images.into_iter().enumerate().map(|(index, image)| {
        attachment(context, &origin, index, image, files.get(index).cloned())
    });
    let scanner = context.clone();
    let is_typed = matches!(origin, Origin::User);
    let scanning = run_blocking(move || Ok(read_text(&scanner, &words, &omitted, is_typed)));

    let (attached, from_text) = tokio::join!(join_all(loading), scanning);
    let from_text = from_text?;
    let items = attached
        .into_iter()
        .chain(read_as_text)
        .chain(from_text.items);
    Ok(Gathered {
        items: each_once(items, context.config.max_images_per_turn),
        ..from_text
    })
}

impl Item {
    fn new(source: Source, picture: Result<Arc<Picture>>, context: &Context) -> Self {
        Self {
            sources: vec![source],
            view: picture.map(|picture| context.view(picture)),
            path: None,
            held: None,
            is_skipped: false,
        }
    }

    fn sha256(&self) -> Option<&str> {
        Some(self.view.as_ref().ok()?.picture().sha256())
    }

    pub fn into_input(self, context: &Context) -> Input {
        let mut input = Input {
            sources: self.sources,
            content: self.view.into(),
            paths: Vec::new(),
            pages: None,
            crop: None,
            known_as: None,
        };
        if self.is_skipped
            && let Content::Opened(view) = &input.content
        {
            // With its hash, by which the model can still ask for it.
            input.known_as = Some(Subject::of(view, Vec::new()));
            input.content = Content::Refused(context.over_the_limit());
        }
        input
    }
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
    let opener = context.opener.clone();
    let held = run_blocking(move || image.to_picture(&opener)).await;
    let original = match (&held, file) {
        (Ok(held), Some(file)) => original_of(held, file, context.clone()).await,
        _ => None,
    };
    let item = match original {
        Some((picture, path)) => Item {
            path: Some(path),
            ..Item::new(source, Ok(picture), context)
        },
        None => Item::new(source, held, context),
    };
    Item {
        held: Some(index),
        ..item
    }
}

/// A file that Pi's `read` took for text. `None` if that is what it is, as an SVG is too.
async fn read_as_text(context: &Arc<Context>, name: &str) -> Option<Item> {
    let source = Source::Tool {
        name: "read".into(),
        path: Some(name.into()),
    };
    let context = context.clone();
    let name = name.to_owned();
    let opening = run_blocking(move || {
        let path = Finder::new(&context.caller).resolve(&name)?;
        let picture = match context.open_document(&path) {
            Ok(document) if document.format() == Format::Svg => return Ok(None),
            Err(failure) if failure.code == Code::UnsupportedFormat => return Ok(None),
            document => document.and_then(|document| Picture::first_of(&document)),
        };
        Ok(Some(Item {
            path: Some(path),
            ..Item::new(source, picture, &context)
        }))
    });
    opening.await.ok()?
}

/// Pi shrinks what it reads. The file has the detail, if it still shows the same thing.
async fn original_of(
    held: &Arc<Picture>,
    name: String,
    context: Arc<Context>,
) -> Option<(Arc<Picture>, PathBuf)> {
    let (original, path) = context.open_named(name).await.ok()?;
    let is_same = original.sha256() == held.sha256() || copy::is_rendition(&original, held).await;
    is_same.then_some((original, path))
}

/// Blocks.
fn read_text(context: &Context, text: &str, omitted: &[String], is_typed: bool) -> Gathered {
    let pastes = pasted::find(text);
    let mut mentions = if is_typed {
        mentions::find(text, &pastes, &context.caller)
    } else {
        Mentions::default()
    };
    let question = question(text, &pastes, &mentions.requested, context);
    let is_attached =
        |it: &Mention| it.is_clipboard || omitted.iter().any(|name| *name == text[it.span.clone()]);
    mentions
        .requested
        .retain(|it| context.config.auto_detect_local_paths || is_attached(it));
    Gathered {
        question,
        has_pasted_names: mentions.has_pasted_names && context.config.auto_detect_local_paths,
        items: open_mentioned(context, text, mentions.requested),
    }
}

/// The user's own words. What they pasted may hold a password, and is for the main model alone.
fn question(text: &str, pastes: &[Paste], mentions: &[Mention], context: &Context) -> Question {
    let mut dropped: Vec<Range<usize>> = pastes.iter().map(|it| it.span.clone()).collect();
    // A clipboard file's name is random.
    dropped.extend(
        mentions
            .iter()
            .filter(|it| it.is_clipboard)
            .map(|it| it.span.clone()),
    );
    let words = pasted::without(text, &mut dropped);
    // No file's name says anything of the user's language.
    dropped.extend(mentions.iter().map(|mention| mention.span.clone()));
    let language = context
        .config
        .language
        .unwrap_or_else(|| Question::language_of(&pasted::without(text, &mut dropped)));
    Question::new(&words, Some(language))
}

/// Opens no more files than can be read, however many are named.
fn open_mentioned(context: &Context, text: &str, mut mentions: Vec<Mention>) -> Vec<Item> {
    let allowance = context.config.max_images_per_turn;
    let mut seen = HashSet::new();
    mentions.retain(|it| seen.insert(it.file.clone().map_err(|failure| failure.message)));
    let unnamed = mentions.len().saturating_sub(allowance + MAX_SKIPPED_NAMES);
    mentions.truncate(allowance + MAX_SKIPPED_NAMES);

    let mut items = Vec::new();
    let mut opened = 0;
    for Mention {
        span,
        file,
        is_clipboard,
    } in mentions
    {
        let is_paste = is_clipboard && file.as_ref().is_ok_and(|it| is_in_temp_dir(it, context));
        let picture = match &file {
            Err(failure) => Err(failure.clone()),
            Ok(_) if opened == allowance => Err(context.over_the_limit()),
            Ok(path) if is_paste => context
                .opener
                .open(path)
                .and_then(|it| Picture::first_of(&it)),
            Ok(path) => context.open(path),
        };
        opened += usize::from(picture.is_ok());
        let source = if is_paste {
            Source::Clipboard
        } else {
            Source::File(text[span].into())
        };
        items.push(Item {
            path: file.ok(),
            ..Item::new(source, picture, context)
        });
    }
    if unnamed > 0 {
        let source = Source::File(format!("{unnamed} more paths in the message"));
        items.push(Item::new(source, Err(context.over_the_limit()), context));
    }
    items
}

/// A paste is an attachment, though it lies outside the project. A link with its name is not.
fn is_in_temp_dir(path: &Path, context: &Context) -> bool {
    let temp_dir = Path::new(context.caller.var("TMPDIR").unwrap_or("/tmp"));
    let expected = paths::real(temp_dir).join(path.file_name().unwrap_or_default());
    paths::real(path) == expected
}

/// Merges items with the same bytes, and marks those past the allowance as skipped.
fn each_once(items: impl Iterator<Item = Item>, mut allowance: usize) -> Vec<Item> {
    let mut distinct: Vec<Item> = Vec::new();
    for mut item in items {
        let Some(sha256) = item.sha256() else {
            distinct.push(item);
            continue;
        };
        if let Some(first) = distinct
            .iter_mut()
            .find(|other| other.sha256() == Some(sha256))
        {
            first.sources.append(&mut item.sources);
            first.path = first.path.take().or(item.path);
            continue;
        }
        item.is_skipped = allowance == 0;
        allowance = allowance.saturating_sub(1);
        distinct.push(item);
    }
    distinct
}
