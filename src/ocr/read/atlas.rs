//! The distinct glyphs of one picture, and what each has been read as.
//!
//! A screen draws a letter with the same pixels wherever it stands. So a word whose glyphs are all
//! known need not be read, and a glyph that was misread once is outvoted by its twins.

use std::collections::HashMap;

use crate::{ocr::line::Strip, picture::Rect};

/// No pixel of two twins differs by more. A changed stroke or tail differs by twice this.
const MAX_PIXEL_GAP: u8 = 56;
const MAX_MEAN_GAP: u32 = 14;
/// Keeps the work for each glyph constant on a picture where no two are alike.
const MAX_COMPARED: usize = 96;
/// The recogniser often confuses these, so one reading of them settles nothing.
const LOOK_ALIKES: &str = "Il1|!0OoDQ5S8B2Z.,:;'\"`~()[]{}/";

#[derive(Default)]
pub(super) struct Atlas {
    forms: Vec<Form>,
    by_outline: HashMap<Outline, Vec<usize>>,
}

#[derive(Eq, Hash, PartialEq)]
struct Outline {
    width: u32,
    height: u32,
    /// From the baseline, which tells `'` from `,`.
    drop: i64,
}

struct Form {
    pixels: Vec<u8>,
    votes: Vec<Votes>,
    /// A plain stem, which is `I` and `l` alike in many proportional fonts.
    is_ambiguous: bool,
}

struct Votes {
    text: String,
    count: u32,
    weight: f32,
}

impl Atlas {
    /// The number by which this glyph and its twins are known.
    pub fn identify(&mut self, strip: &Strip, area: Rect) -> usize {
        let pixels = strip.cut_ink(area).into_raw();
        let drop = i64::from(area.bottom()) - i64::from(strip.baseline);
        let outline = Outline {
            width: area.width,
            height: area.height,
            drop,
        };
        let alike = self.by_outline.entry(outline).or_default();
        let mut compared = alike.iter().take(MAX_COMPARED);
        if let Some(&twin) = compared.find(|&&it| are_twins(&self.forms[it].pixels, &pixels)) {
            return twin;
        }
        let is_ambiguous = strip.grid.is_none() && strip.is_plain_stem(area);
        alike.push(self.forms.len());
        self.forms.push(Form {
            pixels,
            votes: Vec::new(),
            is_ambiguous,
        });
        self.forms.len() - 1
    }

    pub fn vote(&mut self, form: usize, text: &str, chance: f32) {
        let votes = &mut self.forms[form].votes;
        match votes.iter_mut().find(|votes| votes.text == text) {
            Some(votes) => {
                votes.count += 1;
                votes.weight += chance;
            }
            None => votes.push(Votes {
                text: text.into(),
                count: 1,
                weight: chance,
            }),
        }
    }

    /// What a form has been read as so surely that reading it again would add nothing.
    pub fn settled(&self, form: usize) -> Option<&str> {
        let (votes, share) = self.leader(form)?;
        let is_look_alike = votes.text.chars().any(|c| LOOK_ALIKES.contains(c));
        let needed = if is_look_alike { 1.9 } else { 0.98 };
        (votes.weight >= needed && share >= 0.85 && votes.weight >= votes.count as f32 * 0.9)
            .then_some(&votes.text)
    }

    /// What most of its twins were read as, with the mean chance of those readings.
    pub fn majority(&self, form: usize) -> Option<(&str, f32)> {
        let (votes, share) = self.leader(form)?;
        (share > 0.6).then(|| (votes.text.as_str(), votes.weight / votes.count as f32))
    }

    /// The reading with the most weight, and its share of all the weight.
    fn leader(&self, form: usize) -> Option<(&Votes, f32)> {
        let Form {
            votes,
            is_ambiguous,
            ..
        } = &self.forms[form];
        let leader = votes.iter().max_by(|a, b| a.weight.total_cmp(&b.weight))?;
        let total: f32 = votes.iter().map(|votes| votes.weight).sum();
        (!is_ambiguous).then_some((leader, leader.weight / total))
    }
}

fn are_twins(first: &[u8], second: &[u8]) -> bool {
    let mut total = 0;
    for (a, b) in first.iter().zip(second) {
        let gap = a.abs_diff(*b);
        if gap > MAX_PIXEL_GAP {
            return false;
        }
        total += u32::from(gap);
    }
    total <= MAX_MEAN_GAP * first.len() as u32
}

#[cfg(test)]
mod tests {
    use super::*;

    fn atlas_with(votes: &[(&str, f32)]) -> Atlas {
        let form = Form {
            pixels: Vec::new(),
            votes: Vec::new(),
            is_ambiguous: false,
        };
        let mut atlas = Atlas {
            forms: vec![form],
            ..Atlas::default()
        };
        votes
            .iter()
            .for_each(|(text, chance)| atlas.vote(0, text, *chance));
        atlas
    }

    #[test]
    fn a_look_alike_needs_two_sure_readings_and_a_disputed_glyph_is_read_again() {
        assert_eq!(atlas_with(&[("a", 0.99)]).settled(0), Some("a"));
        assert_eq!(atlas_with(&[("l", 0.99)]).settled(0), None);
        assert_eq!(
            atlas_with(&[("l", 0.99), ("l", 0.99)]).settled(0),
            Some("l")
        );
        let disputed = atlas_with(&[("l", 0.99), ("1", 0.9), ("l", 0.99)]);
        assert_eq!(disputed.settled(0), None);
        assert_eq!(disputed.majority(0).unwrap().0, "l");
    }
}
