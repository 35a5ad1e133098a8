//! A TIFF's pages. The `tiff` crate reads the tags. It cannot decode palettes, most faxes or
//! planar tiles, which scanners write, so the pixels are put together here.

mod codes;
mod compression;
mod directory;
mod samples;

use image::{DynamicImage, RgbaImage};
use rayon::prelude::*;

use self::{directory::Directory, samples::Samples};
use super::{
    format::Format,
    frames::{Frame, MAX_PICKED, Picker},
    outline::{Choice, Outline, Raster, Sheet, check_size, upright_size},
    pages::Pages,
    thumbnail::Thumbnail,
};
use crate::error::{Failure, Result};

pub(super) fn outline(file: &[u8], choice: &Choice, max_pixels: u64) -> Result<Outline> {
    let pages = directory::pages_of(file)?;
    let wanted = Pages::among(choice.pages.as_ref(), pages.len() as u32)?;
    let most = choice.budget.pictures;
    let mut outline = Outline {
        count: pages.len() as u32,
        ..Outline::default()
    };
    let mut numbers: Vec<u32> = wanted.iter().take(most).collect();
    if choice.pages.is_none() && pages.len() > most && most > 1 {
        // The first page says what the document is, so it is always read.
        let mut picker = Picker::new(most.min(MAX_PICKED) - 1, 0);
        for (number, page) in (1..).zip(&pages).skip(1) {
            if !picker.has_time() {
                break;
            }
            let thumbnail = Thumbnail::of(&decode(file, page, max_pixels)?);
            picker.add(Frame {
                thumbnail,
                shown_for_millis: 0,
                content: number,
            });
        }
        outline.picked_from = Some(picker.frames_seen() + 1);
        numbers = [vec![1], picker.finish()].concat();
    }
    outline.unseen = wanted
        .iter()
        .filter(|it| numbers.binary_search(it).is_err())
        .collect();
    for number in numbers {
        let page = &pages[number as usize - 1];
        check_size(page.size, max_pixels)?;
        outline.sheets.push(Sheet::new(
            number,
            upright_size(page.size, page.orientation),
        ));
    }
    Ok(outline)
}

pub(super) fn render(file: &[u8], number: u32, max_pixels: u64) -> Result<Raster> {
    let page = directory::pages_of(file)?.swap_remove(number as usize - 1);
    let mut image = DynamicImage::from(decode(file, &page, max_pixels)?);
    image.apply_orientation(page.orientation);
    Ok(Raster {
        icc_profile: page.icc_profile,
        ..Raster::of_rgba((image.width(), image.height()), image.into_bytes())
    })
}

fn decode(file: &[u8], page: &Directory, max_pixels: u64) -> Result<RgbaImage> {
    check_size(page.size, max_pixels)?;
    check_size(page.chunk_size, max_pixels)?;
    let samples = Samples::of(page)?;
    let mut image = RgbaImage::new(page.size.0, page.size.1);
    let band_pixels = page.size.0 as usize * page.chunk_size.1 as usize;
    let bands = image.as_chunks_mut::<4>().0.par_chunks_mut(band_pixels);
    bands.enumerate().try_for_each(|(band, pixels)| {
        let rows = pixels.len() / page.size.0 as usize;
        let values = values_in(file, page, &samples, band, rows)?;
        for (pixel, values) in pixels
            .iter_mut()
            .zip(values.chunks_exact(page.samples as usize))
        {
            *pixel = samples.to_rgba(values);
        }
        Ok::<_, Failure>(())
    })?;
    Ok(image)
}

