//! HEIC and AVIF, which share a container.

mod av1;

use heifer::{
    Image, Options,
    heifer_isobmff::{
        HeifFile, ItemId,
        boxes::{ColorInfo, Property},
    },
};
use moxcms::{
    CicpColorPrimaries, CicpProfile, ColorProfile, MatrixCoefficients, TransferCharacteristics,
};

use super::{
    format::{Format, has_brand},
    outline::{Choice, Gap, Outline, Raster, Sheet, check_size},
    pages::Pages,
};
use crate::error::{Failure, Result};

/// Page 1 is the picture that viewers show. The others are the rest of a burst or a stereo pair,
/// and are read only when asked for.
pub(super) fn outline(
    bytes: &[u8],
    format: Format,
    choice: &Choice,
    max_pixels: u64,
) -> Result<Outline> {
    let file = HeifFile::parse(bytes).map_err(|error| format.damaged(error))?;
    let items = pictures_in(&file);
    let wanted = Pages::among(choice.pages.as_ref(), items.len() as u32)?;
    let most = if choice.pages.is_some() {
        choice.budget.pictures
    } else {
        1
    };
    let mut sheets = Vec::new();
    for number in wanted.iter().take(most) {
        let size =
            upright_size(&file, items[number as usize - 1]).map_err(|it| refused(format, it))?;
        check_size(size, max_pixels)?;
        sheets.push(Sheet {
            gaps: Vec::from_iter(has_brand(bytes, &["avis"]).then_some(Gap::Motion)),
            ..Sheet::new(number, size)
        });
    }
    Ok(Outline::of_first(sheets, &wanted, items.len() as u32))
}

pub(super) fn render(bytes: &[u8], format: Format, number: u32, max_pixels: u64) -> Result<Raster> {
    let file = HeifFile::parse(bytes).map_err(|error| format.damaged(error))?;
    let item = pictures_in(&file)[number as usize - 1];
    let options = Options {
        // Tiles may overhang the picture.
        max_pixels: max_pixels.saturating_mul(2),
        ..Options::default()
    };
    let decoded = match format {
        Format::Avif => {
            av1::decode(&file, item, options.max_pixels).and_then(|it| upright(it, &file, item))
        }
        _ if item == file.primary_id => heifer::decode_rgba8(bytes, &options),
        _ => heifer::decode_item(&file, item, 0).map(|wide| Image {
            data: wide.to_rgba8(),
            ..Image::filled_samples(wide.width, wide.height, 8, [0; 4])
        }),
    };
    let image = decoded.map_err(|error| refused(format, error))?;
    Ok(Raster {
        icc_profile: icc_profile(&file, item),
        ..Raster::of_rgba((image.width, image.height), image.data)
    })
}

fn refused(format: Format, error: heifer::Error) -> Failure {
    match error {
        heifer::Error::Unsupported(feature) => format.exotic(feature),
        error => format.damaged(error),
    }
}

fn pictures_in(file: &HeifFile) -> Vec<ItemId> {
    let mut items = file.top_level_image_ids();
    items.sort_by_key(|&item| item != file.primary_id);
    items
}

fn upright_size(file: &HeifFile, item: ItemId) -> Result<(u32, u32), heifer::Error> {
    let mut size = file
        .image_size(item)?
        .ok_or(heifer::Error::Invalid("no size"))?;
    for property in file.item_properties(item)? {
        size = match property {
            Property::Rotation(1 | 3) => (size.1, size.0),
            property => {
                aperture(property, size).map_or(size, |[.., width, height]| (width, height))
            }
        };
    }
    Ok(size)
}

fn upright(
    mut image: Image<u8>,
    file: &HeifFile,
    item: ItemId,
) -> Result<Image<u8>, heifer::Error> {
    for property in file.item_properties(item)? {
        image = match (property, aperture(property, (image.width, image.height))) {
            (&Property::Rotation(quarters @ 1..), _) => image.rotate_ccw(quarters),
            (&Property::Mirror(top_to_bottom), _) => image.mirror(top_to_bottom),
            (_, Some([x, y, width, height])) => image.crop(x, y, width, height),
            _ => image,
        };
    }
    Ok(image)
}

/// The part that is shown, as x, y, width and height. The file gives it from the centre.
fn aperture(property: &Property, whole: (u32, u32)) -> Option<[u32; 4]> {
    let &Property::CleanAperture {
        width,
        height,
        horiz_offset,
        vert_offset,
    } = property
    else {
        return None;
    };
    let (x, width) = span(width, horiz_offset, whole.0);
    let (y, height) = span(height, vert_offset, whole.1);
    Some([x, y, width, height])
}

/// The start and length of an aperture along one side. The file gives fractions.
fn span(length: (u32, u32), offset: (i32, u32), whole: u32) -> (u32, u32) {
    let length = f64::from(length.0) / f64::from(length.1);
    let start = f64::from(offset.0) / f64::from(offset.1) + (f64::from(whole) - length) / 2.0;
    let start = (start.round() as u32).min(whole);
    (start, (length.round() as u32).min(whole - start))
}

/// The file's own, or one for the primaries that it names by number.
fn icc_profile(file: &HeifFile, item: ItemId) -> Option<Vec<u8>> {
    let first_tile = file.referenced_items(item, b"dimg").first();
    let items = [&item].into_iter().chain(first_tile);
    let properties = items.flat_map(|&item| file.item_properties(item).into_iter().flatten());
    let mut named = None;
    for property in properties {
        match property {
            Property::Color(ColorInfo::Icc(profile)) => return Some(profile.clone()),
            Property::Color(ColorInfo::Nclx { primaries, .. }) => {
                named = named.or(Some(*primaries))
            }
            _ => {}
        }
    }
    let color_primaries = match named? {
        9 => CicpColorPrimaries::Bt2020,
        11 | 12 => CicpColorPrimaries::Smpte432,
        _ => return None,
    };
    let profile = ColorProfile::new_from_cicp(CicpProfile {
        color_primaries,
        // Viewers take every ordinary curve for sRGB's. An HDR one then looks flat, but legible.
        transfer_characteristics: TransferCharacteristics::Srgb,
        matrix_coefficients: MatrixCoefficients::Identity,
        full_range: true,
    });
    profile.encode().ok()
}
