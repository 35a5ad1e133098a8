//! Reads the characters of one piece of a line.

use fast_image_resize::FilterType;
use image::RgbImage;
use rten_tensor::{NdTensor, prelude::*};

use super::{
    ink,
    layout::Word,
    lines::{Kind, Piece},
    network::{Job, engine_failure, to_tensor},
    proofread::{Glyph, lacks_space, proofread},
};
use crate::{
    error::Result,
    picture::{Rect, resize},
};

const INPUT_HEIGHT_PX: u32 = 48;
const MAX_INPUT_WIDTH_PX: u32 = 6400;
/// The width that one step of the output stands for.
const STEP_PX: u32 = 8;
const BLANK: usize = 0;

pub(super) struct Recognizer {
    model: rten::Model,
    /// By class: the blank, the model's dictionary, then a space.
    alphabet: Vec<char>,
}

impl Recognizer {
    pub fn new(model: rten::Model) -> Result<Self> {
        let dictionary = model
            .metadata()
            .get("character")
            .ok_or_else(|| engine_failure("no dictionary"))?;
        let alphabet = [" "]
            .into_iter()
            .chain(dictionary.lines())
            .chain([" "])
            .map(|line| line.chars().next().unwrap_or(' '))
            .collect();
        Ok(Self { model, alphabet })
    }

    /// `None` where there is nothing legible.
    pub fn read(&self, pixels: &RgbImage, piece: &Piece, job: &Job) -> Result<Option<Word>> {
        let text = match piece.kind {
            Kind::Run('^') => "^".repeat(
                piece
                    .marks
                    .iter()
                    .map(|mark| mark.shape.carets.max(1))
                    .sum(),
            ),
            Kind::Run(symbol) => std::iter::repeat_n(symbol, piece.marks.len()).collect(),
            Kind::Text | Kind::Stray => {
                let (glyphs, confidence) = self.glyphs(pixels, piece, job)?;
                let text = proofread(glyphs, piece);
                let is_legible = if piece.kind == Kind::Stray {
                    confidence >= 0.7 && text.is_ascii()
                } else {
                    confidence >= 0.5
                };
                if is_legible { text } else { String::new() }
            }
        };
        Ok((!text.is_empty()).then_some(Word {
            area: piece.area,
            text,
        }))
    }

    /// The characters, and the mean confidence in them.
    fn glyphs(&self, pixels: &RgbImage, piece: &Piece, job: &Job) -> Result<(Vec<Glyph>, f32)> {
        let margin = if piece.marks.is_empty() {
            0
        } else {
            piece.area.height / 4
        };
        let crop = piece.area.padded(margin, 0).within(pixels.dimensions());
        let width = (crop.width * INPUT_HEIGHT_PX / crop.height)
            .clamp(16, MAX_INPUT_WIDTH_PX)
            .next_multiple_of(STEP_PX);
        let scaled = resize(
            &alone(pixels, crop, piece),
            (width, INPUT_HEIGHT_PX),
            FilterType::CatmullRom,
        );
        let input = to_tensor(&scaled, (width as usize, INPUT_HEIGHT_PX as usize), [0; 3]);
        let steps: NdTensor<f32, 3> = job.infer(&self.model, input)?;
        let classes = steps.size(2);

        let (mut glyphs, mut chances) = (Vec::<Glyph>::new(), Vec::new());
        let (mut previous, mut chance_of_space) = (BLANK, 0.0_f32);
        for (step, scores) in (0..).zip(steps.into_data().chunks_exact(classes)) {
            let chance = scores.iter().copied().fold(0.0, f32::max);
            let class = scores
                .iter()
                .position(|&other| other == chance)
                .unwrap_or(BLANK);
            chance_of_space = chance_of_space.max(scores[classes - 1]);
            if class != BLANK && class != previous {
                let x = crop.x + (step * STEP_PX + STEP_PX / 2) * crop.width / width;
                let char = self.alphabet.get(class).copied().unwrap_or(' ');
                if glyphs.last().is_some_and(|&last| {
                    lacks_space(last, Glyph { char, x }, chance_of_space, piece)
                }) {
                    glyphs.push(Glyph { char: ' ', x });
                }
                glyphs.push(Glyph { char, x });
                chances.push(chance);
                chance_of_space = 0.0;
            }
            previous = class;
        }
        Ok((glyphs, chances.iter().sum::<f32>() / chances.len() as f32))
    }
}

/// The crop, with the edges of closely set lines above and below painted out.
fn alone(pixels: &RgbImage, crop: Rect, piece: &Piece) -> RgbImage {
    let mut cut = crop.cut_from(pixels);
    let Some(inked) = piece.marks.iter().map(|mark| mark.area).reduce(Rect::union) else {
        return cut;
    };
    let paper = ink::paper(&cut);
    let is_foreign = |y: u32| y + 1 < inked.y || y > inked.bottom();
    cut.enumerate_pixels_mut()
        .filter(|(_, y, _)| is_foreign(crop.y + y))
        .for_each(|(.., pixel)| *pixel = paper);
    cut
}
