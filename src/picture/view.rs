//! A picture, or a crop of it, on its way to a model. Clones share their preparations.

use std::sync::Arc;

use image::RgbImage;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::{
    Fit, MAX_SLICES, Picture, Prepared, Rect,
    copy::Signature,
    decode::upright,
    encode::shrink_to,
    prepare::{Recipe, prepare},
    workers::with_memory,
};
use crate::error::{Code, Result};

/// Of a larger photo, OCR and comparisons get a smaller copy.
const MAX_PHOTO_PIXELS: u64 = 40_000_000;

#[derive(Clone)]
pub struct View {
    picture: Arc<Picture>,
    crop: Option<Rect>,
    fit: Fit,
    max_slices: usize,
    /// One for each fit that has been asked for.
    preparations: Arc<Mutex<Vec<(Fit, Preparation)>>>,
}

type Preparation = Arc<OnceCell<Result<Arc<Prepared>>>>;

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
            preparations: Arc::default(),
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
            preparations: Arc::default(),
            ..self
        })
    }

    /// For one of `pictures` that share a request, and so its limit on uploads.
    pub fn one_of(self, pictures: usize) -> Self {
        Self {
            max_slices: (MAX_SLICES / pictures).max(1),
            preparations: Arc::default(),
            ..self
        }
    }

    /// For a model that takes less.
    pub fn within(&self, fit: Fit) -> Self {
        Self {
            fit: self.fit.and(fit),
            ..self.clone()
        }
    }

    /// Whether it would be prepared just as `other` would.
    pub fn is_like(&self, other: &Self) -> bool {
        self.picture.sha256() == other.picture.sha256()
            && self.picture.page == other.picture.page
            && self.recipe() == other.recipe()
    }

    pub fn picture(&self) -> &Arc<Picture> {
        &self.picture
    }

    pub fn crop(&self) -> Option<Rect> {
        self.crop
    }

    /// A whole page whose own text is all there is to it. A crop is a request to look.
    pub fn is_only_text(&self) -> bool {
        self.crop().is_none() && self.picture().print().is_some_and(|print| print.is_all)
    }

    pub async fn prepared(&self) -> Result<Arc<Prepared>> {
        let picture = self.picture.clone();
        let recipe = self.recipe();
        let preparing = move || {
            let decoded = recipe.decode(&picture)?;
            Ok(Arc::new(prepare(&picture, decoded, &recipe)))
        };
        let preparing = async || with_memory(&[&self.picture], preparing).await;
        self.preparation().get_or_init(preparing).await.clone()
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
        with_memory(&[&self.picture], move || {
            let recipe = view.recipe();
            let decoded = recipe.decode(&view.picture)?;
            let signature = Signature::of(&view.picture, &decoded.pixels);
            if !view.preparation().initialized() {
                let prepared = prepare(&view.picture, decoded, &recipe);
                // Only fails if another task has prepared it meanwhile.
                let _ = view.preparation().set(Ok(Arc::new(prepared)));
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
        let Self { picture, crop, .. } = self.clone();
        with_memory(&[&self.picture], move || {
            let decoded = picture.decode()?;
            Ok(Pixels {
                rgb: upright(picture.cut(decoded.pixels, crop), picture.orientation()),
                had_transparency: decoded.background.is_some(),
            })
        })
        .await
    }

    /// Set for a photo with too many pixels to work on. Each side is halved once or more.
    pub fn reduced_size(&self) -> Option<(u32, u32)> {
        let area = self.area();
        let excess = area.size().div_ceil(MAX_PHOTO_PIXELS) as f64;
        let divisor = (excess.sqrt().ceil() as u32).next_power_of_two();
        let is_reduced = divisor > 1 && self.picture.document.format().is_for_photos();
        is_reduced.then(|| (area.width.div_ceil(divisor), area.height.div_ceil(divisor)))
    }

    /// Upright, with a long side of `edge_px`.
    pub async fn reduced_pixels(&self, edge_px: u32) -> Result<RgbImage> {
        let Self { picture, crop, .. } = self.clone();
        with_memory(&[&self.picture], move || {
            let stored = match crop {
                Some(_) => picture.cut(picture.decode()?.pixels, crop),
                None => picture.decode_for(edge_px - 1)?.pixels,
            };
            Ok(upright(
                shrink_to(stored, Fit::edge(edge_px)),
                picture.orientation(),
            ))
        })
        .await
    }

    fn preparation(&self) -> Preparation {
        let mut all = self.preparations.lock();
        if let Some((_, known)) = all.iter().find(|(fit, _)| *fit == self.fit) {
            return known.clone();
        }
        let new = Preparation::default();
        all.push((self.fit, new.clone()));
        new
    }

    fn recipe(&self) -> Recipe {
        Recipe {
            crop: self.crop,
            fit: self.fit,
            max_slices: self.max_slices,
        }
    }
}
