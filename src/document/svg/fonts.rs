//! The fonts that an SVG's text is drawn in.

use std::sync::atomic::{AtomicBool, Ordering};

use resvg::usvg::{Font, FontData, FontKey, FontResolver, FontdbResolver, fontdb::Database};

use crate::document::fonts::{first_of, installed};

const SANS_SERIF: &[&str] = &[
    "Arial",
    "Helvetica",
    "Liberation Sans",
    "Noto Sans",
    "DejaVu Sans",
];
const SERIF: &[&str] = &[
    "Times New Roman",
    "Liberation Serif",
    "Noto Serif",
    "DejaVu Serif",
];
const MONOSPACE: &[&str] = &["Menlo", "Consolas", "Liberation Mono", "DejaVu Sans Mono"];

/// Notes when no font has a letter.
pub(super) struct Fonts {
    installed: FontdbResolver,
    has_missed: AtomicBool,
}

impl Fonts {
    pub fn installed() -> Self {
        Self {
            installed: FontdbResolver::new(load_installed),
            has_missed: AtomicBool::new(false),
        }
    }

    pub fn has_missed(&self) -> bool {
        self.has_missed.load(Ordering::Relaxed)
    }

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

/// With a stand-in for each generic family, since text in a font that is missing is not drawn.
fn load_installed() -> Database {
    let mut fonts = installed();
    let sans = first_installed(&fonts, SANS_SERIF);
    let serif = first_installed(&fonts, &[SERIF, &[&sans]].concat());
    let mono = first_installed(&fonts, &[MONOSPACE, &[&sans]].concat());
    fonts.set_sans_serif_family(sans);
    fonts.set_serif_family(serif);
    fonts.set_monospace_family(mono);
    fonts
}

/// Or else any family at all.
fn first_installed(fonts: &Database, names: &[&str]) -> String {
    let face = first_of(fonts, names).or(fonts.faces().next());
    face.map(|face| face.families[0].0.clone())
        .unwrap_or_default()
}
