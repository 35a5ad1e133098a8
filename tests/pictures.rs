//! What is uploaded for each kind of picture that people really have.

use std::io::{Cursor, Read};

use image::{DynamicImage, ImageFormat, Rgb, RgbImage, Rgba, RgbaImage};
use jpeg_encoder::ColorType;
use pi_vision::{
    config::Limits,
    document::{Opener, Programs},
    error::{Code, Result},
    picture::{Note, Picture, Prepared, View},
};

fn encoded(image: impl Into<DynamicImage>, format: ImageFormat) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    let image = image.into();
    if format == ImageFormat::Tiff {
        let mut encoder = tiff::encoder::TiffEncoder::new(&mut bytes).unwrap();
        encoder
            .write_image::<tiff::encoder::colortype::RGB8>(
                image.width(),
                image.height(),
                &image.to_rgb8(),
            )
            .unwrap();
    } else {
        image.write_to(&mut bytes, format).unwrap();
    }
    bytes.into_inner()
}

fn jpeg(
    pixels: &[u8],
    colour: ColorType,
    set_up: impl FnOnce(&mut jpeg_encoder::Encoder<&mut Vec<u8>>),
) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut encoder = jpeg_encoder::Encoder::new(&mut bytes, 95);
    set_up(&mut encoder);
    encoder.encode(pixels, 80, 40, colour).unwrap();
    bytes
}

fn red_left_of_blue() -> RgbImage {
    RgbImage::from_fn(80, 40, |x, _| {
        if x < 40 {
            Rgb([255, 0, 0])
        } else {
            Rgb([0, 0, 255])
        }
    })
}

/// An orientation, and a text that stands for the GPS position.
fn exif(orientation: u8) -> Vec<u8> {
    [
        b"II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0",
        &[orientation][..],
        &[0; 7],
        b"WHERE-I-LIVE",
    ]
    .concat()
}

fn opener(limits: Limits) -> Opener {
    let binary = env!("CARGO_BIN_EXE_pi-vision").into();
    Opener {
        limits,
        programs: Programs::new(binary, &std::env::vars().collect()),
    }
}

fn check(bytes: Vec<u8>, limits: Limits) -> Result<std::sync::Arc<Picture>> {
    Picture::first_of(&opener(limits).check(bytes.into())?)
}

async fn prepare_within(bytes: Vec<u8>, limits: Limits) -> Result<std::sync::Arc<Prepared>> {
    View::new(check(bytes, limits)?, limits.max_edge_px)
        .prepared()
        .await
}

async fn prepare(bytes: Vec<u8>) -> Result<std::sync::Arc<Prepared>> {
    prepare_within(bytes, Limits::default()).await
}

/// Decodes each upload, checking what holds for all of them.
fn opened(prepared: &Prepared) -> Vec<RgbImage> {
    let open = |upload: &pi_vision::picture::Upload| {
        assert!(
            ["image/png", "image/jpeg"].contains(&upload.mime())
                && upload.bytes().len() <= 3_750_000
        );
        assert!(
            !upload
                .bytes()
                .windows(12)
                .any(|window| window == b"WHERE-I-LIVE")
        );
        let image = image::load_from_memory_with_format(
            upload.bytes(),
            ImageFormat::from_mime_type(upload.mime()).unwrap(),
        )
        .unwrap();
        assert!(!image.color().has_alpha() && image.color().bytes_per_pixel() <= 3);
        image.into_rgb8()
    };
    prepared
        .pieces
        .iter()
        .map(|piece| open(&piece.upload))
        .collect()
}

fn is_red(Rgb([red, green, blue]): Rgb<u8>) -> bool {
    red > 200 && green < 60 && blue < 60
}

