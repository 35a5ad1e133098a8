//! Finds the answered original of a recompressed or shrunken picture.

use std::{path::PathBuf, sync::Arc};

use super::{Library, store, store::Stored};
use crate::{
    error::Result,
    picture::{
        Picture,
        likeness::{Signature, is_copy},
        run_blocking,
    },
    vision::Context,
};

/// Each nominee costs a decode, and screenshots of one program all look alike from afar.
const MAX_NOMINEES: usize = 3;

/// The pictures that have an answer to one question.
pub(super) struct Originals(Vec<(i64, Signature)>);

impl Originals {
    pub async fn load(library: &Library, variant: String) -> Result<Self> {
        library
            .run(move |connection| {
                let sql =
                    "SELECT id, signature FROM results WHERE variant = ? AND signature IS NOT NULL AND cut_off_at IS NULL";
                let mut statement = connection.prepare_cached(sql)?;
                let rows = statement.query_map([variant], |row| <(i64, Vec<u8>)>::try_from(row))?;
                Ok(Self(rows.flatten().filter_map(|(id, bytes)| Some((id, Signature::from_bytes(&bytes)?))).collect()))
            })
            .await
    }

    /// Only an original that is still on disk, unchanged, can vouch for a copy.
    pub async fn of(
        &self,
        copy: &Arc<Picture>,
        signature: &Signature,
        library: &Library,
        context: &Arc<Context>,
    ) -> Option<(Stored, PathBuf)> {
        let mut nominees: Vec<_> = self
            .0
            .iter()
            .filter_map(|(id, other)| Some((signature.distance_from(other)?, *id)))
            .collect();
        nominees.sort_unstable();
        for (_, id) in nominees.into_iter().take(MAX_NOMINEES) {
            let fetch = library.run(move |connection| {
                let mut statement = connection.prepare_cached(
                    "SELECT path FROM paths JOIN results USING (sha256) WHERE id = ?",
                )?;
                let paths: Vec<String> = statement
                    .query_map([id], |row| row.get(0))?
                    .flatten()
                    .collect();
                Ok(store::by_id(connection, id)?.map(|stored| (stored, paths)))
            });
            let Ok(Some((stored, paths))) = fetch.await else {
                continue;
            };
            let (context, sha256) = (context.clone(), stored.sha256.clone());
            let unchanged = move |path: PathBuf| {
                Some((
                    context
                        .open(&path)
                        .ok()
                        .filter(|it| it.sha256() == sha256)?,
                    path,
                ))
            };
            let on_disk =
                run_blocking(move || Ok(paths.into_iter().map(PathBuf::from).find_map(unchanged)))
                    .await;
            if let Ok(Some((original, path))) = on_disk
                && is_copy(&original, copy).await
            {
                return Some((stored, path));
            }
        }
        None
    }
}
