//! What this machine can tell of pictures by itself: their text, their layout, and what changed.

use std::sync::Arc;

use image::RgbImage;

use super::{context::Context, print, surveys::Survey};
use crate::{
    error::{Result, run_blocking},
    measure::{
        Canvas, Layout,
        compare::{Changes, Difference},
        glance,
    },
    ocr::{self, Transcript},
    picture::{Rect, View},
    vision,
};

/// A message with more pictures is an album, and not a before and after.
pub const MAX_VERSIONS: usize = 4;

pub fn recent_survey(context: &Context, view: &View) -> Option<Arc<Survey>> {
    context.engine.surveys.get(view)
}

/// Does now what reading the picture will need, as far as that stays on this machine.
pub async fn work_ahead(context: Arc<Context>, view: View) {
    let model = &context.config.models[0];
    // A failure will come again when the picture is read, and is told then.
    if !context.config.reads_by_ocr() {
        let _ = view
            .within(vision::fit_of(&model.id, model.image_detail))
            .prepared()
            .await;
    } else if ocr::has_weights(&context.config.ocr) {
        let _turn = context.ocr_turn.lock().await;
        let _ = survey(&context, &view, None).await;
    }
}

/// `known` saves running OCR.
pub async fn survey(
    context: &Context,
    view: &View,
    known: Option<Transcript>,
) -> Result<Arc<Survey>> {
    if let Some(survey) = recent_survey(context, view) {
        return Ok(survey);
    }
    if let Some(size) = view.reduced_size() {
        return survey_from_afar(context, view, size, known).await;
    }
    let canvas = Canvas::of(view).await?;
    let mut transcript = match known {
        Some(transcript) => transcript,
        None => all_text(context, view, &canvas).await?,
    };
    let is_page = view.picture().print().is_some();
    let surveying = run_blocking(move || {
        let layout = Layout::of(&canvas, &transcript);
        if !is_page {
            glance::annotate(&mut transcript, &layout);
        }
        Ok(Arc::new(Survey { transcript, layout }))
    });
    let survey = surveying.await?;
    if survey.transcript.stopped_at_y.is_none() {
        context.engine.surveys.put(view, survey.clone());
    }
    Ok(survey)
}

/// Only the text, of a photo that is too large to measure.
async fn survey_from_afar(
    context: &Context,
    view: &View,
    size: (u32, u32),
    known: Option<Transcript>,
) -> Result<Arc<Survey>> {
    let area = view.area();
    let transcript = match known {
        Some(transcript) => transcript,
        None => {
            let pixels = view.reduced_pixels(size.0.max(size.1)).await?;
            let reduced = pixels.dimensions();
            let mut read = transcribe(context, pixels.into(), Rect::whole(reduced)).await?;
            let in_original = |found: Rect| {
                found
                    .rescaled(reduced, (area.width, area.height))
                    .in_whole_of(Some(area))
            };
            read.map_areas(in_original);
            read.stopped_at_y = read.stopped_at_y.map(|y| in_original(Rect::pixel(0, y)).y);
            read
        }
    };
    Ok(Arc::new(Survey {
        transcript,
        layout: Layout::empty(area),
    }))
}

async fn all_text(context: &Context, view: &View, canvas: &Canvas) -> Result<Transcript> {
    let read = if view.is_only_text() {
        Transcript::default()
    } else {
        transcribe(context, canvas.pixels.clone(), canvas.area).await?
    };
    Ok(print::merged_with(read, view))
}

async fn transcribe(context: &Context, pixels: Arc<RgbImage>, area: Rect) -> Result<Transcript> {
    let weights = ocr::Source {
        settings: &context.config.ocr,
        network: &context.network,
        progress: &context.progress,
        deadline: context.config.timeout,
    };
    context
        .engine
        .ocr
        .read(pixels, area, weights, context.config.timeout)
        .await
}

/// `None` if their widths differ, since then hardly a pixel is where it was, or if they are huge.
pub(super) async fn difference(before: &View, after: &View) -> Result<Option<Difference>> {
    let is_huge = [before, after].iter().any(|it| it.reduced_size().is_some());
    if is_huge || before.picture().size().0 != after.picture().size().0 {
        return Ok(None);
    }
    let (old, new) = tokio::try_join!(Canvas::of(before), Canvas::of(after))?;
    let difference = run_blocking(move || Ok(Difference::between(old, new))).await?;
    // They may differ in just what could not be drawn.
    let has_gaps = [before, after]
        .iter()
        .any(|it| !it.picture().gaps().is_empty());
    let is_unproved = has_gaps && difference.worth_reading().is_none();
    Ok((!is_unproved).then_some(difference))
}

/// With the text before and after, unless OCR's weights would have to be downloaded for that.
pub(super) async fn changes(
    context: &Context,
    difference: Difference,
    views: [&View; 2],
    may_download: bool,
) -> Result<Changes> {
    let Some(areas) = difference.worth_reading() else {
        return Ok(Changes {
            text: difference.sameness().into(),
            is_complete: true,
        });
    };
    let can_read =
        may_download || (difference.is_same_screen && ocr::has_weights(&context.config.ocr));
    let old = text_of(context, views[0], &difference.before, areas[0], can_read).await?;
    let new = text_of(context, views[1], &difference.after, areas[1], can_read).await?;
    run_blocking(move || {
        let (before, after) = rayon::join(
            || old.into_survey(&difference.before),
            || new.into_survey(&difference.after),
        );
        let mut changes = difference.describe(&before.layout, &after.layout);
        if [before, after]
            .iter()
            .any(|it| it.transcript.stopped_at_y.is_some())
        {
            changes.text += "\nOCR ran out of time, so not all text is quoted.";
            changes.is_complete = false;
        }
        Ok(changes)
    })
    .await
}

/// What is known of one of two pictures that are compared.
enum Known {
    Surveyed(Arc<Survey>),
    Read(Transcript),
}

impl Known {
    /// Blocks.
    fn into_survey(self, canvas: &Canvas) -> Arc<Survey> {
        match self {
            Self::Surveyed(survey) => survey,
            Self::Read(transcript) => Arc::new(Survey {
                layout: Layout::of(canvas, &transcript),
                transcript,
            }),
        }
    }
}

async fn text_of(
    context: &Context,
    view: &View,
    canvas: &Canvas,
    area: Rect,
    can_read: bool,
) -> Result<Known> {
    Ok(match recent_survey(context, view) {
        Some(survey) => Known::Surveyed(survey),
        None if can_read && !area.is_empty() => {
            Known::Read(transcribe(context, canvas.cut(area).into(), area).await?)
        }
        None => Known::Read(Transcript::default()),
    })
}

/// For each picture of a message, what changed since the one before it, if it is the same screen.
pub async fn changes_in_message(context: &Context, views: &[Option<View>]) -> Vec<Option<String>> {
    let mut all = vec![None; views.len()];
    if views.len() <= MAX_VERSIONS {
        for (place, pair) in views.windows(2).enumerate() {
            if let [Some(before), Some(after)] = pair
                && before.picture().page().or(after.picture().page()).is_none()
            {
                all[place + 1] = changes_if_same_screen(context, before, after).await;
            }
        }
    }
    all
}

async fn changes_if_same_screen(context: &Context, before: &View, after: &View) -> Option<String> {
    let difference = difference(before, after).await.ok()??;
    if !difference.is_same_screen {
        return None;
    }
    let changes = changes(context, difference, [before, after], false)
        .await
        .ok()?;
    Some(format!(
        "This is a version of the image before it. {}",
        changes.text
    ))
}
