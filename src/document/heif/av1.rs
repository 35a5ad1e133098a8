//! The pixels of an AVIF item: one AV1 picture or a grid of them, and its alpha.

use heifer::{
    Error, Image,
    color::{ColorParams, frame_to_rgba_sized},
    heifer_hevc_dec::recon::Frame,
    heifer_isobmff::{
        HeifFile, ItemId,
        boxes::{ColorInfo, Property},
    },
};
use re_rav1d::{Decoder, Picture, PixelLayout, PlanarImageComponent, Settings, pixel::YUVRange};

use crate::document::outline::demultiplied;

const ALPHA: &str = "urn:mpeg:mpegB:cicp:systems:auxiliary:alpha";

/// As it is stored, before any turning or cropping.
pub(super) fn decode(file: &HeifFile, item: ItemId, max_pixels: u64) -> Result<Image<u8>, Error> {
    let mut settings = Settings::new();
    settings.set_max_frame_delay(1);
    settings.set_all_layers(false);
    settings.set_frame_size_limit(max_pixels.try_into().unwrap_or(u32::MAX));
    let mut decoder = Decoder::with_settings(&settings).map_err(undecodable)?;

    let mut image = colours(file, item, &mut decoder)?;
    if let Some(mask) = alpha_of(file, item) {
        let mask = colours(file, mask, &mut decoder)?;
        if (mask.width, mask.height) != (image.width, image.height) {
            return Err(Error::Unsupported("alpha of another size".into()));
        }
        let is_premultiplied = !file.referenced_items(item, b"prem").is_empty();
        let (pixels, _) = image.data.as_chunks_mut::<4>();
        for (pixel, grey) in pixels.iter_mut().zip(mask.data.chunks(4)) {
            pixel[3] = grey[0];
            if is_premultiplied {
                *pixel = demultiplied(*pixel);
            }
        }
    }
    Ok(image)
}

fn alpha_of(file: &HeifFile, item: ItemId) -> Option<ItemId> {
    let is_alpha =
        |property: &Property| matches!(property, Property::AuxiliaryType(it) if it == ALPHA);
    let mut companions = file.referencing_items(item, b"auxl").into_iter();
    companions.find(|&it| {
        file.item_properties(it)
            .is_ok_and(|mut all| all.any(is_alpha))
    })
}

fn colours(file: &HeifFile, item: ItemId, decoder: &mut Decoder) -> Result<Image<u8>, Error> {
    let (width, height) = file.image_size(item)?.ok_or(Error::Invalid("no size"))?;
    let stated = file
        .item_properties(item)?
        .find_map(|property| match *property {
            Property::Color(ColorInfo::Nclx {
                matrix, full_range, ..
            }) => Some(ColorParams { matrix, full_range }),
            _ => None,
        });
    if file.item(item)?.item_type.0 != *b"grid" {
        return Ok(coded(file, item, stated, decoder)?.crop(0, 0, width, height));
    }
    let columns = i64::from(file.grid(item)?.columns);
    let mut whole = Image::filled_samples(width, height, 8, [u8::MAX; 4]);
    for (index, &tile) in (0..).zip(file.referenced_items(item, b"dimg")) {
        let tile = coded(file, tile, stated, decoder)?;
        whole.draw(
            &tile,
            index % columns * i64::from(tile.width),
            index / columns * i64::from(tile.height),
        );
    }
    Ok(whole)
}

/// What the container states of the colours outranks what the picture does.
fn coded(
    file: &HeifFile,
    item: ItemId,
    stated: Option<ColorParams>,
    decoder: &mut Decoder,
) -> Result<Image<u8>, Error> {
    let kind = file.item(item)?.item_type;
    if kind.0 != *b"av01" {
        return Err(Error::Unsupported(format!("image item type `{kind}`")));
    }
    decoder.flush();
    match decoder.send_data(file.item_data(item)?.into_owned(), None, None, None) {
        Err(error) if !error.is_again() => return Err(undecodable(error)),
        _ => {}
    }
    let picture = decoder.get_picture().map_err(undecodable)?;
    let frame = frame_of(&picture);
    let colours = stated.unwrap_or(ColorParams::from_frame(&frame));
    Ok(frame_to_rgba_sized(
        &frame,
        colours,
        picture.width(),
        picture.height(),
    ))
}

fn undecodable(_: re_rav1d::Error) -> Error {
    Error::Invalid("its AV1 data cannot be decoded")
}

/// In the shape that heifer converts to RGB. It expects what HEVC gives: luma that is a whole
/// number of times the size of the chroma. It also scales levels only where there is chroma.
fn frame_of(picture: &Picture) -> Frame {
    use PlanarImageComponent::{U, V, Y};
    let (chroma_format, across, down) = match picture.pixel_layout() {
        PixelLayout::I400 | PixelLayout::I420 => (1, 2, 2),
        PixelLayout::I422 => (2, 2, 1),
        PixelLayout::I444 => (3, 1, 1),
    };
    let chroma = (
        picture.width().div_ceil(across),
        picture.height().div_ceil(down),
    );
    let luma = (chroma.0 * across, chroma.1 * down);
    let depth = picture.bits_per_component().map_or(8, |bits| bits.0 as u8);
    let is_grey = picture.pixel_layout() == PixelLayout::I400;
    let [blue, red] = [U, V].map(|component| {
        if is_grey {
            return vec![1 << (depth - 1); chroma.0 as usize * chroma.1 as usize];
        }
        samples(picture, component, chroma, depth)
    });
    Frame {
        widths: [luma.0, chroma.0, chroma.0],
        heights: [luma.1, chroma.1, chroma.1],
        planes: [samples(picture, Y, luma, depth), blue, red],
        bit_depth: [depth; 2],
        chroma_format,
        full_range: picture.color_range() == YUVRange::Full,
        matrix_coeffs: if is_grey {
            1
        } else {
            picture.matrix_coefficients() as u8
        },
    }
}

/// `size` may be one more than the plane's, whose rows are padded.
fn samples(
    picture: &Picture,
    component: PlanarImageComponent,
    size: (u32, u32),
    depth: u8,
) -> Vec<u16> {
    let width = size.0 as usize;
    let height = size.1 as usize;
    let mut samples = Vec::with_capacity(width * height);
    for row in picture
        .plane(component)
        .chunks(picture.stride(component) as usize)
    {
        if depth == 8 {
            samples.extend(row[..width].iter().map(|&it| u16::from(it)));
        } else {
            samples.extend(
                row.as_chunks().0[..width]
                    .iter()
                    .map(|&it| u16::from_ne_bytes(it)),
            );
        }
    }
    samples.resize(width * height, 0);
    samples
}
