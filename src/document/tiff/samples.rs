//! From a TIFF's packed samples to colours.

use super::{
    codes::{compression, extra_sample, photometric, predictor, sample_format},
    directory::Directory,
};
use crate::{
    document::{format::Format, outline::demultiplied},
    error::Result,
};

/// Light may be somewhat brighter than white. Numbers far beyond are measurements.
const LIGHT: std::ops::Range<f32> = -1.0..16.0;

#[derive(Clone, Copy, PartialEq)]
enum Model {
    WhiteIsZero,
    BlackIsZero,
    Rgb,
    Palette,
    Cmyk,
    YCbCr,
}

impl Model {
    fn of(page: &Directory) -> Result<Self> {
        let is_jpeg = matches!(page.compression, compression::JPEG | compression::OLD_JPEG);
        match page.photometric {
            photometric::WHITE_IS_ZERO => Ok(Self::WhiteIsZero),
            photometric::BLACK_IS_ZERO | photometric::MASK => Ok(Self::BlackIsZero),
            photometric::RGB => Ok(Self::Rgb),
            photometric::PALETTE => Ok(Self::Palette),
            photometric::CMYK => Ok(Self::Cmyk),
            photometric::YCBCR if page.samples == 1 => Ok(Self::BlackIsZero),
            photometric::YCBCR if is_jpeg || !page.is_subsampled => Ok(Self::YCbCr),
            photometric::YCBCR => Err(Format::Tiff.exotic("subsampled YCbCr")),
            photometric::CIE_LAB | photometric::ICC_LAB | photometric::ITU_LAB => {
                Err(Format::Tiff.exotic("Lab colour"))
            }
            other => Err(Format::Tiff.exotic(format!("colour model {other}"))),
        }
    }

    /// How many make a colour.
    fn samples(self) -> u32 {
        match self {
            Self::WhiteIsZero | Self::BlackIsZero | Self::Palette => 1,
            Self::Rgb | Self::YCbCr => 3,
            Self::Cmyk => 4,
        }
    }
}

pub(super) struct Samples<'a> {
    page: &'a Directory,
    model: Model,
    /// Which sample is the alpha.
    alpha: Option<usize>,
    is_premultiplied: bool,
    /// By a sample's value, its level from 0 to 255.
    levels: Vec<u8>,
}

impl<'a> Samples<'a> {
    pub fn of(page: &'a Directory) -> Result<Self> {
        let model = Model::of(page)?;
        let colours = model.samples();
        let depth = match (page.sample_format, page.bits) {
            (sample_format::UNSIGNED, bits @ 1..=16) => bits,
            (sample_format::FLOAT, 32) => 16,
            (_, bits) => return Err(Format::Tiff.exotic(format!("measurements in {bits} bits"))),
        };
        let has_palette = page.palette.len() >= 3 << depth;
        if !(colours..=16).contains(&page.samples) || (model == Model::Palette && !has_palette) {
            return Err(Format::Tiff.damaged("its tags do not agree"));
        }
        // A fourth sample that is not explained is taken for alpha, as viewers do.
        let first_extra = page
            .extra_samples
            .first()
            .copied()
            .unwrap_or(extra_sample::UNASSOCIATED_ALPHA);
        let has_alpha = page.samples > colours && first_extra != extra_sample::UNSPECIFIED;
        let highest = (1_u32 << depth) - 1;
        Ok(Self {
            page,
            model,
            alpha: has_alpha.then_some(colours as usize),
            is_premultiplied: first_extra == extra_sample::ASSOCIATED_ALPHA,
            levels: (0..=highest)
                .map(|it| ((it * 255 + highest / 2) / highest) as u8)
                .collect(),
        })
    }

