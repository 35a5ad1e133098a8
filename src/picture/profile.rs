//! A file's colour profile. Macs save screenshots in their display's colours, and models, like CSS,
//! expect sRGB.

use std::sync::Arc;

use image::RgbImage;
use moxcms::{ColorProfile, DataColorSpace, Layout, Transform8BitExecutor, TransformOptions};
use rayon::prelude::*;

const PIXELS_AT_ONCE: usize = 16 * 1024;

pub(super) struct ToSrgb(Arc<Transform8BitExecutor>);

impl ToSrgb {
    /// `None` for a profile that is sRGB in effect. Like viewers, this ignores a damaged one.
    pub fn of(icc: &[u8]) -> Option<Self> {
        let profile = ColorProfile::new_from_slice(icc).ok()?;
        // Decoders have already made RGB of CMYK and grey.
        if profile.color_space != DataColorSpace::Rgb {
            return None;
        }
        // Measured colours need precision more than speed.
        let options = TransformOptions {
            prefer_fixed_point: false,
            ..Default::default()
        };
        let srgb = ColorProfile::new_srgb();
        let transform = profile.create_transform_8bit(Layout::Rgb, &srgb, Layout::Rgb, options);
        Some(Self(transform.ok()?)).filter(Self::changes_colours)
    }

    fn changes_colours(&self) -> bool {
        let probe = RgbImage::from_fn(16, 4, |x, y| {
            [x / 4, x % 4, y].map(|it| 20 + it as u8 * 70).into()
        });
        let mut converted = probe.clone();
        self.apply(&mut converted);
        probe
            .iter()
            .zip(converted.iter())
            .any(|(a, b)| a.abs_diff(*b) > 1)
    }

    pub fn apply(&self, pixels: &mut RgbImage) {
        pixels.par_chunks_mut(PIXELS_AT_ONCE * 3).for_each(|part| {
            let stored = part.to_vec();
            self.0
                .transform(&stored, part)
                .expect("both are the same whole pixels");
        });
    }
}

#[cfg(test)]
mod tests {
    use image::{ImageEncoder, Rgb, codecs::png::PngEncoder};

    use super::*;
    use crate::{
        picture::{View, copy::is_rendition},
        testing::{encoded, picture},
    };

    fn tagged(colour: [u8; 3], icc: Vec<u8>) -> Vec<u8> {
        let mut file = Vec::new();
        let mut encoder = PngEncoder::new(&mut file);
        encoder.set_icc_profile(icc).unwrap();
        let pixels = RgbImage::from_pixel(64, 64, Rgb(colour));
        pixels.write_with_encoder(encoder).unwrap();
        file
    }

    #[tokio::test]
    async fn what_is_measured_and_uploaded_is_srgb() {
        let blue = [0x3b, 0x82, 0xf6];
        let p3 = ColorProfile::new_display_p3().encode().unwrap();
        let srgb = ColorProfile::new_srgb().encode().unwrap();
        for (stored, icc, slack) in [
            ([0x4e, 0x80, 0xee], p3, 1),
            (blue, srgb, 0),
            (blue, vec![7; 200], 0),
        ] {
            let view = View::new(picture(tagged(stored, icc)), 2000);
            let upload = &view.prepared().await.unwrap().pieces[0].upload;
            let uploaded = image::load_from_memory(&upload.bytes).unwrap().into_rgb8();
            for pixels in [uploaded, view.pixels().await.unwrap().rgb] {
                let found = pixels[(9, 9)].0;
                assert!(
                    (0..3).all(|it| found[it].abs_diff(blue[it]) <= slack),
                    "{found:x?}"
                );
            }
        }
    }

    #[tokio::test]
    async fn a_client_may_drop_the_profile_or_apply_it() {
        let green = [117, 251, 76];
        let original = picture(tagged(
            green,
            ColorProfile::new_display_p3().encode().unwrap(),
        ));
        for (colour, is_same) in [(green, true), ([0, 255, 0], true), ([0, 200, 0], false)] {
            let pixels = RgbImage::from_pixel(32, 32, Rgb(colour));
            let smaller = picture(encoded(&pixels, image::ImageFormat::Png));
            assert_eq!(
                is_rendition(&original, &smaller).await,
                is_same,
                "{colour:?}"
            );
        }
    }
}
