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
    annotations::Annotations,
    blocks,
    figures::Figures,
    overlay::{Overlay, Visibility, is_white},
    words::{Drawn, Ink, Words},
};
use crate::document::outline::Print;

pub(super) struct Survey {
    page: Rect,
    words: Words,
    figures: Figures,
    overlay: Overlay,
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

    pub fn finish(mut self, annotations: Annotations) -> Print {
        let found = self.words.finish();
        let Sorted {
            mut shown,
            mut behind,
            mut hidden,
        } = Sorted::by_visibility(found.words, &self.overlay);
        let has_words_behind = !behind.is_empty();
        let has_all_letters = found.is_complete && behind.len() * 10 <= shown.len();
        // Unless the page is a scan, the picture may be there to blot them out.
        if behind.len() <= shown.len() {
            hidden.append(&mut behind);
        }

        let comments = annotations.comments.iter();
        let mut remarks: Vec<String> = comments.map(|it| format!("comment: {it}")).collect();
        for field in &annotations.fields {
            remarks.extend(field.add_to(&mut shown));
        }
        // A field may show in several places.
        remarks.dedup();
        if !hidden.is_empty() {
            let count = hidden.len();
            remarks.push(format!("words left out, as the page hides them: {count}"));
        }
        for &line in &annotations.strikes {
            self.overlay.add_rule(line);
        }
        mark(&mut shown, &self.overlay, &annotations.highlights);

        let centres: Vec<_> = shown.iter().map(|word| word.area.center()).collect();
        let is_all = found.is_complete && !has_words_behind && !self.figures.need_a_look(&centres);
        if is_all {
            remarks.extend(self.figures.images().iter().map(remark_on_image));
        }
        Print {
            is_all,
            has_all_letters,
            blocks: blocks::of(shown),
            behind: blocks::of(behind),
            remarks,
        }
    }
}

fn mark(words: &mut [Drawn], overlay: &Overlay, highlights: &[Rect]) {
    for index in overlay.struck_among(words) {
        let word = &mut words[index].word;
        word.text = format!("~~{}~~", word.text);
    }
    let highlight_of = |word: &Drawn| highlights.iter().find(|it| it.contains(word.area.center()));
    for run in words.chunk_by_mut(|a, b| highlight_of(a) == highlight_of(b)) {
        if highlight_of(&run[0]).is_some() {
            run[0].word.text.insert_str(0, "==");
            run[run.len() - 1].word.text.push_str("==");
        }
    }
}

fn remark_on_image(area: &Rect) -> String {
    let area = area.expand();
    let (width, height) = (area.width(), area.height());
    format!(
        "small picture, not looked at: {},{},{width},{height}",
        area.x0, area.y0
    )
}

/// A page's words, each once.
struct Sorted {
    shown: Vec<Drawn>,
    behind: Vec<Drawn>,
    /// What someone has blacked out or painted over is not part of the page as it is seen.
    hidden: Vec<Drawn>,
}

impl Sorted {
    fn by_visibility(words: Vec<Drawn>, overlay: &Overlay) -> Self {
        let [mut shown, mut behind, mut hidden] = [const { Vec::new() }; 3];
        for word in words {
            match overlay.visibility_of(&word) {
                Visibility::Shown => shown.push(word),
                Visibility::Behind => behind.push(word),
                Visibility::Hidden => hidden.push(word),
            }
        }
        // In this order, so that a word counts where it is seen best.
        let mut places = Places::default();
        Self {
            shown: places.without_repeats(shown),
            behind: places.without_repeats(behind),
            hidden: places.without_repeats(hidden),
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
        let ink = match mode {
            DrawMode::Invisible => Ink::Invisible,
            _ if is_white_fill(&props, mode) => Ink::White,
            _ => Ink::Plain,
        };
        let shown = self.overlay.unclipped(self.page);
        self.words.add_run(run, props.transform, shown, ink);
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
        if is_opaque(&image, &props) {
            self.words.forget_letters();
            self.overlay.add_opaque_picture(area, self.words.glyphs());
        }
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

fn is_opaque(image: &Image, props: &ImageDrawProps) -> bool {
    let Image::Raster(raster) = image else {
        return false;
    };
    let entries = raster.stream().dict();
    let has_mask = entries.contains_key("SMask") || entries.contains_key("Mask");
    !has_mask && props.soft_mask.is_none() && props.blend_mode == BlendMode::Normal
}
