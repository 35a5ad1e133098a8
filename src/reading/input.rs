//! What there is to read.

use std::{fs, path::PathBuf, sync::Arc};

use super::{
    context::Context,
    result::{Source, Subject},
};
use crate::{
    error::{Code, Failure, Result, run_blocking},
    picture::{Rect, View},
};

/// One picture, or several that a model gets together, to compare them.
pub type Task = Vec<Input>;

#[derive(Clone)]
pub struct Input {
    pub sources: Vec<Source>,
    pub content: Content,
    /// The files that hold it.
    pub paths: Vec<PathBuf>,
    pub crop: Option<Rect>,
    /// What it is known as, where `content` is only a smaller copy of that, or is not read.
    pub known_as: Option<Subject>,
}

#[derive(Clone)]
pub enum Content {
    /// In the first of the paths. It is opened when its turn comes, so a long list takes no memory.
    File {
        expected_sha256: Option<String>,
    },
    Opened(View),
    /// It is not read, but has its place in the results.
    Refused(Failure),
}

impl Input {
    pub fn new(source: Source, content: impl Into<Content>) -> Self {
        Self {
            sources: vec![source],
            content: content.into(),
            paths: Vec::new(),
            crop: None,
            known_as: None,
        }
    }

    pub fn file(name: String, path: PathBuf) -> Self {
        let content = Content::File {
            expected_sha256: None,
        };
        Self {
            paths: vec![path],
            ..Self::new(Source::File(name), content)
        }
    }

    /// `None` while it has not been opened.
    pub fn subject(&self) -> Option<Subject> {
        match &self.content {
            Content::Opened(view) if self.known_as.is_none() => {
                Some(Subject::of(view, self.paths.clone()))
            }
            _ => self.known_as.clone(),
        }
    }

    /// The memory that opening it will take.
    pub(super) fn bytes_to_load(&self) -> u64 {
        match self.content {
            Content::File { .. } => fs::metadata(&self.paths[0]).map_or(0, |file| file.len()),
            Content::Opened(_) | Content::Refused(_) => 0,
        }
    }

    pub async fn open(&self, context: &Arc<Context>) -> Result<View> {
        let view = match &self.content {
            Content::Refused(failure) => return Err(failure.clone()),
            Content::Opened(view) => view.clone(),
            Content::File { expected_sha256 } => {
                let opener = context.clone();
                let path = self.paths[0].clone();
                let picture = run_blocking(move || opener.open(&path)).await?;
                if expected_sha256
                    .as_ref()
                    .is_some_and(|expected| expected != picture.sha256())
                {
                    return Err(Code::InvalidImage
                        .with_fix("The file changed during the run", "Read it again."));
                }
                context.view(picture)
            }
        };
        // A model keeps thinking in the pixels that it was told of.
        let crop = match (self.crop, &self.known_as) {
            (Some(crop), Some(original)) => {
                Some(crop.rescaled(original.size, view.picture().size()))
            }
            (crop, _) => crop,
        };
        view.cropped(crop)
    }
}

impl From<Result<View>> for Content {
    fn from(view: Result<View>) -> Self {
        view.map_or_else(Self::Refused, Self::Opened)
    }
}
