//! An SVG as pixels. It may hold pictures and name fonts, but reaches no file and no address.

mod html;
mod variables;

use std::sync::atomic::{AtomicBool, Ordering};

use resvg::{
    tiny_skia::{Pixmap, Transform},
    usvg::{
        self, Font, FontData, FontKey, FontResolver, FontdbResolver, ImageHrefResolver, Resolvers,
        Tree,
        fontdb::{Database, Family, Query},
    },
};

use super::{
    format::Format,
    outline::{Choice, Gap, Outline, Raster, Sheet},
};
use crate::error::Result;

/// An icon is drawn some whole number of times larger, to reach this.
const MIN_LONG_SIDE_PX: f32 = 256.0;
const MAX_PIXELS: u64 = 24_000_000;
const MAX_SIDE_PX: f32 = 30_000.0;

pub(super) fn outline(file: &[u8], choice: &Choice, max_pixels: u64) -> Result<Outline> {
    // The size needs no fonts, and loading them takes longest.
    let resolvers = Resolvers {
        image_href: only_embedded(|| {}),
        ..Resolvers::default()
    };
    let tree = parse(file, &resolvers)?;
    Outline::of_one(Sheet::new(1, size_of(&tree, max_pixels)), choice)
}

pub(super) fn render(file: &[u8], max_pixels: u64) -> Result<Raster> {
    let has_links = AtomicBool::new(false);
    let fonts = Fonts {
        installed: FontdbResolver::new(installed_fonts),
        has_missed: AtomicBool::new(false),
    };
    let resolvers = Resolvers {
        image_href: only_embedded(|| has_links.store(true, Ordering::Relaxed)),
        font: &fonts,
    };
    let tree = parse(file, &resolvers)?;
    let (width, height) = size_of(&tree, max_pixels);
    let mut pixmap = Pixmap::new(width, height).ok_or_else(|| Format::Svg.crashed())?;
    let scale = Transform::from_scale(
        width as f32 / tree.size().width(),
        height as f32 / tree.size().height(),
    );
    resvg::render(&tree, scale, &mut pixmap.as_mut());

    let gaps = [
        (&has_links, Gap::LinkedFiles),
        (&fonts.has_missed, Gap::MissingFont),
    ];
    let gaps = gaps
        .into_iter()
        .filter(|(flag, _)| flag.load(Ordering::Relaxed));
    Ok(Raster {
        gaps: gaps.map(|(_, gap)| gap).collect(),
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

fn parse(file: &[u8], resolvers: &Resolvers) -> Result<Tree> {
    let (text, ..) = encoding_rs::UTF_8.decode(file);
    let text = variables::resolved(text.trim_start());
    let text = html::as_plain_svg(&text);
    Tree::from_str(&text, &usvg::Options::default(), resolvers)
        .map_err(|error| Format::Svg.damaged(error))
}

fn size_of(tree: &Tree, max_pixels: u64) -> (u32, u32) {
    let (width, height) = (tree.size().width(), tree.size().height());
    let long_side = width.max(height);
    let by_area = (max_pixels.min(MAX_PIXELS) as f32 / (width * height)).sqrt();
    let scale = (MIN_LONG_SIDE_PX / long_side)
        .ceil()
        .min(by_area)
        .min(MAX_SIDE_PX / long_side);
    [width, height]
        .map(|side| ((side * scale) as u32).max(1))
        .into()
}

/// With a stand-in for each generic family, since text in a font that is missing is not drawn.
fn installed_fonts() -> Database {
    let mut fonts = Database::new();
    fonts.load_system_fonts();
    let first_of = |names: &[&str]| {
        let families: Vec<Family> = names.iter().map(|name| Family::Name(name)).collect();
        let wanted = fonts.query(&Query {
            families: &families,
            ..Query::default()
        });
        let face = wanted
            .and_then(|id| fonts.face(id))
            .or(fonts.faces().next());
        face.map(|face| face.families[0].0.clone())
            .unwrap_or_default()
    };
    let sans = first_of(&[
        "Arial",
        "Helvetica",
        "Liberation Sans",
        "Noto Sans",
        "DejaVu Sans",
    ]);
    let serif = first_of(&[
        "Times New Roman",
        "Liberation Serif",
        "Noto Serif",
        "DejaVu Serif",
        &sans,
    ]);
    let mono = first_of(&[
        "Menlo",
        "Consolas",
        "Liberation Mono",
        "DejaVu Sans Mono",
        &sans,
    ]);
    fonts.set_sans_serif_family(sans);
    fonts.set_serif_family(serif);
    fonts.set_monospace_family(mono);
    fonts
}

/// Notes when no font has a letter.
struct Fonts {
    installed: FontdbResolver,
    has_missed: AtomicBool,
}

impl Fonts {
    fn watch(&self, found: Option<FontKey>) -> Option<FontKey> {
        self.has_missed.fetch_or(found.is_none(), Ordering::Relaxed);
        found
    }
}

impl FontResolver for Fonts {
    fn select_font(&self, font: &Font) -> Option<FontKey> {
        self.watch(self.installed.select_font(font))
    }

    fn select_fallback(&self, c: char, font: &Font, used: &[FontKey]) -> Option<FontKey> {
        self.watch(self.installed.select_fallback(c, font, used))
    }

    fn load(&self, key: FontKey) -> Option<FontData> {
        self.installed.load(key)
    }
}
