//! Reads one upright page: plain rows from their ink, then whatever is left by the detector.

mod leftovers;
mod sideways;

use std::cmp::Reverse;

use image::RgbImage;

use super::{
    find::{Blobs, Detector, Row, group_into_rows},
    line::{Strip, strips_of},
    network::Job,
    placed::Placed,
    read::read_strips,
    recognize::Recognizer,
};
use crate::{error::Result, picture::Rect};

pub(super) struct Networks {
    pub detector: Detector,
    pub recognizer: Recognizer,
}

pub(super) struct Page<'a> {
    pub pixels: &'a RgbImage,
    pub blobs: &'a Blobs,
    pub networks: &'a Networks,
    pub job: &'a Job,
}

pub(super) struct PageReading {
    pub words: Vec<Placed>,
    /// How far down the reading had got, if time ran out.
    pub stopped_at_y: Option<u32>,
}

/// A row, and what was made of it.
struct ReadRow {
    row: Row,
    words: Vec<Placed>,
}

impl ReadRow {
    fn is_legible(&self) -> bool {
        self.words
            .iter()
            .any(|word| word.char_count() > 0 && word.confidence > 0.6)
    }

    fn is_long(&self) -> bool {
        is_wider_than_a_letter(self.row.area) && self.row.area.height >= 5
    }
}

/// Wider than any one letter or icon.
fn is_wider_than_a_letter(area: Rect) -> bool {
    area.width * 2 >= area.height * 3
}

impl Page<'_> {
    pub fn read(&self) -> Result<PageReading> {
        let rows = group_into_rows(&self.blobs.areas, self.blobs.letter_px);
        let mut read = self.read_rows(rows.clone())?;
        let stopped_at_y = rows.get(read.len()).map(|row| row.area.y);
        let is_complete = stopped_at_y.is_none();
        let mut words = Vec::new();
        let mut suspects = Vec::new();
        if is_complete {
            words = self.read_sideways_labels(&mut read)?;
            suspects.clone_from(&self.blobs.busy);
        }
        for row in read {
            if row.is_legible() {
                words.extend(row.words);
            } else if row.is_long() {
                suspects.push(row.row.area);
            }
        }
        if is_complete {
            suspects.extend(self.unexplained_rows(&words));
        }
        // "No text" is said only if the detector sees none either.
        if words.is_empty() && is_complete {
            suspects.push(Rect::whole(self.pixels.dimensions()));
        }
        let detected = self.read_detected(&suspects, &words)?;
        words.extend(detected.words);
        sideways::order_columns_from_the_right(&mut words);
        Ok(PageReading {
            words,
            stopped_at_y: stopped_at_y.or(detected.stopped_at_y),
        })
    }

    /// A few of its longest rows, which are enough to tell which way up it is.
    pub fn sample(&self) -> Result<Vec<Placed>> {
        const ROWS: usize = 2;
        const LETTERS: u32 = 16;
        let mut rows = group_into_rows(&self.blobs.areas, self.blobs.letter_px);
        rows.sort_by_key(|row| Reverse(row.letter_count()));
        rows.truncate(ROWS);
        for row in &mut rows {
            row.area.width = row.area.width.min(row.area.height * LETTERS * 2 / 3);
        }
        Ok(self
            .read_rows(rows)?
            .into_iter()
            .flat_map(|row| row.words)
            .collect())
    }

    /// If time runs out, only the first of them.
    fn read_rows(&self, rows: Vec<Row>) -> Result<Vec<ReadRow>> {
        let strips = strips_of(self.pixels, &rows, self.blobs.letter_px);
        let plain: Vec<&Strip> = strips.iter().flatten().collect();
        let mut readings = read_strips(&plain, &self.networks.recognizer, self.job)?.into_iter();
        let read = rows.into_iter().zip(&strips).map_while(|(row, strip)| {
            let words = if strip.is_some() {
                readings.next()?
            } else {
                Vec::new()
            };
            Some(ReadRow { row, words })
        });
        Ok(read.collect())
    }
}
