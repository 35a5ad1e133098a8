//! `vision_analyze` and `describe`: a look at named pictures, whole, cropped or compared.

use std::{path::PathBuf, sync::Arc};

use futures_util::{StreamExt, stream};
use serde::Deserialize;
use serde_json::json;

use super::{Definition, Toolbox, one_or_many};
use crate::{
    config::Language,
    error::{Code, Failure, Result},
    handoff::{
        Session,
        mentions::{Finder, no_such_file},
        over_the_limit,
        recall::{self, Recalled},
        report::{self, PictureFacts, Section, Source},
    },
    library::{Library, Reader},
    picture::{MAX_UPLOADS_PER_REQUEST, Picture, Rect, View, difference, run_blocking},
    vision::{Job, Purpose, Question},
};

pub const NAME: &str = "vision_analyze";

pub fn definition() -> Definition {
    Definition {
        name: NAME,
        description: "Look at images and answer a question. Use for an image with no analysis yet, or for a closer look.",
        parameters: json!({"type": "object", "required": ["paths"], "properties": {
            "paths": {"type": "array", "items": {"type": "string"}, "description": "Files, or sha256: hashes from reports"},
            "question": {"type": "string"},
            "crop": {"type": "string", "description": "x,y,width,height in pixels"},
            "compare": {"type": "boolean"},
        }}),
    }
}

#[derive(Deserialize)]
pub struct Arguments {
    #[serde(alias = "path", alias = "images", deserialize_with = "one_or_many")]
    paths: Vec<String>,
    #[serde(default)]
    question: String,
    crop: Option<String>,
    #[serde(default)]
    compare: bool,
}

pub struct Request {
    pub inputs: Vec<Input>,
    pub question: String,
    pub crop: Option<Rect>,
    pub compare: bool,
    pub force: bool,
}

pub enum Input {
    /// A path as people type it, or a hash.
    Named(String),
    Given {
        name: String,
        picture: Result<Arc<Picture>>,
    },
}

pub(super) async fn call(
    toolbox: &Toolbox,
    arguments: Arguments,
) -> Result<Result<String, String>> {
    let Arguments {
        paths,
        question,
        crop,
        compare,
    } = arguments;
    let crop = crop
        .map(|crop| {
            crop.parse()
                .map_err(|problem| Code::BadArgument.because(problem))
        })
        .transpose()?;
    let input =
        |(index, name): (usize, String)| match index < toolbox.context.config.max_images_per_turn {
            true => Input::Named(name),
            false => Input::Given {
                name,
                picture: Err(over_the_limit(&toolbox.context)),
            },
        };
    let inputs = paths.into_iter().enumerate().map(input).collect();
    let (sections, language) = run(
        toolbox,
        Request {
            inputs,
            question,
            crop,
            compare,
            force: false,
        },
    )
    .await?;
    let text = report::render(&sections, language);
    Ok(if sections.iter().any(|section| section.outcome.is_ok()) {
        Ok(text)
    } else {
        Err(text)
    })
}

/// One section for each input or, in a comparison, one for all that could be opened.
pub async fn run(toolbox: &Toolbox, request: Request) -> Result<(Vec<Section>, Language)> {
    let Request {
        inputs,
        question,
        crop,
        compare,
        force,
    } = request;
    let allowed = if compare {
        2..=MAX_UPLOADS_PER_REQUEST
    } else {
        1..=usize::MAX
    };
    if !allowed.contains(&inputs.len()) {
        return Err(Code::BadArgument.because(format!(
            "Name an image, or 2 to {MAX_UPLOADS_PER_REQUEST} to compare"
        )));
    }
    let context = &toolbox.context;
    let purpose = if toolbox.session.is_some() {
        Purpose::Handoff
    } else {
        Purpose::Library { earlier: None }
    };
    let question = Question::new(&question, context.config.language, purpose);
    let language = question.language;
    let looker = Looker::new(toolbox, question, force).await;
    // Twice the limit, so that the next pictures are prepared while these are answered.
    let width = context.chain().await.width() * 2;
    let total = inputs.len() as u64;
    context.host.progress("Reading images", 0, total);
    let mut sections = Vec::new();
    if compare {
        let mut opened = Vec::new();
        for input in inputs {
            open(toolbox, input, crop)
                .await
                .map_or_else(|failed| sections.push(*failed), |it| opened.push(it));
        }
        if !opened.is_empty() {
            sections.insert(0, looker.look(opened).await);
        }
    } else {
        let looker = &looker;
        let read = |input| async move {
            match open(toolbox, input, crop).await {
                Ok(opened) => looker.look(vec![opened]).await,
                Err(failed) => *failed,
            }
        };
        let mut reading = stream::iter(inputs).map(read).buffered(width);
        while let Some(section) = reading.next().await {
            sections.push(section);
            context
                .host
                .progress("Reading images", sections.len() as u64, total);
        }
    }
    Ok((sections, language))
}

struct Opened {
    source: Source,
    view: View,
    path: Option<PathBuf>,
    facts: PictureFacts,
    note: Option<String>,
}

