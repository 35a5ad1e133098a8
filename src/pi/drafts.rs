//! Work on the pictures that are named in Pi's editor, while the user is still typing.
//!
//! It is all local: no model, login or download is touched before the message is sent.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

use crate::{
    picture::View,
    reading::{Context, local},
};

/// Those of the editor's text as it was last seen. Dropping one ends its work.
#[derive(Default)]
pub struct Drafts(Mutex<Vec<Draft>>);

pub(super) struct Draft {
    /// It holds the upload, once that is ready.
    pub view: View,
    pub work: AbortOnDropHandle<()>,
}

impl Drafts {
    /// Starts on the pictures that are new, and drops those that are no longer named.
    pub(super) fn follow(&self, views: Vec<View>, context: &Arc<Context>) {
        let mut drafts = self.0.lock();
        drafts.retain(|draft| views.iter().any(|view| draft.is_of(view)));
        for view in views {
            if !drafts.iter().any(|draft| draft.is_of(&view)) {
                let work = tokio::spawn(local::work_ahead(context.clone(), view.clone()));
                drafts.push(Draft {
                    view,
                    work: AbortOnDropHandle::new(work),
                });
            }
        }
    }

    pub(super) fn take(&self, view: &View) -> Option<Draft> {
        let mut drafts = self.0.lock();
        let place = drafts.iter().position(|draft| draft.is_of(view))?;
        Some(drafts.remove(place))
    }

    pub fn count(&self) -> usize {
        self.0.lock().len()
    }
}

impl Draft {
    /// By content, since the file may have been saved again.
    fn is_of(&self, view: &View) -> bool {
        self.view.is_like(view)
    }
}
