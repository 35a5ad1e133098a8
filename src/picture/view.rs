//! A picture, or a crop of it, on its way to a model. Clones share one preparation.

use std::sync::Arc;

use image::RgbImage;
use tokio::sync::OnceCell;

use super::{
    Fit, MAX_SLICES, Picture, Prepared, Rect,
    copy::Signature,
    decode::upright,
    prepare::{Recipe, prepare},
    workers::with_memory,
};
use crate::error::{Code, Result};

#[derive(Clone)]
pub struct View {
    picture: Arc<Picture>,
    crop: Option<Rect>,
    fit: Fit,
    max_slices: usize,
    prepared: Arc<OnceCell<Result<Arc<Prepared>>>>,
}

/// Upright, at full resolution.
pub struct Pixels {
    pub rgb: RgbImage,
    pub had_transparency: bool,
}

impl View {
    pub fn new(picture: Arc<Picture>, max_edge: u32) -> Self {
        Self {
            picture,
            crop: None,
            fit: Fit::edge(max_edge),
            max_slices: MAX_SLICES,
            prepared: Arc::default(),
        }
    }

    /// `crop` is in the upright picture's pixels. What overhangs an edge is dropped.
    pub fn cropped(self, crop: Option<Rect>) -> Result<Self> {
        let Some(asked) = crop else { return Ok(self) };
        let (width, height) = self.picture.size;
        let crop = asked.within((width, height));
        if crop.is_empty() {
            return Err(Code::BadArgument.because(format!(
                "The crop {asked} lies outside the {width}x{height} image"
            )));
        }
        Ok(Self {
            crop: Some(crop),
            prepared: Arc::default(),
            ..self
        })
    }

    /// For one of `pictures` that share a request, and so its limit on uploads.
    pub fn one_of(self, pictures: usize) -> Self {
        Self {
            max_slices: (MAX_SLICES / pictures).max(1),
            prepared: Arc::default(),
            ..self
        }
    }

    /// For a model that takes less. The preparation is still shared if that makes no difference.
    pub fn within(&self, fit: Fit) -> Self {
        let fit = self.fit.and(fit);
        if fit == self.fit {
            return self.clone();
        }
        Self {
            fit,
            prepared: Arc::default(),
            ..self.clone()
        }
    }

    pub fn picture(&self) -> &Arc<Picture> {
        &self.picture
    }

    pub fn crop(&self) -> Option<Rect> {
        self.crop
    }

    pub async fn prepared(&self) -> Result<Arc<Prepared>> {
        let picture = self.picture.clone();
        let recipe = self.recipe();
        let preparing = with_memory(picture.memory_needed(), move || {
            let decoded = recipe.decode(&picture)?;
            Ok(Arc::new(prepare(&picture, decoded, &recipe)))
        });
        self.prepared.get_or_init(|| preparing).await.clone()
    }

    /// The whole picture as one upload within `max_edge`. Reuses the preparation if it is that.
    pub async fn shrunk_to(&self, max_edge: u32) -> Result<Arc<Prepared>> {
        if self.fit == Fit::edge(max_edge) && !self.recipe().may_slice(&self.picture) {
            return self.prepared().await;
        }
        Self {
            max_slices: 1,
            ..Self::new(self.picture.clone(), max_edge)
        }
        .prepared()
        .await
    }

    /// Prepares the uploads too, to decode only once.
    pub async fn signature(&self) -> Result<Signature> {
        let view = self.clone();
        with_memory(self.picture.memory_needed(), move || {
            let recipe = view.recipe();
            let decoded = recipe.decode(&view.picture)?;
            let signature = Signature::of(&view.picture, &decoded.pixels);
            if !view.prepared.initialized() {
                let prepared = prepare(&view.picture, decoded, &recipe);
                // Only fails if another task has prepared it meanwhile.
                let _ = view.prepared.set(Ok(Arc::new(prepared)));
            }
            Ok(signature)
        })
        .await
    }

    /// What it shows, in the upright picture's pixels.
    pub fn area(&self) -> Rect {
        self.crop.unwrap_or(Rect::whole(self.picture.size))
    }

    pub async fn pixels(&self) -> Result<Pixels> {
        let view = self.clone();
        with_memory(self.picture.memory_needed(), move || {
            let decoded = view.picture.decode()?;
            let whole = upright(decoded.pixels, view.picture.orientation);
            Ok(Pixels {
                rgb: match view.crop {
                    Some(crop) => crop.cut_from(&whole),
                    None => whole,
                },
                had_transparency: decoded.had_transparency,
            })
        })
        .await
    }

    fn recipe(&self) -> Recipe {
        Recipe {
            crop: self.crop,
            fit: self.fit,
            max_slices: self.max_slices,
        }
    }
}