async fn open(toolbox: &Toolbox, input: Input, crop: Option<Rect>) -> Result<Opened, Box<Section>> {
    let whole = |picture| Recalled {
        picture,
        original: None,
    };
    let (source, found) = match input {
        Input::Given { name, picture } => (
            Source::File(name),
            picture.map(|picture| (whole(picture), None)),
        ),
        Input::Named(name) => match toolbox.session.as_ref().zip(recall::hash_in(&name)) {
            Some((session, hash)) => (
                Source::Recalled,
                recall::recall(&toolbox.context, session, &hash)
                    .await
                    .map(|it| (it, None)),
            ),
            None => (
                Source::File(name.clone()),
                open_file(toolbox, name)
                    .await
                    .map(|(picture, path)| (whole(picture), Some(path))),
            ),
        },
    };
    let opened = found.and_then(|(Recalled { picture, original }, path)| {
        let (width, height) = picture.size();
        let scaled = crop.map(|crop| {
            original
                .as_ref()
                .map_or(crop, |it| crop.rescaled(it.size, picture.size()))
        });
        let view = toolbox.context.view(picture).cropped(scaled)?;
        let note = original.as_ref().map(|_| {
            format!("The original is gone; the session's {width}x{height} copy was read.")
        });
        // A model keeps thinking in the hash and pixels that it was told.
        let as_reported = original.map(|it| PictureFacts {
            sha256: it.sha256,
            size: it.size,
            crop: crop.map(|c| c.to_string()),
        });
        Ok(Opened {
            source: source.clone(),
            facts: as_reported.unwrap_or_else(|| (&view).into()),
            view,
            path,
            note,
        })
    });
    opened.map_err(|failure| {
        Section {
            sources: vec![source],
            pictures: Vec::new(),
            outcome: Err(failure),
            is_cached: false,
        }
        .into()
    })
}

async fn open_file(toolbox: &Toolbox, name: String) -> Result<(Arc<Picture>, PathBuf)> {
    let (context, session) = (toolbox.context.clone(), toolbox.session.clone());
    run_blocking(move || {
        let mut finder = Finder::new(&context.caller);
        let unmarked = name
            .trim()
            .trim_start_matches('@')
            .trim_matches(['"', '\'']);
        let Some(path) = finder
            .locate(&name)
            .or_else(|| finder.locate(unmarked))
            .transpose()?
        else {
            let path = context.caller.resolve(unmarked);
            let kept = session.and_then(|session| session.kept_by_path(&path));
            return kept
                .map(|picture| (picture, path))
                .ok_or_else(|| no_such_file(&name));
        };
        let picture = context.open(&path)?;
        session.inspect(|session| session.keep(&picture, Some(path.clone())));
        Ok((picture, path))
    })
    .await
}

struct Looker<'a> {
    toolbox: &'a Toolbox,
    cache: Cache<'a>,
}

enum Cache<'a> {
    Session(&'a Session, Arc<Question>),
    /// With the reason, if the library is only a stand-in for one that cannot be used.
    Library(Box<Reader>, Option<Failure>),
}

impl<'a> Looker<'a> {
    async fn new(toolbox: &'a Toolbox, question: Question, force: bool) -> Self {
        if let Some(session) = &toolbox.session {
            return Self {
                toolbox,
                cache: Cache::Session(session, question.into()),
            };
        }
        // A library that cannot be used must not cost the answer.
        let (library, unusable) = match toolbox.library().await {
            Ok(library) => (library, None),
            Err(failure) => (Library::in_memory(), Some(failure)),
        };
        let reader = Reader::new(
            &toolbox.context,
            &library,
            toolbox.context.chain().await.clone(),
            question,
            force,
        );
        Self {
            toolbox,
            cache: Cache::Library(reader.into(), unusable),
        }
    }

    async fn look(&self, opened: Vec<Opened>) -> Section {
        let views: Vec<View> = opened
            .iter()
            .map(|it| it.view.clone().one_of(opened.len()))
            .collect();
        let mut notes: Vec<String> = opened.iter().flat_map(|it| it.note.clone()).collect();
        let asking = async {
            match &self.cache {
                Cache::Library(reader, unusable) => {
                    let looked = reader.look(views.clone(), opened[0].path.clone()).await;
                    (
                        looked.outcome,
                        looked.is_cached,
                        looked.unsaved.or_else(|| unusable.clone()),
                    )
                }
                Cache::Session(session, question) => {
                    let job = Job {
                        views: views.clone(),
                        question: question.clone(),
                    };
                    let (outcome, is_cached) = session
                        .look(&self.toolbox.context, job, &self.toolbox.cancel)
                        .await;
                    (outcome, is_cached, None)
                }
            }
        };
        let comparing = async {
            let [first, second] = &views[..] else {
                return None;
            };
            difference::describe(first, second).await.ok()?
        };
        let ((mut outcome, is_cached, unsaved), difference) = tokio::join!(asking, comparing);
        notes.extend(unsaved.map(|failure| format!("Not saved. {failure}")));
        if let Ok(answer) = &mut outcome {
            answer.notes.append(&mut notes);
            answer.text.extend(
                difference
                    .iter()
                    .flat_map(|difference| ["\n\n", difference]),
            );
        }
        let (sources, pictures) = opened.into_iter().map(|it| (it.source, it.facts)).unzip();
        Section {
            sources,
            pictures,
            outcome,
            is_cached,
        }
    }
}
