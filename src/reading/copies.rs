//! Gives a copy its original's answer. The cache nominates originals; the proof is made here.

use std::{path::PathBuf, sync::Arc};

use super::{
    cache::{Original, Query, Record, Reuse},
    context::Context,
    request::ReadRequest,
    result::Note,
};
use crate::{
    error::run_blocking,
    picture::{
        Picture, View,
        copy::{Signature, is_copy},
    },
};

pub(super) async fn reuse_original(
    request: &ReadRequest,
    query: &Query,
    view: &View,
    signature: &Signature,
) -> Option<Record> {
    if request.reuse == Reuse::Nothing {
        return None;
    }
    for original in request.cache.originals(query, signature).await {
        let Some(file) = unchanged_file(&original, &request.context).await else {
            continue;
        };
        if is_copy(&file.picture, view.picture()).await {
            let mut answer = original.answer;
            answer.notes.push(Note::CopyOf(file.path));
            // With no signature it never vouches for another, so small differences cannot add up.
            return Some(Record {
                answer,
                signature: None,
                copy_of: Some(original.id),
            });
        }
    }
    None
}

struct File {
    path: PathBuf,
    picture: Arc<Picture>,
}

/// No picture is stored, so only an original that is still on disk can be compared.
async fn unchanged_file(original: &Original, context: &Arc<Context>) -> Option<File> {
    for path in &original.paths {
        let context = context.clone();
        let file = path.clone();
        match run_blocking(move || context.open(&file)).await {
            Ok(picture) if picture.sha256() == original.sha256 => {
                return Some(File {
                    path: path.clone(),
                    picture,
                });
            }
            _ => {}
        }
    }
    None
}
