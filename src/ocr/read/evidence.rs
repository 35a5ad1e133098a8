//! Chooses among the recogniser's candidates for one glyph, by what the ink shows of it.

use unicode_normalization::UnicodeNormalization;

use crate::{
    ocr::{line::Strip, recognize::Character},
    picture::Rect,
    text::is_cjk,
};

/// Letters whose capital is the same shape, only taller.
pub(super) const SAME_IN_BOTH_CASES: &str = "cosuvwxzCOSUVWXZ";
/// What is left of a candidate's chance if the ink speaks against it.
const MISFIT: f32 = 0.002;

pub(super) struct Choice {
    pub char: char,
    pub chance: f32,
}

pub(super) struct Evidence<'a> {
    pub strip: &'a Strip,
    pub area: Rect,
    pub is_among_cjk: bool,
}

impl Evidence<'_> {
    pub fn choose(&self, read: &Character) -> Choice {
        let mut weights: Vec<(char, f32)> = Vec::new();
        let mut total = 0.0;
        for &(candidate, chance) in &read.candidates {
            let candidate = self.in_right_width(candidate);
            let weight = if self.fits(candidate) {
                chance
            } else {
                chance * MISFIT
            };
            total += chance;
            match weights
                .iter_mut()
                .find(|(it, _)| are_one_shape(*it, candidate))
            {
                Some((_, sum)) => *sum += weight,
                None => weights.push((candidate, weight)),
            }
        }
        let kept: f32 = weights.iter().map(|(_, weight)| weight).sum();
        let best = weights.into_iter().max_by(|a, b| a.1.total_cmp(&b.1));
        let (char, weight) = best.expect("a character has a candidate");
        Choice {
            char,
            chance: weight / kept * total,
        }
    }

    /// Of its top above the baseline, in heights of a capital.
    fn rise(&self) -> f32 {
        (self.strip.baseline as f32 - self.area.y as f32) / self.strip.cap
    }

    /// Of its bottom below the baseline.
    fn drop(&self) -> f32 {
        (self.area.bottom() as f32 - self.strip.baseline as f32 - 0.5) / self.strip.cap
    }

    fn is_on_grid(&self) -> bool {
        self.strip.grid.is_some()
    }

    /// Among Latin letters, `（` is `(`. And a Chinese character is wider than a capital is tall.
    fn in_right_width(&self, c: char) -> char {
        let is_narrow = !self.is_among_cjk && (self.area.width as f32) < self.strip.cap * 0.95;
        match c {
            '十' if is_narrow => '+',
            '一' if is_narrow => '-',
            '二' if is_narrow => '=',
            '‘' | '’' if self.is_on_grid() => '\'',
            '“' | '”' if self.is_on_grid() => '"',
            '\u{ff01}'..='\u{ff5e}' if !self.is_among_cjk => c.nfkc().next().unwrap_or(c),
            _ => c,
        }
    }

    fn fits(&self, c: char) -> bool {
        let is_tall = self.rise() > 0.82;
        let descends = self.drop() > 0.09;
        // Outside terminals, digits may be of the old style, which rise and fall like letters.
        let is_cell = self.is_on_grid() && !self.is_among_cjk;
        match c {
            'I' | 'l' | '|' if is_cell && self.strip.parts_of(self.area) == 2 => false,
            '0'..='9' if is_cell => is_tall && !descends,
            'I' | 'l' | 'i' if is_cell && self.drop() > 0.18 => false,
            ',' | ';' => self.drop() > 0.0 || self.strip.cap < 10.0,
            _ if is_cell && !c.is_ascii() => c.is_alphabetic() && !is_cjk(c),
            _ => true,
        }
    }
}

fn are_one_shape(first: char, second: char) -> bool {
    first == second || (SAME_IN_BOTH_CASES.contains(first) && first.eq_ignore_ascii_case(&second))
}
