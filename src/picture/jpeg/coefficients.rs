//! Reads the quantised DCT coefficients of a sequential JPEG (ITU T.81, annex F), which decoders
//! turn into pixels without showing.

use super::{
    BASELINE_FRAME, EXTENDED_FRAME, HUFFMAN_TABLES, QUANTISATION_TABLES, RESTART_INTERVAL,
    START_OF_SCAN, Segment, segments,
};

/// For each place in the stored order, the place in a row-major block.
const ZIGZAG: [usize; 64] = [
    0, 1, 8, 16, 9, 2, 3, 10, 17, 24, 32, 25, 18, 11, 4, 5, 12, 19, 26, 33, 40, 48, 41, 34, 27, 20,
    13, 6, 7, 14, 21, 28, 35, 42, 49, 56, 57, 50, 43, 36, 29, 22, 15, 23, 30, 37, 44, 51, 58, 59,
    52, 45, 38, 31, 39, 46, 53, 60, 61, 54, 47, 55, 62, 63,
];

pub struct Coefficients {
    /// Brightness alone, or brightness, blueness and redness.
    pub components: Vec<Component>,
}

pub struct Component {
    /// How many pixels one sample stands for.
    pub pixels_across: usize,
    pub pixels_down: usize,
    /// The quantisation step of each coefficient, row-major.
    pub steps: [u16; 64],
    /// Row-major, as is each block. The last rows and columns may be padding.
    pub blocks: Vec<[i16; 64]>,
    pub blocks_across: usize,
}

impl Coefficients {
    /// `None` for a damaged file, and for one that is progressive, CMYK or in several scans.
    pub fn read(file: &[u8]) -> Option<Self> {
        let mut header = Header::default();
        for segment in segments(file) {
            let content = segment.content();
            match segment.marker {
                QUANTISATION_TABLES => header.read_steps(content)?,
                HUFFMAN_TABLES => header.read_codes(content)?,
                RESTART_INTERVAL => header.restart_interval = number(content, 0)?,
                BASELINE_FRAME | EXTENDED_FRAME => header.frame = Some(content),
                START_OF_SCAN => return header.read_scan(&segment),
                _ => {}
            }
        }
        None
    }
}

fn number(bytes: &[u8], at: usize) -> Option<usize> {
    Some(u16::from_be_bytes(*bytes.get(at..)?.first_chunk()?).into())
}

/// A byte that holds two numbers.
struct Nibbles {
    high: usize,
    low: usize,
}

impl From<u8> for Nibbles {
    fn from(byte: u8) -> Self {
        Self {
            high: usize::from(byte >> 4),
            low: usize::from(byte & 15),
        }
    }
}

#[derive(Default)]
struct Header<'a> {
    frame: Option<&'a [u8]>,
    steps: [Option<[u16; 64]>; 4],
    /// Those for DC, then those for AC.
    codes: [[Option<HuffmanTable<'a>>; 4]; 2],
    restart_interval: usize,
}

impl<'a> Header<'a> {
    fn read_steps(&mut self, mut content: &[u8]) -> Option<()> {
        while let Some(&first) = content.split_off_first() {
            let Nibbles {
                high: precision,
                low: id,
            } = first.into();
            let values = content.split_off(..64 * (precision + 1))?;
            let mut steps = [0; 64];
            for (value, place) in values.chunks(precision + 1).zip(ZIGZAG) {
                steps[place] = value
                    .iter()
                    .fold(0, |step, &byte| step << 8 | u16::from(byte));
            }
            *self.steps.get_mut(id)? = Some(steps);
        }
        Some(())
    }

    fn read_codes(&mut self, mut content: &'a [u8]) -> Option<()> {
        while let Some(&first) = content.split_off_first() {
            let Nibbles {
                high: class,
                low: id,
            } = first.into();
            let counts = content.split_off(..16)?;
            let total = counts.iter().copied().map(usize::from).sum();
            let symbols = content.split_off(..total)?;
            *self.codes.get_mut(class)?.get_mut(id)? = Some(HuffmanTable { counts, symbols });
        }
        Some(())
    }

    fn channels(&self, scan: &[u8]) -> Option<Vec<Channel<'a>>> {
        let frame = self.frame?;
        let count = usize::from(*frame.get(5)?);
        let is_supported = frame[0] == 8 && matches!(count, 1 | 3) && scan.first() == frame.get(5);
        if !is_supported {
            return None;
        }
        let in_frame = frame.get(6..6 + count * 3)?.chunks(3);
        let in_scan = scan.get(1..1 + count * 2)?.chunks(2);
        let mut channels = Vec::new();
        for (declared, coded) in in_frame.zip(in_scan) {
            // A lone component is never interleaved, whatever its factors say.
            let sampling = Nibbles::from(if count == 1 { 0x11 } else { declared[1] });
            let tables = Nibbles::from(coded[1]);
            if declared[0] != coded[0] || sampling.high == 0 || sampling.low == 0 {
                return None;
            }
            channels.push(Channel {
                across: sampling.high,
                down: sampling.low,
                steps: (*self.steps.get(usize::from(declared[2]))?)?,
                dc_codes: (*self.codes[0].get(tables.high)?)?,
                ac_codes: (*self.codes[1].get(tables.low)?)?,
                last_dc: 0,
            });
        }
        Some(channels)
    }

    fn read_scan(&self, scan: &Segment) -> Option<Coefficients> {
        let mut channels = self.channels(scan.content())?;
        // The data comes in units: a few blocks of each channel, for one patch of the picture.
        let most_across = channels.iter().map(|channel| channel.across).max()?;
        let most_down = channels.iter().map(|channel| channel.down).max()?;
        let units_across = number(self.frame?, 3)?.div_ceil(8 * most_across);
        let units = units_across * number(self.frame?, 1)?.div_ceil(8 * most_down);

        let mut bits = Bits {
            rest: scan.scan_data(),
            byte: 0,
            left: 0,
        };
        let mut components = Vec::new();
        for channel in &channels {
            let blocks = units * channel.across * channel.down;
            // A block takes two bits at the least, so a header alone cannot claim much memory.
            if most_across % channel.across != 0
                || most_down % channel.down != 0
                || blocks > bits.rest.len() * 4
            {
                return None;
            }
            components.push(Component {
                pixels_across: most_across / channel.across,
                pixels_down: most_down / channel.down,
                steps: channel.steps,
                blocks: vec![[0; 64]; blocks],
                blocks_across: units_across * channel.across,
            });
        }

        for unit in 0..units {
            if unit > 0 && unit.checked_rem(self.restart_interval) == Some(0) {
                bits.restart()?;
                channels.iter_mut().for_each(|channel| channel.last_dc = 0);
            }
            for (channel, component) in channels.iter_mut().zip(&mut components) {
                for block in 0..channel.across * channel.down {
                    let row = unit / units_across * channel.down + block / channel.across;
                    let column = unit % units_across * channel.across + block % channel.across;
                    component.blocks[row * component.blocks_across + column] =
                        channel.read_block(&mut bits)?;
                }
            }
        }
        Some(Coefficients { components })
    }
}

