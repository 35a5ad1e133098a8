//! Takes the place of a renderer, and notes what a page would draw.

use std::{
    cmp::Reverse,
    collections::{HashMap, HashSet},
};

use hayro::{
    hayro_interpret::{
        BlendMode, ClipPath, Device, DrawMode, DrawProps, Image, ImageDrawProps, SoftMask,
        font::GlyphRun,
    },
    kurbo::{BezPath, Rect},
};

use super::{
    blocks,
    figures::Figures,
    overlay::{Overlay, is_white},
    words::{Drawn, Words},
};
use crate::document::outline::Print;

pub(super) struct Survey {
    page: Rect,
    words: Words,
    figures: Figures,
    pub overlay: Overlay,
}

impl Survey {
    pub fn within(page: Rect) -> Self {
        Self {
            page,
            words: Words::within(page),
            figures: Figures::within(page),
            overlay: Overlay::default(),
        }
    }

    pub fn finish(self, mut remarks: Vec<String>) -> Print {
        let mut found = self.words.finish();
        // What someone has blacked out or painted over is not part of the page as it is seen.
        let mut hidden: Vec<Drawn> = found
            .words
            .extract_if(.., |word| self.overlay.hides(word))
            .collect();
        let mut places = Places::default();
        found.words = places.without_repeats(found.words);
        hidden = places.without_repeats(hidden);
        if !hidden.is_empty() {
            remarks.push(format!(
                "words left out, as the page hides them: {}",
                hidden.len()
            ));
        }
        for index in self.overlay.struck_among(&found.words) {
            let word = &mut found.words[index].word;
            word.text = format!("~~{}~~", word.text);
        }
        let centres: Vec<_> = found.words.iter().map(|word| word.area.center()).collect();
        Print {
            is_all: found.is_complete && !self.figures.need_a_look(&centres),
            has_all_letters: found.is_complete,
            blocks: blocks::of(found.words),
            remarks,
        }
    }
}

/// The words that have been seen, by their baseline. A page may draw one twice, or part of it:
/// some printers draw in bands, each with the letters that reach into it.
#[derive(Default)]
struct Places(HashMap<i32, Vec<(String, Rect)>>);

impl Places {
    fn without_repeats(&mut self, words: Vec<Drawn>) -> Vec<Drawn> {
        let mut longest_first: Vec<usize> = (0..words.len()).collect();
        longest_first.sort_by_key(|&index| Reverse(words[index].word.text.len()));
        let new: HashSet<usize> = longest_first
            .into_iter()
            .filter(|&index| self.is_new(&words[index]))
            .collect();
        let kept = words
            .into_iter()
            .enumerate()
            .filter(|(index, _)| new.contains(index));
        kept.map(|(_, word)| word).collect()
    }

    fn is_new(&mut self, drawn: &Drawn) -> bool {
        let Drawn { word, area, .. } = drawn;
        let holds_it = |(text, place): &(String, Rect)| {
            place.intersect(*area).area() > area.area() * 0.7 && text.contains(&word.text)
        };
        let row = word.baseline as i32;
        let mut near = (row - 1..=row + 1)
            .filter_map(|row| self.0.get(&row))
            .flatten();
        if near.any(holds_it) {
            return false;
        }
        self.0
            .entry(row)
            .or_default()
            .push((word.text.clone(), *area));
        true
    }
}

impl<'a> Device<'a> for Survey {
    fn draw_glyph_run(&mut self, run: &GlyphRun<'_, 'a>, props: DrawProps<'a>, mode: &DrawMode) {
        let is_white = is_white_fill(&props, mode);
        let shown = self.overlay.unclipped(self.page);
        self.words.add_run(run, props.transform, shown, is_white);
    }

    fn draw_path(&mut self, path: &BezPath, props: DrawProps<'a>, mode: &DrawMode) {
        if matches!(mode, DrawMode::Invisible) {
            return;
        }
        self.words.forget_letters();
        let path = props.transform * path;
        self.overlay
            .add_path(&path, &props, mode, self.words.glyphs());
        if !is_white_fill(&props, mode) {
            self.figures.add_path(&path, &props.paint);
        }
    }

    fn draw_image(&mut self, image: Image<'a, '_>, props: ImageDrawProps<'a>) {
        let own = Rect::new(0.0, 0.0, image.width().into(), image.height().into());
        let area = props.transform.transform_rect_bbox(own);
        self.figures.add_image(area);
        self.overlay.add_ground(area);
    }

    fn push_clip_path(&mut self, clip: &ClipPath) {
        self.words.forget_letters();
        self.overlay.open_clip(&clip.path);
    }

    fn pop_clip(&mut self) {
        self.overlay.close();
    }

    fn push_transparency_group(
        &mut self,
        opacity: f32,
        mask: Option<SoftMask<'a>>,
        blend: BlendMode,
        _: bool,
        _: bool,
    ) {
        self.overlay
            .open_group(opacity >= 1.0 && mask.is_none() && blend == BlendMode::Normal);
    }

    fn pop_transparency_group(&mut self) {
        self.overlay.close();
    }
}

fn is_white_fill(props: &DrawProps, mode: &DrawMode) -> bool {
    is_white(&props.paint) && matches!(mode, DrawMode::Fill(_))
}
