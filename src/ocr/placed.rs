//! A word and where it stands, before it has a place in the reading order.

use super::recognize::Character;
use crate::picture::Rect;

#[derive(Clone, Debug)]
pub(super) struct Placed {
    /// `None` if it could not be read.
    pub text: Option<String>,
    pub area: Rect,
    pub confidence: f32,
    pub baseline: u32,
    /// The height of its line's capitals.
    pub cap: f32,
    /// The width of a character, if they all have the same.
    pub pitch: Option<f32>,
}

impl Placed {
    /// For a box that the detector found, which leaves a margin around the letters.
    pub fn in_box(text: Option<String>, area: Rect, confidence: f32) -> Self {
        Self {
            text,
            area,
            confidence,
            baseline: area.y + area.height * 3 / 4,
            cap: area.height as f32 * 0.55,
            pitch: None,
        }
    }

    /// The words of a line that was read as it is in the picture, with no look at its ink.
    pub fn words_in(area: Rect, characters: &[Character]) -> Vec<Self> {
        let half_letter = area.height as f32 * 0.25;
        let mut words = Vec::new();
        for word in characters.chunk_by(|_, next| next.chance_of_space < 0.4) {
            let left = area.x + (word[0].x - half_letter) as u32;
            let right = area.x + (word[word.len() - 1].x + half_letter).ceil() as u32;
            let place = Rect::between(left, area.y, right.min(area.right()), area.bottom());
            let confidence = word.iter().map(Character::chance).fold(1.0, f32::min);
            words.push(Self::in_box(
                Some(word.iter().map(Character::char).collect()),
                place,
                confidence,
            ));
        }
        words
    }

    pub fn append(&mut self, next: Self) {
        if let (Some(text), Some(more)) = (&mut self.text, next.text) {
            text.push_str(&more);
        }
        self.area = self.area.union(next.area);
        self.confidence = self.confidence.min(next.confidence);
    }

    pub fn char_count(&self) -> usize {
        self.text.as_deref().unwrap_or_default().chars().count()
    }
}
