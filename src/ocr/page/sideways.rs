//! Text that runs up or down an upright page.

use std::cmp::Reverse;

use image::imageops;

use super::{Page, ReadRow};
use crate::{
    error::Result,
    ocr::{
        find::runs_of,
        placed::Placed,
        recognize::{mean_chance, total_chance},
    },
    picture::Rect,
    text::is_cjk,
};

impl Page<'_> {
    /// Labels that run up or down, as on a chart's axis. Removes the rows that they were
    /// mistaken for.
    pub(super) fn read_sideways_labels(&self, rows: &mut Vec<ReadRow>) -> Result<Vec<Placed>> {
        let narrow = rows
            .iter()
            .filter(|it| it.row.area.width <= self.blobs.letter_px * 4);
        let turned = narrow
            .flat_map(|it| &it.row.blobs)
            .map(|blob| transposed(*blob));
        let columns = runs_of(turned.filter(|blob| blob.height >= 4).collect(), 75);
        let mut labels = Vec::new();
        for area in columns.iter().map(|column| transposed(column.area)) {
            let mistaken: Vec<&ReadRow> = rows.iter().filter(|it| is_in_column(it, area)).collect();
            // Line numbers and diff markers also stand in a column.
            let plain = mistaken
                .iter()
                .filter(|it| it.words.iter().any(is_plain_sign))
                .count();
            if area.height * 2 < area.width * 5
                || plain * 3 >= mistaken.len() * 2
                || self.job.should_stop()
            {
                continue;
            }
            if let Some(label) = self.read_turned(area)? {
                rows.retain(|it| !is_in_column(it, area));
                labels.push(label);
            }
        }

        Ok(labels)
    }

    /// `None` unless it reads clearly one way or the other.
    pub(super) fn read_turned(&self, area: Rect) -> Result<Option<Placed>> {
        let margin = area.width / 4;
        let crop = area
            .padded(margin, margin)
            .within(self.pixels.dimensions())
            .cut_from(self.pixels);
        let mut best = Vec::new();
        for turned in [imageops::rotate90(&crop), imageops::rotate270(&crop)] {
            let characters = self.networks.recognizer.read_crop(&turned, self.job)?;
            if total_chance(&characters) > total_chance(&best) && mean_chance(&characters) >= 0.93 {
                best = characters;
            }
        }
        let letters = best.iter().filter(|it| it.char().is_alphabetic()).count();
        if letters < 3
            || (best.len() as u32) * area.width * 2 < area.height
            || best.iter().all(|it| it.char() == best[0].char())
        {
            return Ok(None);
        }
        let words = Placed::words_in(transposed(area), &best);
        let text = words
            .iter()
            .filter_map(|word| word.text.as_deref())
            .collect::<Vec<_>>()
            .join(" ");
        let mut label = Placed::in_box(Some(text), area, mean_chance(&best));
        label.cap = area.width as f32 * 0.75;
        label.baseline = area.centre().1;
        Ok(Some(label))
    }
}

/// Gives each column of Chinese or Japanese a line of its own.
pub(super) fn order_columns_from_the_right(words: &mut [Placed]) {
    let mut columns: Vec<&mut Placed> = words.iter_mut().filter(|it| is_cjk_column(it)).collect();
    columns.sort_by_key(|column| Reverse(column.area.x));
    let mut baseline = columns
        .iter()
        .map(|column| column.area.y)
        .min()
        .unwrap_or(0);
    for column in columns {
        baseline += column.area.width;
        column.baseline = baseline;
    }
}

fn is_cjk_column(word: &Placed) -> bool {
    let is_upright = word.char_count() > 1 && word.area.height > word.area.width * 2;
    is_upright && word.text.iter().any(|text| text.chars().any(is_cjk))
}

fn is_in_column(read: &ReadRow, column: Rect) -> bool {
    let area = read.row.area;
    area.width <= column.width * 2 && column.padded(2, 2).contains(area.centre())
}

fn is_plain_sign(word: &Placed) -> bool {
    let Some(text) = &word.text else {
        return false;
    };
    word.confidence > 0.9
        && text
            .chars()
            .all(|c| c.is_ascii() && !c.is_ascii_alphabetic())
}

fn transposed(area: Rect) -> Rect {
    Rect {
        x: area.y,
        y: area.x,
        width: area.height,
        height: area.width,
    }
}
