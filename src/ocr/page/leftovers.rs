//! What the ink did not explain is left to the detector, and is either read or marked as unread.

use rayon::prelude::*;

use super::{Page, PageReading, is_wider_than_a_letter};
use crate::{
    error::Result,
    ocr::{cells::Cells, find::runs_of, placed::Placed, recognize::mean_chance},
    picture::Rect,
};

/// The detector's boxes are read with no ink to check them against, so they must read clearly.
const LEAST_MEAN_CHANCE: f32 = 0.85;
/// The height to which letters are shrunk for the detector.
const DETECTED_LETTER_PX: f64 = 9.0;
const WORDS_TO_KNOW_THE_SIZE: usize = 10;
const REGION_CELL_PX: u32 = 64;
const WORD_CELL_PX: u32 = 4;

impl Page<'_> {
    /// Runs of letters that are in no word, however they came to be left out.
    pub(super) fn unexplained_rows(&self, words: &[Placed]) -> Vec<Rect> {
        let mut explained = Cells::new(self.pixels.dimensions(), WORD_CELL_PX);
        for word in words {
            explained.fill(word.area);
        }
        let letters = self
            .blobs
            .areas
            .iter()
            .copied()
            .filter(|it| it.height * 3 >= self.blobs.letter_px * 2);
        // A blob can reach across two lines, of which one was read.
        let slices = letters.flat_map(|blob| {
            let count = (blob.height / self.blobs.letter_px).max(1);
            let height = blob.height / count;
            (0..count).map(move |index| Rect {
                y: blob.y + index * height,
                height,
                ..blob
            })
        });
        let left_out = slices.filter(|it| !explained.is_filled(it.centre()));
        let runs = runs_of(left_out.collect(), 60);
        runs.into_iter()
            .filter(|run| run.letter_count() >= 3 && run.area.width >= run.area.height * 2)
            .map(|run| run.area)
            .collect()
    }

    /// Lines on photographs and textures, and those that their ink did not explain.
    pub(super) fn read_detected(&self, suspects: &[Rect], known: &[Placed]) -> Result<PageReading> {
        let scale = if known.len() < WORDS_TO_KNOW_THE_SIZE {
            1.0
        } else {
            (DETECTED_LETTER_PX / f64::from(self.blobs.letter_px)).min(1.0)
        };
        let mut words = Vec::new();
        for region in regions_around(suspects, self.pixels.dimensions()) {
            if self.job.should_stop() {
                return Ok(PageReading {
                    words,
                    stopped_at_y: Some(region.y),
                });
            }
            let detector = &self.networks.detector;
            let boxes = detector.find_text(self.pixels, region, scale, self.job)?;
            let mut parts: Vec<Rect> = boxes
                .into_iter()
                .flat_map(|it| parts_left(it, known))
                .collect();
            parts.retain(|part| suspects.iter().any(|it| it.overlaps(*part)));
            let read = parts.par_iter().map(|area| self.read_box(*area));
            words.extend(read.collect::<Result<Vec<_>>>()?.concat());
        }
        Ok(PageReading {
            words,
            stopped_at_y: None,
        })
    }

    fn read_box(&self, area: Rect) -> Result<Vec<Placed>> {
        if area.height > area.width * 2 {
            return Ok(self.read_turned(area)?.into_iter().collect());
        }
        let characters = self
            .networks
            .recognizer
            .read_crop(&area.cut_from(self.pixels), self.job)?;
        // A script that the model lacks gives a few confident look-alikes, with nothing between.
        let is_full = characters.len() as u32 * area.height * 5 >= area.width * 4;
        if characters.len() >= 2 && is_full && mean_chance(&characters) >= LEAST_MEAN_CHANCE {
            Ok(Placed::words_in(area, &characters))
        } else if is_wider_than_a_letter(area) {
            Ok(vec![Placed::in_box(None, area, 0.0)])
        } else {
            Ok(Vec::new())
        }
    }
}

/// The stretches of a line's box that no known word takes up.
fn parts_left(area: Rect, known: &[Placed]) -> Vec<Rect> {
    let is_in_line =
        |word: &Rect| (area.y..area.bottom()).contains(&word.centre().1) && word.overlaps(area);
    let mut taken: Vec<Rect> = known
        .iter()
        .map(|word| word.area)
        .filter(is_in_line)
        .collect();
    if taken.is_empty() {
        return vec![area];
    }
    taken.sort_by_key(|word| word.x);
    let mut parts = Vec::new();
    let mut left = area.x;
    for word in taken {
        parts.push(Rect::between(left, area.y, word.x, area.bottom()));
        left = left.max(word.right());
    }
    parts.push(Rect::between(left, area.y, area.right(), area.bottom()));
    parts.retain(|part| is_wider_than_a_letter(*part));
    parts
}

/// Areas that hold the suspects with a margin, so that near ones share a run of the detector.
fn regions_around(suspects: &[Rect], size: (u32, u32)) -> Vec<Rect> {
    let mut cells = Cells::new(size, REGION_CELL_PX);
    for suspect in suspects {
        cells.fill(suspect.padded(16, 12));
    }
    let mut regions: Vec<Rect> = Vec::new();
    for mut region in cells.into_groups() {
        // Or a line in both would be read twice.
        while let Some(other) = regions.iter().position(|it| it.overlaps(region)) {
            region = region.union(regions.remove(other));
        }
        regions.push(region);
    }
    regions
}
