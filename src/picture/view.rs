//! A picture, or a crop of it, on its way to a model. Clones share one preparation.

use std::sync::Arc;

use image::RgbImage;
use tokio::sync::OnceCell;

use super::{
    MAX_UPLOADS_PER_REQUEST, Picture, Prepared, Rect,
    likeness::Signature,
    prepare::{Recipe, prepare},
    workers::with_memory,
};
use crate::error::{Code, Result};

#[derive(Clone)]
pub struct View {
    picture: Arc<Picture>,
    crop: Option<Rect>,
    max_edge: u32,
    max_slices: usize,
    prepared: Arc<OnceCell<Result<Arc<Prepared>>>>,
}

impl View {
    pub fn new(picture: Arc<Picture>, max_edge: u32) -> Self {
        Self {
            picture,
            crop: None,
            max_edge,
            max_slices: MAX_UPLOADS_PER_REQUEST,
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
            max_slices: (MAX_UPLOADS_PER_REQUEST / pictures).max(1),
            prepared: Arc::default(),
            ..self
        }
    }

    pub fn picture(&self) -> &Arc<Picture> {
        &self.picture
    }

    pub fn crop(&self) -> Option<Rect> {
        self.crop
    }

    /// All that decides which pixels a model gets.
    pub fn identity(&self) -> String {
        let crop = self.crop.map(|crop| crop.to_string()).unwrap_or_default();
        format!("{} {crop} {}", self.picture.sha256, self.max_edge)
    }

    pub async fn prepared(&self) -> Result<Arc<Prepared>> {
        let (picture, recipe) = (self.picture.clone(), self.recipe());
        let work = move || {
            Ok(Arc::new(prepare(
                &picture,
                recipe.decode(&picture)?,
                &recipe,
            )))
        };
        self.prepared
            .get_or_init(|| with_memory(self.memory_needed(), work))
            .await
            .clone()
    }

    /// The whole picture as one upload within `max_edge`, reusing the preparation where that is the same thing.
    pub async fn shrunk_to(&self, max_edge: u32) -> Result<Arc<Prepared>> {
        if self.max_edge == max_edge
            && !super::slices::is_worth_slicing(self.picture.size, max_edge)
        {
            return self.prepared().await;
        }
        Self {
            max_slices: 1,
            ..Self::new(self.picture.clone(), max_edge)
        }
        .prepared()
        .await
    }

    /// The picture's perceptual signature. Prepares the uploads too, to decode only once.
    pub async fn signature(&self) -> Result<Signature> {
        let (picture, recipe, prepared) =
            (self.picture.clone(), self.recipe(), self.prepared.clone());
        with_memory(self.memory_needed(), move || {
            let decoded = recipe.decode(&picture)?;
            let signature = Signature::of(&picture, &decoded.pixels);
            // Only fails if another task has prepared it meanwhile.
            let _ = prepared.set(Ok(Arc::new(prepare(&picture, decoded, &recipe))));
            Ok(signature)
        })
        .await
    }

    /// Runs `work` on the full-resolution pixels, with a note if they are one frame of several.
    pub async fn with_pixels<T: Send + 'static>(
        &self,
        work: impl FnOnce(RgbImage, Option<&'static str>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let view = self.clone();
        with_memory(self.memory_needed(), move || {
            work(view.decode()?, view.picture.frames_note())
        })
        .await
    }

    pub(super) fn decode(&self) -> Result<RgbImage> {
        let pixels = self.picture.pixels()?;
        Ok(match self.crop {
            Some(crop) => crop.cut_from(&pixels),
            None => pixels,
        })
    }

    /// The decoder's output, and as much again for a converted or turned copy.
    pub(super) fn memory_needed(&self) -> u64 {
        let (width, height) = self.picture.size;
        self.picture.decoded_bytes + u64::from(width) * u64::from(height) * 4
    }

    fn recipe(&self) -> Recipe {
        Recipe {
            crop: self.crop,
            max_edge: self.max_edge,
            max_slices: self.max_slices,
        }
    }
}