#[tokio::test]
async fn every_format_arrives_as_the_same_png_or_jpeg() {
    use ImageFormat::{Bmp, Gif, Png, Tiff, WebP};
    let picture = red_left_of_blue();
    let cmyk: Vec<u8> = picture
        .pixels()
        .flat_map(|Rgb([r, g, b])| [255 - r, 255 - g, 255 - b, 0])
        .collect();
    let mut files = vec![
        encoded(DynamicImage::from(picture.clone()).into_rgb16(), Png),
        jpeg(&cmyk, ColorType::Cmyk, |_| {}),
        jpeg(&cmyk, ColorType::CmykAsYcck, |_| {}),
        jpeg(&picture, ColorType::Rgb, |encoder| {
            encoder.set_progressive(true)
        }),
    ];
    files.extend([Bmp, Gif, Tiff, WebP].map(|format| encoded(picture.clone(), format)));
    for (index, file) in files.into_iter().enumerate() {
        let upload = &opened(&prepare(file).await.unwrap())[0];
        assert!(
            upload.dimensions() == (80, 40)
                && is_red(upload[(10, 20)])
                && !is_red(upload[(70, 20)]),
            "file {index}"
        );
    }
}

#[tokio::test]
async fn a_small_clean_file_goes_as_it_is_and_metadata_never_does() {
    let picture = red_left_of_blue();
    let clean = jpeg(&picture, ColorType::Rgb, |_| {});
    let tagged = [
        jpeg(&picture, ColorType::Rgb, |it| {
            it.add_exif_metadata(&exif(1)).unwrap()
        }),
        b"WHERE-I-LIVE".into(),
    ]
    .concat();
    let png = encoded(picture, ImageFormat::Png);
    let with_trailer = [&png[..], b"WHERE-I-LIVE"].concat();
    for (file, expected) in [
        (&clean, &clean),
        (&tagged, &clean),
        (&png, &png),
        (&with_trailer, &png),
    ] {
        assert_eq!(
            prepare(file.clone()).await.unwrap().pieces[0]
                .upload
                .bytes(),
            expected
        );
    }
}

#[tokio::test]
async fn a_sideways_photo_is_turned_upright_and_cropped_as_seen() {
    let file = jpeg(&red_left_of_blue(), ColorType::Rgb, |it| {
        it.add_exif_metadata(&exif(6)).unwrap()
    });
    let view = View::new(check(file, Limits::default()).unwrap(), 2000);
    let upload = &opened(&view.prepared().await.unwrap())[0];
    assert!(
        view.picture().size() == (40, 80)
            && upload.dimensions() == (40, 80)
            && is_red(upload[(20, 10)])
    );
    let lower_half = view.cropped(Some("0,44,40,36".parse().unwrap())).unwrap();
    assert!(
        !opened(&lower_half.prepared().await.unwrap())[0]
            .pixels()
            .any(|pixel| is_red(*pixel))
    );
}

#[tokio::test]
async fn dark_and_light_text_stay_legible_on_transparency() {
    for inks in [[0, 0], [255, 255], [0, 255], [128, 128]] {
        let stroke = |ink: u8| Rgba([ink, ink, ink, 255]);
        let picture = RgbaImage::from_fn(64, 64, |x, _| {
            if x % 16 < 4 {
                stroke(inks[x as usize / 32])
            } else {
                Rgba([0; 4])
            }
        });
        let upload = &opened(&prepare(encoded(picture, ImageFormat::Png)).await.unwrap())[0];
        assert!(
            [0, 32]
                .iter()
                .all(|&x| upload[(x, 9)][0].abs_diff(upload[(x + 8, 9)][0]) > 100),
            "{inks:?}"
        );
    }
}

#[tokio::test]
async fn a_diagrams_thin_arrow_stays_legible_beside_its_large_fills() {
    for (fill, arrow) in [(255, 0), (0, 255)] {
        let picture = RgbaImage::from_fn(200, 200, |x, y| match (x, y) {
            (..60, _) => Rgba([fill, fill, fill, 255]),
            (140.., _) => Rgba([140, 140, 140, 255]),
            (_, 100) => Rgba([arrow, arrow, arrow, 255]),
            _ => Rgba([0; 4]),
        });
        let prepared = prepare(encoded(picture, ImageFormat::Png)).await.unwrap();
        assert!(opened(&prepared)[0][(100, 50)][0].abs_diff(arrow) > 100);
        assert_eq!(prepared.notes.contains(&Note::Darkened), arrow == 255);
    }
}

