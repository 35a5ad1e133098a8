//! What OCR makes of a picture. Boxes are in the pixels of the upright original.

use serde::{Deserialize, Serialize};

use crate::picture::Rect;

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct Transcript {
    /// In reading order.
    pub lines: Vec<Line>,
    /// For an interface: its main regions and colours, in a few lines.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub layout: Option<String>,
    /// How far down the page the reading had got, if time ran out.
    #[serde(skip)]
    pub stopped_at_y: Option<u32>,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Line {
    #[serde(rename = "box")]
    pub area: Rect,
    /// It starts a pane, or stands well below the line before it.
    pub starts_block: bool,
    pub words: Vec<Word>,
    /// The colour in which it stands out from a log or a document.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub highlight: Option<String>,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Word {
    /// `None` for ink that looks like text and could not be read.
    pub text: Option<String>,
    #[serde(rename = "box")]
    pub area: Rect,
    /// From 0 to 1: that of its least certain character.
    pub confidence: f32,
    /// How many spaces keep it where it stood, after the word before it or the pane's edge.
    pub spaces_before: usize,
}

/// Low, so that a mark is rare enough to be heeded.
const DOUBTFUL_BELOW: f32 = 0.6;

impl Transcript {
    pub fn unread(&self) -> Vec<Rect> {
        let words = self.lines.iter().flat_map(|line| &line.words);
        words
            .filter(|word| word.text.is_none())
            .map(|word| word.area)
            .collect()
    }

    /// Empty if the picture has no text.
    pub fn to_text(&self) -> String {
        self.render(Line::to_text)
    }

    /// With what a reader who cannot see would miss.
    pub fn to_annotated_text(&self) -> String {
        let mut text = self.render(|line| match &line.highlight {
            Some(colour) => format!("{}  [{colour}]", line.to_text()),
            None => line.to_text(),
        });
        text.extend(self.layout.iter().flat_map(|layout| ["\n\n", layout]));
        text
    }

    fn render(&self, line_to_text: impl Fn(&Line) -> String) -> String {
        let mut lines = Vec::new();
        for line in &self.lines {
            if line.starts_block && !lines.is_empty() {
                lines.push(String::new());
            }
            lines.push(line_to_text(line));
        }
        lines.join("\n")
    }

    pub fn map_areas(&mut self, map: impl Fn(Rect) -> Rect) {
        for line in &mut self.lines {
            line.area = map(line.area);
            for word in &mut line.words {
                word.area = map(word.area);
            }
        }
    }
}

impl Line {
    /// Doubts come after the line, so that it can still be copied as it is.
    fn to_text(&self) -> String {
        let mut text = String::new();
        let mut doubtful = Vec::new();
        for word in &self.words {
            text.push_str(&" ".repeat(word.spaces_before));
            match &word.text {
                Some(read) if word.confidence < DOUBTFUL_BELOW => {
                    text.push_str(read);
                    doubtful.push(read.as_str());
                }
                Some(read) => text.push_str(read),
                None => text.push_str(&format!("[unread: {}]", word.area)),
            }
        }
        if !doubtful.is_empty() {
            text.push_str(&format!("  [doubtful: {}]", doubtful.join(" ")));
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_was_not_read_is_marked_in_place_and_a_doubt_after_its_line() {
        let area = Rect::between(1, 2, 4, 6);
        let word = |text: Option<&str>, confidence| Word {
            text: text.map(String::from),
            area,
            confidence,
            spaces_before: 1,
        };
        let words = vec![
            word(Some("l0g"), 0.4),
            word(None, 0.0),
            word(Some("ok"), 0.9),
        ];
        let lines = vec![Line {
            area,
            starts_block: true,
            words,
            highlight: None,
        }];
        let transcript = Transcript {
            lines,
            ..Transcript::default()
        };
        assert_eq!(
            transcript.to_text(),
            " l0g [unread: 1,2,3,4] ok  [doubtful: l0g]"
        );
        assert_eq!(transcript.unread(), [area]);
    }
}
