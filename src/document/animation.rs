//! The frames of a GIF, an animated PNG or an animated WebP.

use std::io::Cursor;

use image::{
    AnimationDecoder, DynamicImage, Frames, ImageDecoder, ImageError, ImageResult, RgbaImage,
    codecs::{gif::GifDecoder, png::PngDecoder, webp::WebPDecoder},
    metadata::Orientation,
};

use super::{
    format::Format,
    frames::{Frame, Picker},
    outline::{Choice, Gap, Outline, Sheet, check_size},
    pages::Pages,
    thumbnail::Thumbnail,
};
use crate::error::Result;

/// Dithering moves a cell by about so many levels.
const NOISE: u8 = 3;

/// At most 1 for a still picture, and for a file that its decoder will refuse. Decodes no pixels.
pub(super) fn frame_count(file: &[u8], format: Format) -> u32 {
    let count = std::panic::catch_unwind(|| stated_frame_count(file, format));
    count.ok().flatten().unwrap_or(1)
}

fn stated_frame_count(file: &[u8], format: Format) -> Option<u32> {
    match format {
        Format::Png => {
            let mut decoder = png::Decoder::new(Cursor::new(file));
            decoder.set_ignore_text_chunk(true);
            decoder.set_ignore_iccp_chunk(true);
            let reader = decoder.read_info().ok()?;
            Some(reader.info().animation_control?.num_frames)
        }
        Format::WebP => {
            let decoder = image_webp::WebPDecoder::new(Cursor::new(file)).ok()?;
            Some(decoder.num_frames())
        }
        Format::Gif => {
            let mut options = gif::DecodeOptions::new();
            options.skip_frame_decoding(true);
            let mut decoder = options.read_info(file).ok()?;
            let frames = std::iter::from_fn(|| decoder.next_frame_info().ok()?.map(|_| ()));
            Some(frames.count() as u32)
        }
        _ => None,
    }
}

struct Animation<'a> {
    frames: Frames<'a>,
    header: Header,
}

/// What the file says of all its frames.
struct Header {
    size: (u32, u32),
    orientation: Orientation,
    icc_profile: Option<Vec<u8>>,
}

struct Drawn {
    number: u32,
    millis: u64,
    pixels: RgbaImage,
}

pub(super) fn outline(
    file: &[u8],
    format: Format,
    choice: &Choice,
    max_pixels: u64,
) -> Result<Outline> {
    let count = frame_count(file, format);
    let wanted = Pages::among(choice.pages.as_ref(), count)?;
    let Animation { frames, header } = open(file, format).map_err(|error| format.refused(error))?;
    check_size(header.size, max_pixels)?;

    let mut named = choice.names_all_of(&wanted).then(Vec::new);
    let mut picker = Picker::new(choice.budget.pictures, NOISE);
    let mut reached = 0;
    let mut millis = 0;
    let mut damage = None;
    for (number, frame) in (1..=wanted.iter().next_back().unwrap_or(0)).zip(frames) {
        let frame = match frame {
            Ok(frame) if picker.has_time() => frame,
            stopped => {
                damage = stopped.err();
                break;
            }
        };
        let shown_for_millis = shown_for(&frame, format);
        if wanted.contains(number) {
            let content = Drawn {
                number,
                millis,
                pixels: frame.into_buffer(),
            };
            match &mut named {
                Some(named) => named.push(content),
                None => {
                    let thumbnail = Thumbnail::of(&content.pixels);
                    picker.add(Frame {
                        thumbnail,
                        shown_for_millis,
                        content,
                    });
                }
            }
        }
        reached = number;
        millis += u64::from(shown_for_millis);
    }

    let scanned = picker.frames_seen();
    let drawn = named.unwrap_or_else(|| picker.finish());
    let mut sheets: Vec<Sheet> = drawn.into_iter().map(|it| it.into_sheet(&header)).collect();
    match (sheets.last_mut(), damage) {
        (None, Some(error)) => return Err(format.refused(error)),
        (None, None) => return Err(format.damaged("its end is missing")),
        (Some(last), damage) => last.gaps.extend(damage.map(|_| Gap::Undecodable)),
    }
    Ok(Outline {
        count,
        picked_from: (scanned > sheets.len()).then_some(scanned),
        sheets,
        unseen: wanted.after(reached),
    })
}

fn open(file: &[u8], format: Format) -> ImageResult<Animation<'_>> {
    let source = Cursor::new(file);
    match format {
        Format::Png => {
            let mut decoder = PngDecoder::new(source)?;
            let header = Header::of(&mut decoder)?;
            let mut frames = decoder.apng()?.into_frames().peekable();
            // `image` cannot put 16-bit frames together, but the first stands alone.
            let mut first = None;
            if let Some(Err(ImageError::Unsupported(_))) = frames.peek() {
                let still = DynamicImage::from_decoder(PngDecoder::new(Cursor::new(file))?)?;
                first = Some(Ok(image::Frame::new(still.into_rgba8())));
            }
            let frames = Frames::new(Box::new(first.into_iter().chain(frames)));
            Ok(Animation { header, frames })
        }
        Format::WebP => Animation::of(WebPDecoder::new(source)?),
        _ => Animation::of(GifDecoder::new(source)?),
    }
}

/// Browsers show a GIF's frame for a tenth of a second if it asks for next to nothing.
fn shown_for(frame: &image::Frame, format: Format) -> u32 {
    let (numerator, denominator) = frame.delay().numer_denom_ms();
    match numerator / denominator.max(1) {
        ..=10 if format == Format::Gif => 100,
        millis => millis.min(3_600_000),
    }
}

impl<'a> Animation<'a> {
    fn of(mut decoder: impl ImageDecoder + AnimationDecoder<'a>) -> ImageResult<Self> {
        Ok(Self {
            header: Header::of(&mut decoder)?,
            frames: decoder.into_frames(),
        })
    }
}

impl Header {
    fn of(decoder: &mut impl ImageDecoder) -> ImageResult<Self> {
        Ok(Self {
            size: decoder.dimensions(),
            orientation: decoder.orientation()?,
            icc_profile: decoder.icc_profile()?,
        })
    }
}

impl Drawn {
    fn into_sheet(self, header: &Header) -> Sheet {
        let mut image = DynamicImage::from(self.pixels);
        image.apply_orientation(header.orientation);
        Sheet {
            millis: Some(self.millis),
            ..Sheet::holding(self.number, &image, header.icc_profile.clone())
        }
    }
}
