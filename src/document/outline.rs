//! What a decoder says of a file. It crosses a pipe, so all of it is plain data.

use std::fmt;

use image::{
    DynamicImage, ImageEncoder,
    codecs::png::{CompressionType, FilterType, PngEncoder},
    metadata::Orientation,
};
use serde::{Deserialize, Serialize};

use super::pages::{Budget, Pages};
use crate::error::{Code, Result};

/// Which pages to outline.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Choice {
    /// `None` leaves it to the format: a PDF's first pages, or the frames that differ most.
    pub pages: Option<Pages>,
    pub budget: Budget,
}

#[derive(Debug, Default, Deserialize, Serialize)]
pub struct Outline {
    /// How many pages or frames the file has.
    pub count: u32,
    /// In order, and at least one.
    pub sheets: Vec<Sheet>,
    /// Set if the sheets were picked from so many, as those that differ most.
    pub picked_from: Option<usize>,
    /// Asked for, and not looked at.
    pub unseen: Pages,
}

/// One page or frame.
#[derive(Debug, Default, Deserialize, Serialize)]
pub struct Sheet {
    pub number: u32,
    /// Upright.
    pub size: (u32, u32),
    /// When a frame appears.
    pub millis: Option<u64>,
    pub print: Option<Print>,
    /// In base64, for a frame that could be drawn again only after those before it.
    pub png: Option<String>,
    pub gaps: Vec<Gap>,
}

/// A page's own text.
#[derive(Debug, Default, Deserialize, Serialize)]
pub struct Print {
    /// In reading order.
    pub blocks: Vec<Block>,
    /// What the file says that its pictures read. A scanner's OCR wrote it, so it may be wrong.
    pub behind: Vec<Block>,
    /// Comments, the values of fields, and what was left out.
    pub remarks: Vec<String>,
    /// The page has no figure, scan or unknown letter, so nobody needs to look at it.
    pub is_all: bool,
    /// The page's letters are known: not those of a scan, or of a font that hides their meaning.
    pub has_all_letters: bool,
}

/// Words that run the same way, in no order.
#[derive(Debug, Deserialize, Serialize)]
pub struct Block {
    /// How many times the page must be turned anticlockwise for them to be level.
    pub quarter_turns: u8,
    pub words: Vec<Word>,
}

/// In the pixels of the page, once it is turned for the word's block.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Word {
    pub text: String,
    pub left: f32,
    pub right: f32,
    pub baseline: f32,
    pub font_size: f32,
    /// The width of a character, if they all have the same.
    pub pitch: Option<f32>,
}

/// A part of a picture that its pixels do not show.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub enum Gap {
    Undecodable,
    LinkedFiles,
    MissingFont,
    Motion,
    UnknownColours,
}

/// An upright page.
#[derive(Debug, Default, Deserialize, Serialize)]
pub struct Raster {
    pub size: (u32, u32),
    /// Four samples to a pixel, not premultiplied; otherwise three.
    pub has_alpha: bool,
    pub icc_profile: Option<Vec<u8>>,
    pub gaps: Vec<Gap>,
    #[serde(skip)]
    pub samples: Vec<u8>,
}

impl Outline {
    /// `sheets` are the first of the pages that are `wanted`.
    pub(super) fn of_first(sheets: Vec<Sheet>, wanted: &Pages, count: u32) -> Self {
        Self {
            count,
            unseen: wanted.after(sheets.last().map_or(0, |sheet| sheet.number)),
            sheets,
            picked_from: None,
        }
    }

    pub fn of_one(sheet: Sheet, choice: &Choice) -> Result<Self> {
        Pages::among(choice.pages.as_ref(), 1)?;
        Ok(Self {
            count: 1,
            sheets: vec![sheet],
            ..Self::default()
        })
    }
}

impl Sheet {
    pub fn new(number: u32, size: (u32, u32)) -> Self {
        Self {
            number,
            size,
            ..Self::default()
        }
    }

    /// One that brings its upright pixels along.
    pub(super) fn holding(number: u32, image: &DynamicImage, icc_profile: Option<Vec<u8>>) -> Self {
        let mut png = Vec::new();
        let mut encoder =
            PngEncoder::new_with_quality(&mut png, CompressionType::Fast, FilterType::Up);
        if let Some(profile) = icc_profile {
            encoder
                .set_icc_profile(profile)
                .expect("a PNG can hold one");
        }
        image
            .write_with_encoder(encoder)
            .expect("encoding to memory cannot fail");
        Self {
            png: Some(base64_simd::STANDARD.encode_to_string(png)),
            ..Self::new(number, (image.width(), image.height()))
        }
    }
}

impl Print {
    pub fn words(&self) -> impl Iterator<Item = &Word> {
        self.blocks.iter().flat_map(|block| &block.words)
    }

    /// Not so on a scan that has only a stamp or a page number of its own.
    pub fn is_most_text(&self) -> bool {
        self.has_all_letters && self.words().count() >= 100
    }
}

impl Raster {
    /// Drops the alpha where it says nothing, which leaves a quarter less to send.
    pub fn of_rgba(size: (u32, u32), mut samples: Vec<u8>) -> Self {
        let pixels = samples.len() / 4;
        let has_alpha = samples.as_chunks::<4>().0.iter().any(|it| it[3] < u8::MAX);
        if !has_alpha {
            for pixel in 0..pixels {
                samples.copy_within(pixel * 4..pixel * 4 + 3, pixel * 3);
            }
            samples.truncate(pixels * 3);
        }
        Self {
            size,
            has_alpha,
            samples,
            ..Self::default()
        }
    }

    pub fn expected_len(&self) -> usize {
        self.size.0 as usize * self.size.1 as usize * if self.has_alpha { 4 } else { 3 }
    }
}

/// From colours that were multiplied by their alpha.
pub(super) fn demultiplied([red, green, blue, alpha]: [u8; 4]) -> [u8; 4] {
    let restore = |level| (u32::from(level) * 255 / u32::from(alpha.max(1))).min(255) as u8;
    [restore(red), restore(green), restore(blue), alpha]
}

pub fn upright_size((width, height): (u32, u32), orientation: Orientation) -> (u32, u32) {
    use Orientation::{Rotate90, Rotate90FlipH, Rotate270, Rotate270FlipH};
    match orientation {
        Rotate90 | Rotate270 | Rotate90FlipH | Rotate270FlipH => (height, width),
        _ => (width, height),
    }
}

pub fn check_size((width, height): (u32, u32), max_pixels: u64) -> Result<()> {
    if width == 0 || height == 0 {
        return Err(Code::InvalidImage.because("The image has no pixels"));
    }
    if u64::from(width) * u64::from(height) > max_pixels {
        let cause = format!("The image is {width}x{height}, over the limit of {max_pixels} pixels");
        return Err(Code::ImageTooLarge.with_fix(cause, "Shrink it, or raise maxImagePixels."));
    }
    Ok(())
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Undecodable => write!(f, "A part could not be decoded, and is missing."),
            Self::LinkedFiles => write!(f, "It links to other pictures, which are left out."),
            Self::MissingFont => {
                write!(
                    f,
                    "Some of its text is missing: no font on this machine has it."
                )
            }
            Self::UnknownColours => {
                write!(f, "Colours that it computes from others are drawn black.")
            }
            Self::Motion => {
                write!(
                    f,
                    "This is the cover of an animation. Install ffmpeg to have its frames read."
                )
            }
        }
    }
}
