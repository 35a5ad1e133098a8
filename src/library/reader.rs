//! Answers one question about a picture: from the library if it can, else from a model and into the library.

use std::{path::PathBuf, sync::Arc};

use tokio::sync::OnceCell;

use super::{
    Library,
    catalogue::Catalogued,
    copies::Originals,
    store::{self, NewResult, Sighting, Stored},
};
use crate::{
    config::LOCAL_OCR,
    error::{Failure, Result},
    picture::{View, likeness::Signature},
    secret::sha256_hex,
    vision::{Answer, Chain, Context, Job, Question, Usage},
};

pub struct Reader {
    pub(super) context: Arc<Context>,
    pub(super) library: Library,
    pub(super) chain: Arc<Chain>,
    question: Arc<Question>,
    /// Ask the model even if there is an answer.
    force: bool,
    /// As they were when first needed, so that a run does not compare each picture with all before it.
    originals: OnceCell<Result<Originals>>,
}

pub struct Looked {
    pub outcome: Result<Answer>,
    pub is_cached: bool,
    /// The answer is that of the picture which this is a copy of.
    pub is_copy: bool,
    pub usage: Usage,
    /// Why an answer that arrived is not in the library.
    pub unsaved: Option<Failure>,
}

impl Looked {
    pub(super) fn of(outcome: Result<Answer>) -> Self {
        Self {
            outcome,
            is_cached: false,
            is_copy: false,
            usage: Usage::default(),
            unsaved: None,
        }
    }
}

impl Reader {
    pub fn new(
        context: &Arc<Context>,
        library: &Library,
        chain: Arc<Chain>,
        question: Question,
        force: bool,
    ) -> Self {
        let force = force || !context.config.cache.enabled;
        let (context, library) = (context.clone(), library.clone());
        Self {
            context,
            library,
            chain,
            question: Arc::new(question),
            force,
            originals: OnceCell::new(),
        }
    }

    /// Identifies the question and who is asked. `views` add their crop and, in a comparison, the other pictures.
    pub(super) fn variant(&self, views: &[View]) -> String {
        let config = &self.context.config;
        let crop = views
            .first()
            .and_then(View::crop)
            .map(|crop| crop.to_string());
        let others: Vec<String> = views.iter().skip(1).map(View::identity).collect();
        let asked = (
            self.question.identity(),
            self.chain.main_profile(),
            &config.cache.namespace,
        );
        sha256_hex(serde_json::json!([asked, config.limits.max_edge_px, crop, others]).to_string())
    }

    /// A cut-off answer is worth paying for again only with more room for it.
    pub(super) fn is_content_with(&self, stored: &Stored) -> bool {
        !self.force
            && stored
                .cut_off_at
                .is_none_or(|tokens| tokens >= self.context.config.models[0].max_tokens)
    }

    /// Several `views` are compared, and filed under the first. `path` is where that one came from.
    pub async fn look(&self, views: Vec<View>, path: Option<PathBuf>) -> Looked {
        let sightings: Vec<_> = path
            .into_iter()
            .map(|path| Sighting {
                path,
                run_and_position: None,
            })
            .collect();
        if !self.force {
            let (sha256, variant, sightings) = (
                views[0].picture().sha256().to_owned(),
                self.variant(&views),
                sightings.clone(),
            );
            let stored = self.library.run(move |connection| {
                let stored = store::find(connection, &sha256, &variant)?
                    .filter(|stored| !stored.answer.is_cut_off);
                stored.iter().try_for_each(|stored| {
                    store::note_sightings(connection, stored.id, &sha256, &sightings)
                })?;
                Ok(stored)
            });
            if let Ok(Some(stored)) = stored.await {
                return Looked {
                    is_cached: true,
                    ..Looked::of(Ok(stored.answer))
                };
            }
        }
        self.ask(views, sightings).await
    }

    pub(super) async fn ask(&self, views: Vec<View>, sightings: Vec<Sighting>) -> Looked {
        let (sha256, variant) = (views[0].picture().sha256().to_owned(), self.variant(&views));
        let mut signature = None;
        if let [view] = &views[..]
            && view.crop().is_none()
            && !self.chain.is_local()
        {
            self.chain.preconnect(&self.context.engine).await;
            match view.signature().await {
                Ok(made) => signature = Some(made),
                Err(failure) => return Looked::of(Err(failure)),
            }
        }
        let original = self.reuse_original(&views[0], signature.as_ref()).await;
        let copy_of = original.as_ref().map(|stored| stored.id);
        // A copy never vouches for another, or small differences could add up.
        let signature = signature.filter(|_| copy_of.is_none());
        let (catalogued, mut looked) = match original {
            Some(Stored {
                catalogued, answer, ..
            }) => (
                Some(catalogued),
                Looked {
                    is_cached: true,
                    is_copy: true,
                    ..Looked::of(Ok(answer))
                },
            ),
            None => {
                let (outcome, usage) = self
                    .context
                    .engine
                    .look(
                        &self.chain,
                        Job {
                            views,
                            question: self.question.clone(),
                        },
                    )
                    .await;
                (
                    None,
                    Looked {
                        usage,
                        ..Looked::of(outcome)
                    },
                )
            }
        };
        let Ok(answer) = &mut looked.outcome else {
            return looked;
        };
        let catalogue = if answer.model == LOCAL_OCR {
            Catalogued::verbatim
        } else {
            Catalogued::parse
        };
        let catalogued = catalogued.unwrap_or_else(|| catalogue(&answer.text));
        answer.text.clone_from(&catalogued.text);
        // OCR that stood in is filed apart, so that the model is still asked next time.
        let variant = if answer.is_stand_in() {
            format!("{variant} {LOCAL_OCR}")
        } else {
            variant
        };
        let cut_off_at = answer
            .is_cut_off
            .then_some(self.context.config.models[0].max_tokens);
        let result = NewResult {
            cut_off_at,
            copy_of,
            sha256,
            variant,
            question: self.question.text.clone(),
            catalogued,
            answer: answer.clone(),
            signature,
        };
        looked.unsaved = self
            .library
            .run(move |connection| store::save(connection, &result, &sightings))
            .await
            .err();
        looked
    }

    async fn reuse_original(&self, view: &View, signature: Option<&Signature>) -> Option<Stored> {
        let signature = signature.filter(|_| !self.force)?;
        let originals = self
            .originals
            .get_or_init(|| Originals::load(&self.library, self.variant(&[])))
            .await;
        let (mut stored, path) = originals
            .as_ref()
            .ok()?
            .of(view.picture(), signature, &self.library, &self.context)
            .await?;
        let note = format!(
            "This is a recompressed or shrunken copy of {}, whose answer was reused.",
            path.display()
        );
        stored.answer.notes.push(note);
        Some(stored)
    }
}