/// One component while its scan is being read.
struct Channel<'a> {
    /// Its blocks in each unit.
    across: usize,
    down: usize,
    steps: [u16; 64],
    dc_codes: HuffmanTable<'a>,
    ac_codes: HuffmanTable<'a>,
    last_dc: i16,
}

impl Channel<'_> {
    fn read_block(&mut self, bits: &mut Bits) -> Option<[i16; 64]> {
        const END_OF_BLOCK: u8 = 0;
        let mut block = [0; 64];
        let size = self.dc_codes.read(bits)?;
        self.last_dc = self.last_dc.checked_add(bits.signed(size.into())?)?;
        block[0] = self.last_dc;
        let mut place = 1;
        while place < 64 {
            let symbol = self.ac_codes.read(bits)?;
            if symbol == END_OF_BLOCK {
                break;
            }
            let Nibbles {
                high: zeros,
                low: size,
            } = symbol.into();
            place += zeros;
            block[*ZIGZAG.get(place)?] = bits.signed(size)?;
            place += 1;
        }
        Some(block)
    }
}

#[derive(Clone, Copy)]
struct HuffmanTable<'a> {
    /// How many codes there are of each length from 1 to 16.
    counts: &'a [u8],
    symbols: &'a [u8],
}

impl HuffmanTable<'_> {
    fn read(&self, bits: &mut Bits) -> Option<u8> {
        // The codes of one length are consecutive, so only the offset from the first one matters.
        let mut offset = 0;
        let mut shorter_codes = 0;
        for count in self.counts.iter().copied().map(usize::from) {
            offset = offset * 2 + usize::from(bits.next()?);
            if offset < count {
                return Some(self.symbols[shorter_codes + offset]);
            }
            offset -= count;
            shorter_codes += count;
        }
        None
    }
}

struct Bits<'a> {
    rest: &'a [u8],
    byte: u8,
    left: u8,
}

impl Bits<'_> {
    fn next(&mut self) -> Option<u8> {
        if self.left == 0 {
            self.byte = *self.rest.split_off_first()?;
            self.left = 8;
            if self.byte == 0xff && *self.rest.split_off_first()? != 0 {
                return None;
            }
        }
        self.left -= 1;
        Some(self.byte >> self.left & 1)
    }

    /// A number of `size` bits, of which the lower half stand for negative ones.
    fn signed(&mut self, size: usize) -> Option<i16> {
        if size > 15 {
            return None;
        }
        let mut value = 0;
        for _ in 0..size {
            value = value * 2 + i32::from(self.next()?);
        }
        let range = 1 << size;
        i16::try_from(if value < range / 2 {
            value - range + 1
        } else {
            value
        })
        .ok()
    }

    fn restart(&mut self) -> Option<()> {
        self.left = 0;
        matches!(self.rest.split_off(..2)?, [0xff, 0xd0..=0xd7]).then_some(())
    }
}

#[cfg(test)]
mod tests {
    use image::{Rgb, RgbImage};

    use super::*;
    use crate::picture::jpeg::{Chroma, encode};

    #[test]
    fn a_flat_picture_has_only_its_level_in_each_block() {
        let file = encode(
            &RgbImage::from_pixel(40, 200, Rgb([160; 3])),
            100,
            Chroma::Halved,
        );
        let components = Coefficients::read(&file).unwrap().components;
        let shapes: Vec<_> = components
            .iter()
            .map(|it| (it.pixels_across, it.blocks_across, it.blocks.len()))
            .collect();
        assert_eq!(shapes, [(1, 6, 156), (2, 3, 39), (2, 3, 39)]);
        let mut expected = [0; 64];
        expected[0] = (160 - 128) * 8;
        assert!(components[0].blocks.iter().all(|block| *block == expected));
    }

    #[test]
    fn damage_never_panics() {
        let mut random = fastrand::Rng::with_seed(6);
        let mut noise = RgbImage::new(24, 24);
        random.fill(&mut noise);
        let whole = encode(&noise, 80, Chroma::Halved);
        let mut refused = 0;
        for _ in 0..3000 {
            let mut file = whole.clone();
            for _ in 0..3 {
                let at = random.usize(..file.len());
                file[at] = random.u8(..);
            }
            refused += usize::from(Coefficients::read(&file).is_none());
        }
        assert!((1..3000).contains(&refused));
    }
}
