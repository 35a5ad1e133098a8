//! Finds a picture again from the hash in an earlier report.

use std::{path::Path, sync::Arc};

use serde::Deserialize;

use super::{Attachment, Session, entries::Reference, report::SHORT_HASH_LEN};
use crate::{
    error::{Code, Result},
    host::Ask,
    picture::{Picture, run_blocking},
    vision::Context,
};

pub struct Recalled {
    pub picture: Arc<Picture>,
    /// What the report said, where all that is left is Pi's smaller copy.
    pub original: Option<Reference>,
}

/// The message of Pi's session that reported the hash.
#[derive(Deserialize)]
struct Holder {
    reference: Reference,
    images: Vec<Attachment>,
}

/// The hex digits of `sha256:0123456789ab`, with or without the prefix.
pub fn hash_in(name: &str) -> Option<String> {
    let digits = name.trim().trim_start_matches("sha256:");
    let is_hash = (SHORT_HASH_LEN..=64).contains(&digits.len())
        && digits.bytes().all(|c| c.is_ascii_hexdigit());
    is_hash.then(|| digits.to_ascii_lowercase())
}

pub async fn recall(context: &Arc<Context>, session: &Session, hash: &str) -> Result<Recalled> {
    if let Some(picture) = session.kept_by_hash(hash) {
        return Ok(Recalled {
            picture,
            original: None,
        });
    }
    let gone = Code::FileNotFound.with_fix(
        format!("The image sha256:{hash} is no longer at hand"),
        "Ask the user to attach it again.",
    );
    let Holder { reference, images } = context
        .host
        .ask(Ask::Recall { hash: hash.into() })
        .await
        .ok_or(gone.clone())?;
    let context = context.clone();
    run_blocking(move || {
        let held: Vec<_> = images
            .iter()
            .map(|image| image.to_picture(&context.config.limits).ok())
            .collect();
        let on_disk = reference
            .path
            .as_ref()
            .and_then(|path| context.open(Path::new(path)).ok());
        if let Some(picture) = held
            .iter()
            .flatten()
            .chain(&on_disk)
            .find(|picture| picture.sha256() == reference.sha256)
        {
            return Ok(Recalled {
                picture: picture.clone(),
                original: None,
            });
        }
        // If Pi dropped one of the message's images, the index could mean another.
        let index = reference
            .held
            .filter(|&(_, count)| count == held.len())
            .map(|(index, _)| index);
        let picture = index
            .and_then(|index| held.get(index)?.clone())
            .ok_or(gone)?;
        Ok(Recalled {
            picture,
            original: Some(reference),
        })
    })
    .await
}