/// The samples of each pixel in one strip, or in one row of tiles.
fn values_in(
    file: &[u8],
    page: &Directory,
    samples: &Samples,
    band: usize,
    rows: usize,
) -> Result<Vec<u16>> {
    let width = page.size.0 as usize;
    let chunk_width = page.chunk_size.0 as usize;
    let across = width.div_ceil(chunk_width);
    let down = page.size.1.div_ceil(page.chunk_size.1) as usize;
    let in_pixel = page.samples as usize;
    let in_chunk = page.samples_in_chunk();

    let mut values = vec![0; width * rows * in_pixel];
    for plane in 0..in_pixel / in_chunk {
        for column in 0..across {
            let stored = chunk(file, page, (plane * down + band) * across + column)?;
            let mut expanded = compression::expand(stored, page, rows)?;
            let left = column * chunk_width;
            let mut unpacked = vec![0; chunk_width.min(width - left) * in_chunk];
            let packed_rows = expanded.bytes.chunks_mut(expanded.stride);
            for (packed, row) in packed_rows.zip(values.chunks_mut(width * in_pixel)) {
                samples.unpack(packed, &mut unpacked)?;
                let places = row[left * in_pixel + plane..]
                    .iter_mut()
                    .step_by(in_pixel / in_chunk);
                places
                    .zip(&unpacked)
                    .for_each(|(place, value)| *place = *value);
            }
        }
    }
    Ok(values)
}

/// Some programs state a length that runs past the end of the file.
fn chunk<'a>(file: &'a [u8], page: &Directory, index: usize) -> Result<&'a [u8]> {
    let start = page
        .chunk_offsets
        .get(index)
        .and_then(|&at| file.get(at as usize..));
    let rest = start.ok_or_else(|| Format::Tiff.damaged("some of its rows are missing"))?;
    let length = page
        .chunk_lengths
        .get(index)
        .map_or(usize::MAX, |&it| it as usize);
    Ok(&rest[..length.min(rest.len())])
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use tiff::encoder::{Compression, DeflateLevel, Predictor, TiffEncoder, colortype::RGB8};

    use super::*;

    fn written(rgb: &[u8], size: (u32, u32), random: &mut fastrand::Rng) -> Vec<u8> {
        let methods = [
            Compression::Lzw,
            Compression::Deflate(DeflateLevel::Fast),
            Compression::Packbits,
        ];
        let mut file = Cursor::new(Vec::new());
        let mut encoder = TiffEncoder::new(&mut file)
            .unwrap()
            .with_compression(random.choice(methods).unwrap())
            .with_predictor(
                random
                    .choice([Predictor::None, Predictor::Horizontal])
                    .unwrap(),
            );
        let mut page = encoder.new_image::<RGB8>(size.0, size.1).unwrap();
        page.rows_per_strip(random.u32(1..9)).unwrap();
        page.write_data(rgb).unwrap();
        file.into_inner()
    }

    #[test]
    fn a_cameras_preview_is_not_taken_for_its_picture() {
        let with_tags = |tags: &[(u16, u32)]| {
            let mut file = Cursor::new(Vec::new());
            let mut encoder = TiffEncoder::new(&mut file).unwrap();
            let mut page = encoder.new_image::<RGB8>(1, 1).unwrap();
            for &(tag, value) in tags {
                let tag = tiff::tags::Tag::Unknown(tag);
                page.encoder().write_tag(tag, value).unwrap();
            }
            page.write_data(&[0; 3]).unwrap();
            render(file.get_ref(), 1, 9).map(|raster| raster.size)
        };
        let (reduced, directory_below) = ((254, 1), (330, 8));
        assert_eq!(with_tags(&[reduced]), Ok((1, 1)));
        let refusal = with_tags(&[reduced, directory_below]).unwrap_err();
        assert!(refusal.message.contains("a camera's raw data"));
    }

    #[test]
    fn what_another_encoder_wrote_comes_back_and_damage_is_no_panic() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let size = (random.u32(1..20), random.u32(1..20));
            let rgb: Vec<u8> = (0..size.0 * size.1 * 3)
                .map(|_| random.u8(..3) * 99)
                .collect();
            let file = written(&rgb, size, &mut random);
            assert_eq!(render(&file, 1, 10_000).unwrap().samples, rgb);
            for _ in 0..20 {
                let mut damaged = file.clone();
                damaged[random.usize(file.len().saturating_sub(200)..file.len())] = random.u8(..9);
                if let Ok(raster) = render(&damaged, 1, 10_000) {
                    assert_eq!(raster.samples.len(), raster.expected_len());
                }
            }
        }
    }
}
