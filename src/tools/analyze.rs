//! `vision_analyze` and `describe`: a look at named pictures, whole, cropped or compared.

use std::sync::Arc;

use futures_util::future::join_all;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    Conversation, Definition, Effect, Output, Toolbox,
    arguments::{self, one_or_many},
};
use crate::{
    config::{LOCAL_OCR, Language},
    document::{Budget, Pages},
    error::{Code, Result, run_blocking},
    library::LibraryCache,
    picture::{MAX_SLICES, Rect},
    reading::{
        Cache, Content, Context, Input, NoCache, Reader, Reading, Reuse, Source, Task,
        names::{Finder, no_longer_at_hand, no_such_file},
        report::{self, Report, SHORT_HASH_LEN, Shorter},
    },
    text::one_line,
    vision::Question,
};

pub const NAME: &str = "vision_analyze";

pub fn definition() -> Definition {
    let description = "Look at images, PDFs or videos, first or again.";
    Definition::of::<Arguments>(NAME, description, Effect::None)
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Arguments {
    /// Files or sha256: hashes
    #[serde(alias = "path", alias = "images", deserialize_with = "one_or_many")]
    paths: Vec<String>,
    #[serde(default)]
    question: String,
    /// x,y,width,height
    crop: Option<String>,
    /// Or frames: 2-4
    #[serde(default, alias = "page", deserialize_with = "arguments::pages")]
    #[schemars(with = "Option<String>")]
    pages: Option<Pages>,
    #[serde(default)]
    compare: bool,
    /// Exact text
    #[serde(default)]
    ocr: bool,
}

#[derive(Default)]
pub struct AnalyzeRequest {
    pub inputs: Vec<Input>,
    pub question: String,
    pub crop: Option<Rect>,
    pub pages: Option<Pages>,
    /// For the user's own command: each file has its budget, and named pages are all read.
    pub is_from_user: bool,
    pub compare: bool,
    pub force: bool,
    /// The one model to ask, in place of the configured chain.
    pub model: Option<String>,
}

pub struct Analysis {
    /// One for each input or page or, in a comparison, one for all that could be opened.
    pub readings: Vec<Reading>,
    pub language: Language,
}

impl Analysis {
    pub fn to_output(&self) -> Output {
        let Report { text, shorter } = Report::of(&self.readings, self.language, true);
        Output {
            text,
            is_error: self.readings.iter().all(|reading| reading.outcome.is_err()),
            // A model that asks again may have lost the first answer, so it gets all of it.
            shorter: Some(Shorter {
                repeat: None,
                ..shorter
            }),
            for_person: Some(report::for_person(&self.readings, self.language)),
        }
    }
}

pub(super) async fn call(toolbox: &Toolbox, arguments: Arguments) -> Result<Output> {
    let Arguments {
        paths,
        question,
        crop,
        pages,
        compare,
        ocr,
    } = arguments;
    let crop = parse_crop(crop)?;
    let mut inputs = Vec::new();
    for name in paths {
        let input = if inputs.len() < toolbox.context.config.max_images_per_turn {
            input_named(toolbox, name).await
        } else {
            Input::new(Source::File(name), Err(toolbox.context.over_the_limit()))
        };
        inputs.push(input);
    }
    let request = AnalyzeRequest {
        inputs,
        question,
        crop,
        pages,
        is_from_user: false,
        compare,
        force: false,
        model: ocr.then(|| LOCAL_OCR.into()),
    };
    Ok(run(toolbox, request).await?.to_output())
}

pub async fn run(toolbox: &Toolbox, request: AnalyzeRequest) -> Result<Analysis> {
    let AnalyzeRequest {
        mut inputs,
        question,
        crop,
        pages,
        is_from_user,
        compare,
        force,
        model,
    } = request;
    let allowed = if compare {
        2..=MAX_SLICES
    } else {
        1..=usize::MAX
    };
    let pages_of_each = pages.as_ref().map_or(1, Pages::len);
    if !allowed.contains(&inputs.len().saturating_mul(pages_of_each)) {
        let cause = format!("Name an image, or 2 to {MAX_SLICES} to compare");
        return Err(Code::BadArgument.because(cause));
    }
    for input in &mut inputs {
        input.crop = crop;
        input.pages = pages.clone();
    }
    let context = &toolbox.context;
    let tasks = if compare {
        comparison(inputs, context).await
    } else {
        inputs.into_iter().map(|input| vec![input]).collect()
    };

    let mut question = Question::new(&question, context.config.language);
    // Summaries are for searching the library, which a conversation's answers stay out of.
    question.wants_summary = toolbox.conversation.is_none();
    let language = question.language;
    let reuse = if force { Reuse::Nothing } else { Reuse::Whole };
    let mut reader = Reader::new(context, question, cache(toolbox).await, reuse).await;
    if !is_from_user {
        reader = reader.sharing_budget(&tasks);
    } else if pages.is_some() {
        reader = reader.with_budget(Budget::UNLIMITED);
    }
    if let Some(name) = model {
        reader = reader.with_chain(context.chain().await.only_named(&name)?);
    }
    Ok(Analysis {
        readings: reader.read_in_order(tasks).await,
        language,
    })
}

pub(super) fn parse_crop(crop: Option<String>) -> Result<Option<Rect>> {
    let parsed = crop.as_deref().map(str::parse).transpose();
    parsed.map_err(|problem| Code::BadArgument.because(problem))
}

pub(super) async fn cache(toolbox: &Toolbox) -> Arc<dyn Cache> {
    if let Some(conversation) = &toolbox.conversation {
        return conversation.cache();
    }
    match toolbox.library().await {
        Ok(library) => Arc::new(LibraryCache::new(library, &toolbox.context.config)),
        // A library that cannot be used must not cost the answer.
        Err(failure) => Arc::new(NoCache {
            because: Some(failure),
        }),
    }
}

/// One task for the inputs that open, then one for each of the others.
async fn comparison(inputs: Vec<Input>, context: &Arc<Context>) -> Vec<Task> {
    let inputs: Vec<Input> = inputs.iter().flat_map(page_by_page).collect();
    let views = join_all(inputs.iter().map(|input| input.open_one(context))).await;
    let mut tasks = vec![Task::new()];
    for (input, view) in inputs.into_iter().zip(views) {
        match view {
            Ok(view) => tasks[0].push(input.narrowed_to(view)),
            Err(failure) => tasks.push(vec![Input {
                content: Content::Refused(failure),
                ..input
            }]),
        }
    }
    tasks.retain(|task| !task.is_empty());
    tasks
}

fn page_by_page(input: &Input) -> Vec<Input> {
    let Some(pages) = &input.pages else {
        return vec![input.clone()];
    };
    let one = |number| Input {
        pages: Some(Pages::only(number)),
        ..input.clone()
    };
    pages.iter().map(one).collect()
}

/// For a path as people type it, or a hash from an earlier report.
pub async fn input_named(toolbox: &Toolbox, name: String) -> Input {
    if let Some(hash) = hash_in(&name).filter(|_| !toolbox.context.caller.resolve(&name).exists()) {
        let recalled = match &toolbox.conversation {
            Some(conversation) => conversation.recall(&hash).await,
            None => recall_outside_pi(toolbox, hash).await,
        };
        return recalled.unwrap_or_else(|failure| Input::new(Source::Recalled, Err(failure)));
    }
    let source = Source::File(name.clone());
    let context = toolbox.context.clone();
    let conversation = toolbox.conversation.clone();
    let found = run_blocking(move || file_input(&context, conversation.as_deref(), name)).await;
    found.unwrap_or_else(|failure| Input::new(source, Err(failure)))
}

/// The library holds no picture, but knows where each was seen.
async fn recall_outside_pi(toolbox: &Toolbox, hash: String) -> Result<Input> {
    if let Some(recall) = &toolbox.recall
        && let Some(input) = recall.recall(&hash, &toolbox.context).await
    {
        return Ok(input);
    }
    let paths = toolbox.library().await?.paths_by_hash(&hash).await?;
    let context = toolbox.context.clone();
    run_blocking(move || {
        for path in paths {
            match context.open(&path) {
                Ok(picture) if picture.sha256().starts_with(&hash) => {
                    return Ok(Input {
                        paths: vec![path],
                        ..Input::new(Source::Recalled, Ok(context.view(picture)))
                    });
                }
                _ => {}
            }
        }
        Err(no_longer_at_hand(&hash))
    })
    .await
}

fn file_input(
    context: &Context,
    conversation: Option<&dyn Conversation>,
    name: String,
) -> Result<Input> {
    let path = Finder::new(&context.caller).resolve(&name)?;
    if path.is_dir() {
        return Err(Code::FileNotFound.with_fix(
            format!("{} is a folder", one_line(&name, 300)),
            "Read all its pictures with `pi-vision read`, or vision_read.",
        ));
    }
    let picture = match conversation {
        None if path.is_file() => return Ok(Input::file(name, path)),
        None => None,
        Some(conversation) if path.is_file() => {
            let picture = context.open(&path)?;
            conversation.remember(&picture, path);
            Some(picture)
        }
        Some(conversation) => conversation.remembered_at(&path),
    };
    let picture = picture.ok_or_else(|| no_such_file(&name))?;
    Ok(Input::new(Source::File(name), Ok(context.view(picture))))
}

/// The hex digits of `sha256:0123456789ab`, with or without the prefix.
pub fn hash_in(name: &str) -> Option<String> {
    let digits = name.trim().trim_start_matches("sha256:");
    let is_hash = (SHORT_HASH_LEN..=64).contains(&digits.len())
        && digits.bytes().all(|c| c.is_ascii_hexdigit());
    is_hash.then(|| digits.to_ascii_lowercase())
}