#[tokio::test]
async fn a_long_page_is_sliced_between_lines_at_full_size_and_the_rest_is_named() {
    // Each 14 px line carries its number as the place of a gap, and 6 px of white follow it.
    let page = |height| {
        RgbImage::from_fn(300, height, |x, y| {
            Rgb([if y % 20 < 14 && x != y / 20 + 1 && x > 0 {
                0
            } else {
                255
            }; 3])
        })
    };
    let limits = Limits {
        max_edge_px: 500,
        ..Limits::default()
    };
    let slices = opened(
        &prepare_within(encoded(page(3000), ImageFormat::Png), limits)
            .await
            .unwrap(),
    );
    let line_at = |slice: &RgbImage, y| {
        (slice[(299, y)][0] == 0).then(|| (1..300).find(|&x| slice[(x, y)][0] == 255).unwrap() - 1)
    };
    let mut lines: Vec<u32> = slices
        .iter()
        .flat_map(|slice| (0..slice.height()).filter_map(move |y| line_at(slice, y)))
        .collect();
    assert_eq!(lines.len() % 14, 0, "no line is cut");
    lines.dedup();
    assert_eq!(lines, (0..150).collect::<Vec<_>>());
    assert!(
        slices
            .iter()
            .all(|slice| slice.width() == 300 && slice.height() <= 500)
    );

    let capped = prepare_within(encoded(page(5900), ImageFormat::Png), limits)
        .await
        .unwrap();
    assert!(
        capped.pieces.len() == 10 && capped.notes[1].to_string().contains("left out"),
        "{:?}",
        capped.notes
    );
}

#[tokio::test]
async fn tiny_and_thin_pictures_are_padded_and_noise_is_made_to_fit() {
    for (size, expected) in [((1, 1), (32, 32)), ((900, 3), (900, 32))] {
        let file = encoded(RgbImage::new(size.0, size.1), ImageFormat::Png);
        assert_eq!(
            opened(&prepare(file).await.unwrap())[0].dimensions(),
            expected
        );
    }
    let mut noise = RgbImage::new(1250, 1200);
    fastrand::Rng::with_seed(1).fill(&mut noise);
    let file = encoded(noise, ImageFormat::Bmp);
    assert!(file.len() > 4_400_000);
    assert_eq!(
        opened(&prepare(file).await.unwrap())[0].dimensions(),
        (1250, 1200)
    );
}

#[tokio::test]
async fn what_cannot_be_read_is_refused_under_its_real_name() {
    let foreign: [(&[u8], _); 3] = [
        (b"\xff\x0a", "JPEG XL"),
        (b"8BPS", "PSD"),
        (b"version https://git-lfs", "Git LFS"),
    ];
    for (bytes, name) in foreign {
        let failure = prepare(bytes.into()).await.unwrap_err();
        assert!(
            failure.code == Code::UnsupportedFormat
                && failure.message.contains(name)
                && failure.message.contains('`')
        );
    }
    let mut noise = RgbImage::new(64, 64);
    fastrand::Rng::with_seed(1).fill(&mut noise);
    for format in [
        ImageFormat::Png,
        ImageFormat::Jpeg,
        ImageFormat::WebP,
        ImageFormat::Gif,
        ImageFormat::Bmp,
        ImageFormat::Tiff,
    ] {
        let whole = encoded(noise.clone(), format);
        assert_eq!(
            prepare(whole[..whole.len() / 2].into())
                .await
                .unwrap_err()
                .code,
            Code::InvalidImage,
            "{format:?}"
        );
    }
}

#[test]
fn limits_are_applied_from_the_header_alone() {
    let mut header_only = encoded(RgbImage::new(1, 1), ImageFormat::Bmp);
    header_only[18..26].copy_from_slice(&[20_000u32.to_le_bytes(); 2].concat());
    let refusal = |bytes: Vec<u8>, limits| check(bytes, limits).err().map(|failure| failure.code);
    assert_eq!(
        refusal(header_only, Limits::default()),
        Some(Code::ImageTooLarge)
    );
    let endless = opener(Limits {
        max_bytes: 1000,
        ..Limits::default()
    })
    .read(b"\x89PNG".chain(std::io::repeat(0)));
    assert_eq!(
        endless.err().map(|failure| failure.code),
        Some(Code::ImageTooLarge)
    );
}
