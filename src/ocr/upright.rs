//! Reads a picture whichever way up it is.

use std::borrow::Cow;

use image::RgbImage;

use super::{
    find::Blobs,
    layout,
    network::Job,
    orientation::{Turn, is_set_in_columns, legibility},
    page::{Networks, Page},
    transcript::Transcript,
};
use crate::error::Result;

/// A sample with this many more letters read than missed is the right way up.
const CLEARLY_LEGIBLE: f32 = 8.0;
/// Columns are read from the right, so that side goes to the top.
const QUARTERS_FOR_COLUMNS: u8 = 3;

/// A picture after some turns.
struct Attempt<'a> {
    pixels: Cow<'a, RgbImage>,
    turns: Vec<Turn>,
    blobs: Blobs,
}

pub(super) fn read(pixels: &RgbImage, networks: &Networks, job: &Job) -> Result<Transcript> {
    let best = best_attempt(pixels, networks, job)?;
    let reading = best.page(networks, job).read()?;
    let lines = layout::arrange(reading.words, &best.pixels);
    let mut transcript = Transcript {
        layout: None,
        lines,
        stopped_at_y: reading.stopped_at_y,
    };
    for turn in best.turns.iter().rev() {
        transcript.map_areas(|area| turn.undo(area));
    }
    Ok(transcript)
}

fn best_attempt<'a>(pixels: &'a RgbImage, networks: &Networks, job: &Job) -> Result<Attempt<'a>> {
    let mut best = Attempt::levelled(pixels, 0);
    let sample = best.page(networks, job).sample()?;
    if is_set_in_columns(&sample) {
        let turned = Attempt::levelled(pixels, QUARTERS_FOR_COLUMNS);
        if legibility(&turned.page(networks, job).sample()?) >= CLEARLY_LEGIBLE / 2.0 {
            return Ok(turned);
        }
    }
    let upright_score = legibility(&sample);
    if upright_score >= CLEARLY_LEGIBLE || best.blobs.areas.is_empty() {
        return Ok(best);
    }
    // Nearly every picture is upright, so another way must be clearly better.
    let mut needed = (upright_score.max(0.0) * 2.0 + 3.0).max(CLEARLY_LEGIBLE / 2.0);
    for quarters in [1, 3, 2] {
        let turned = Attempt::levelled(pixels, quarters);
        let score = legibility(&turned.page(networks, job).sample()?);
        if score > needed {
            needed = score;
            best = turned;
        }
    }
    Ok(best)
}

impl<'a> Attempt<'a> {
    fn levelled(original: &'a RgbImage, quarters: u8) -> Self {
        let mut pixels = Cow::Borrowed(original);
        let mut turns = Vec::new();
        if quarters > 0 {
            turns.push(Turn::quarters(quarters, original));
            pixels = Cow::Owned(turns[0].apply(original));
        }
        let mut blobs = Blobs::of(&pixels);
        if let Some(turn) = Turn::to_level(&blobs, &pixels) {
            pixels = Cow::Owned(turn.apply(&pixels));
            blobs = Blobs::of(&pixels);
            turns.push(turn);
        }
        Self {
            pixels,
            turns,
            blobs,
        }
    }

    fn page<'b>(&'b self, networks: &'b Networks, job: &'b Job) -> Page<'b> {
        Page {
            pixels: &self.pixels,
            blobs: &self.blobs,
            networks,
            job,
        }
    }
}
