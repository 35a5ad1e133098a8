//! An SVG as pixels. It may hold pictures and name fonts, but reaches no file and no address.

mod css;
mod fonts;
mod html;
mod label;

use std::sync::atomic::{AtomicBool, Ordering};

use resvg::{
    tiny_skia::{Pixmap, Transform},
    usvg::{
        self, ImageHrefResolver, Resolvers, Tree,
        roxmltree::{Document, ParsingOptions},
    },
};

use self::fonts::Fonts;
use super::{
    canvas,
    format::Format,
    outline::{Choice, Gap, Outline, Raster, Sheet},
};
use crate::error::Result;

/// An icon is drawn some whole number of times larger, to reach this.
const MIN_LONG_SIDE_PX: f32 = 256.0;

pub(super) fn outline(file: &[u8], choice: &Choice, max_pixels: u64) -> Result<Outline> {
    // The size needs no fonts, and loading them takes longest.
    let resolvers = Resolvers {
        image_href: only_embedded(|| {}),
        ..Resolvers::default()
    };
    let (source, ..) = encoding_rs::UTF_8.decode(file);
    let tree = parse(&source, &resolvers)?;
    Outline::of_one(Sheet::new(1, size_of(&tree, max_pixels)), choice)
}

pub(super) fn render(file: &[u8], max_pixels: u64) -> Result<Raster> {
    let has_links = AtomicBool::new(false);
    let fonts = Fonts::installed();
    let resolvers = Resolvers {
        image_href: only_embedded(|| has_links.store(true, Ordering::Relaxed)),
        font: &fonts,
    };
    let (source, ..) = encoding_rs::UTF_8.decode(file);
    let tree = parse(&source, &resolvers)?;
    let (width, height) = size_of(&tree, max_pixels);
    let mut pixmap = Pixmap::new(width, height).ok_or_else(|| Format::Svg.crashed())?;
    let scale = Transform::from_scale(
        width as f32 / tree.size().width(),
        height as f32 / tree.size().height(),
    );
    resvg::render(&tree, scale, &mut pixmap.as_mut());

    let mut gaps = Vec::new();
    if has_links.load(Ordering::Relaxed) {
        gaps.push(Gap::LinkedFiles);
    }
    if fonts.has_missed() {
        gaps.push(Gap::MissingFont);
    }
    if css::has_unknown_colours(&source) {
        gaps.push(Gap::UnknownColours);
    }
    Ok(Raster {
        gaps,
        ..Raster::of_rgba((width, height), pixmap.take_demultiplied())
    })
}

fn only_embedded<'a>(on_link: impl Fn() + Send + Sync + 'a) -> ImageHrefResolver<'a> {
    ImageHrefResolver {
        resolve_data: ImageHrefResolver::default_data_resolver(),
        resolve_string: Box::new(move |_, _, _| {
            on_link();
            None
        }),
    }
}

fn parse(source: &str, resolvers: &Resolvers) -> Result<Tree> {
    let text = css::resolved(&as_xml(source.trim_start())?);
    let text = html::as_plain_svg(&as_xml(&text)?);
    Tree::from_str(&text, &usvg::Options::default(), resolvers)
        .map_err(|error| Format::Svg.damaged(error))
}

fn as_xml(text: &str) -> Result<Document<'_>> {
    let options = ParsingOptions {
        allow_dtd: true,
        ..ParsingOptions::default()
    };
    Document::parse_with_options(text, options).map_err(|error| Format::Svg.damaged(error))
}

fn size_of(tree: &Tree, max_pixels: u64) -> (u32, u32) {
    let size = tree.size();
    let scale = (MIN_LONG_SIDE_PX / size.width().max(size.height())).ceil();
    canvas::size_for((size.width(), size.height()), scale, max_pixels)
}
