//! What there is to read.

use std::{fs, path::PathBuf, sync::Arc};

use super::{
    context::Context,
    result::{Source, Subject},
};
use crate::{
    document::{Budget, Choice, Document, Pages, has_paged_extension},
    error::{Code, Failure, Result, run_blocking},
    picture::{Note, Rect, Selection, View},
};

/// One picture, or several that a model gets together, to compare them.
pub type Task = Vec<Input>;

#[derive(Clone)]
pub struct Input {
    pub sources: Vec<Source>,
    pub content: Content,
    /// The files that hold it.
    pub paths: Vec<PathBuf>,
    /// `None` leaves the choice to the format.
    pub pages: Option<Pages>,
    pub crop: Option<Rect>,
    /// What it is known as, where `content` is only a smaller copy of that, or is not read.
    pub known_as: Option<Subject>,
}

#[derive(Clone)]
pub enum Content {
    /// In the first of the paths. It is opened when its turn comes, so a long list takes no memory.
    File { expected_sha256: Option<String> },
    /// It stands for its whole document, unless `pages` names this very page.
    Opened(View),
    /// It is not read, but has its place in the results.
    Refused(Failure),
}

/// The pictures of an input that are to be read.
pub struct Opened {
    /// At least one.
    pub views: Vec<View>,
    /// What is left out.
    pub notes: Vec<Note>,
}

impl Input {
    pub fn new(source: Source, content: impl Into<Content>) -> Self {
        Self {
            sources: vec![source],
            content: content.into(),
            paths: Vec::new(),
            pages: None,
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

    /// As far as can be told without opening it.
    pub(super) fn has_pages(&self) -> bool {
        match &self.content {
            Content::File { .. } => has_paged_extension(&self.paths[0]),
            Content::Opened(view) => view.picture().page().is_some(),
            Content::Refused(_) => false,
        }
    }

    /// The memory that opening it will take.
    pub(super) fn bytes_to_load(&self) -> u64 {
        match self.content {
            Content::File { .. } => fs::metadata(&self.paths[0]).map_or(0, |file| file.len()),
            Content::Opened(_) | Content::Refused(_) => 0,
        }
    }

    /// The same input, narrowed to one of the views that it opened to.
    pub fn narrowed_to(&self, view: View) -> Self {
        Self {
            pages: view.picture().page().map(|page| Pages::only(page.number)),
            content: Content::Opened(view),
            ..self.clone()
        }
    }

    pub async fn open(&self, context: &Arc<Context>, budget: Budget) -> Result<Opened> {
        let choice = Choice {
            pages: self.pages.clone(),
            budget,
        };
        let mut opened = match &self.content {
            Content::Opened(view) if self.is_just(view) => Opened {
                views: vec![view.clone()],
                notes: Vec::new(),
            },
            _ => {
                let input = self.clone();
                let opener = context.clone();
                let selecting =
                    run_blocking(move || Selection::of(&input.document(&opener)?, &choice));
                let Selection { pictures, notes } = selecting.await?;
                let views = pictures.into_iter().map(|picture| context.view(picture));
                Opened {
                    views: views.collect(),
                    notes,
                }
            }
        };
        for view in &mut opened.views {
            *view = view.clone().cropped(self.crop_for(view))?;
        }
        Ok(opened)
    }

    /// For work on one picture: the page that is named, or else the first.
    pub async fn open_one(&self, context: &Arc<Context>) -> Result<View> {
        let pages = self.pages.clone().unwrap_or(Pages::only(1));
        if pages.len() > 1 {
            return Err(Code::BadArgument.because("Name one page or frame"));
        }
        let one = Self {
            pages: Some(pages),
            ..self.clone()
        };
        Ok(one.open(context, Budget::UNLIMITED).await?.views.remove(0))
    }

    fn is_just(&self, view: &View) -> bool {
        let page = view.picture().page();
        match &self.pages {
            Some(pages) => *pages == Pages::only(page.map_or(1, |page| page.number)),
            None => page.is_none(),
        }
    }

    /// Blocks.
    fn document(&self, context: &Context) -> Result<Arc<Document>> {
        match &self.content {
            Content::Refused(failure) => Err(failure.clone()),
            Content::Opened(view) => Ok(view.picture().document().clone()),
            Content::File { expected_sha256 } => {
                let document = context.open_document(&self.paths[0])?;
                if expected_sha256
                    .as_ref()
                    .is_some_and(|it| it != document.sha256())
                {
                    return Err(Code::InvalidImage
                        .with_fix("The file changed during the run", "Read it again."));
                }
                Ok(document)
            }
        }
    }

    /// A model keeps thinking in the pixels that it was told of.
    fn crop_for(&self, view: &View) -> Option<Rect> {
        let crop = self.crop?;
        Some(match &self.known_as {
            Some(original) => crop.rescaled(original.size, view.picture().size()),
            None => crop,
        })
    }
}

impl From<Result<View>> for Content {
    fn from(view: Result<View>) -> Self {
        view.map_or_else(Self::Refused, Self::Opened)
    }
}