    /// Fills `values` from the start of one row of a chunk.
    pub fn unpack(&self, row: &mut [u8], values: &mut [u16]) -> Result<()> {
        let page = self.page;
        let step = page.samples_in_chunk();
        let pairs = row.as_chunks().0.iter();
        match page.bits {
            32 => return self.unpack_floats(row, values),
            16 if page.is_big_endian => fill(values, pairs.map(|&it| u16::from_be_bytes(it))),
            16 => fill(values, pairs.map(|&it| u16::from_le_bytes(it))),
            8 => fill(values, row.iter().map(|&it| it.into())),
            bits => fill(
                values,
                (0..).map(|index| bits_at(row, index * bits as usize, bits)),
            ),
        }
        // Each is stored as its difference from the one to its left.
        if page.predictor == predictor::HORIZONTAL && page.compression != compression::NONE {
            let mask = (self.levels.len() - 1) as u16;
            for index in step..values.len() {
                values[index] = values[index].wrapping_add(values[index - step]) & mask;
            }
        }
        Ok(())
    }

    fn unpack_floats(&self, row: &mut [u8], values: &mut [u16]) -> Result<()> {
        let page = self.page;
        let step = page.samples_in_chunk();
        let count = row.len() / 4;
        // The bytes are differences, and sorted by their place in the number.
        if page.predictor == predictor::FLOATING_POINT {
            (step..row.len()).for_each(|at| row[at] = row[at].wrapping_add(row[at - step]));
        }
        for (index, value) in values.iter_mut().enumerate() {
            let bytes = row.as_chunks().0[index];
            let light = match page.predictor {
                predictor::FLOATING_POINT => {
                    f32::from_be_bytes([0, 1, 2, 3].map(|place| row[place * count + index]))
                }
                predictor::NONE if page.is_big_endian => f32::from_be_bytes(bytes),
                predictor::NONE => f32::from_le_bytes(bytes),
                _ => f32::NAN,
            };
            if !LIGHT.contains(&light) {
                return Err(Format::Tiff.exotic("measurements in 32 bits"));
            }
            *value = (light * f32::from(u16::MAX)) as u16;
        }
        Ok(())
    }

    /// `pixel` has all the samples of one.
    pub fn to_rgba(&self, pixel: &[u16]) -> [u8; 4] {
        let level = |sample: usize| self.levels[usize::from(pixel[sample])];
        let [red, green, blue] = match self.model {
            Model::WhiteIsZero => [!level(0); 3],
            Model::BlackIsZero => [level(0); 3],
            Model::Rgb => [0, 1, 2].map(level),
            Model::Palette => [0, 1, 2].map(|colour| {
                (self.page.palette[colour * self.levels.len() + usize::from(pixel[0])] >> 8) as u8
            }),
            Model::Cmyk => {
                [0, 1, 2].map(|ink| (u32::from(!level(ink)) * u32::from(!level(3)) / 255) as u8)
            }
            Model::YCbCr => from_ycbcr([0, 1, 2].map(level)),
        };
        let rgba = [red, green, blue, self.alpha.map_or(u8::MAX, level)];
        if self.is_premultiplied {
            demultiplied(rgba)
        } else {
            rgba
        }
    }
}

fn fill(values: &mut [u16], source: impl Iterator<Item = u16>) {
    values
        .iter_mut()
        .zip(source)
        .for_each(|(value, read)| *value = read);
}

fn bits_at(row: &[u8], start: usize, bits: u32) -> u16 {
    let window = [0, 1, 2, 3].map(|next| row.get(start / 8 + next).copied().unwrap_or(0));
    (u32::from_be_bytes(window) << (start % 8) >> (32 - bits)) as u16
}

fn from_ycbcr([luma, blue, red]: [u8; 3]) -> [u8; 3] {
    let blue = f32::from(blue) - 128.0;
    let red = f32::from(red) - 128.0;
    [
        1.402 * red,
        -0.344_136 * blue - 0.714_136 * red,
        1.772 * blue,
    ]
    .map(|shift| (f32::from(luma) + shift + 0.5) as u8)
}
