//! Chinese, Japanese and Korean fonts are large, so many PDFs leave them to the reader's machine.

use std::sync::{
    Arc, OnceLock,
    atomic::{AtomicBool, Ordering},
};

use hayro::hayro_interpret::{
    FontResolverFn,
    font::{FontData, FontQuery},
    hayro_cmap::CidFamily,
};
use resvg::usvg::fontdb::Database;

use crate::document::fonts;

// Those of Linux, macOS and Windows.
const SIMPLIFIED: &[&str] = &["Noto Sans CJK SC", "Songti SC", "Microsoft YaHei", "SimSun"];
const TRADITIONAL: &[&str] = &["Noto Sans CJK TC", "Songti TC", "Microsoft JhengHei"];
const JAPANESE: &[&str] = &[
    "Noto Sans CJK JP",
    "IPAGothic",
    "Hiragino Sans",
    "MS Gothic",
];
const KOREAN: &[&str] = &["Noto Sans CJK KR", "Apple SD Gothic Neo", "Malgun Gothic"];
const FOR_ALL: &[&str] = &[
    "WenQuanYi Zen Hei",
    "WenQuanYi Micro Hei",
    "Arial Unicode MS",
];

#[derive(Default)]
pub(super) struct StandIns {
    installed: OnceLock<Database>,
    has_missed: AtomicBool,
}

impl StandIns {
    pub fn resolver(self: &Arc<Self>) -> FontResolverFn {
        let stand_ins = self.clone();
        Arc::new(move |query| {
            Some(match query {
                FontQuery::Standard(font) => font.get_font_data(),
                FontQuery::Fallback(font) => {
                    let collection = font.character_collection.as_ref();
                    let installed = collection.and_then(|it| stand_ins.installed_for(&it.family));
                    installed.unwrap_or_else(|| font.pick_standard_font().get_font_data())
                }
            })
        })
    }

    pub fn has_missed(&self) -> bool {
        self.has_missed.load(Ordering::Relaxed)
    }

    /// A font's file, and its index there.
    fn installed_for(&self, script: &CidFamily) -> Option<(FontData, u32)> {
        let names = match script {
            CidFamily::AdobeGB1 => SIMPLIFIED,
            CidFamily::AdobeCNS1 => TRADITIONAL,
            CidFamily::AdobeJapan1 => JAPANESE,
            CidFamily::AdobeKorea1 => KOREAN,
            _ => return None,
        };
        let installed = self.installed.get_or_init(fonts::installed);
        let face = fonts::first_of(installed, &[names, FOR_ALL].concat());
        let copied = |file: &[u8], index| (Arc::new(file.to_vec()) as FontData, index);
        let found = face.and_then(|face| installed.with_face_data(face.id, copied));
        self.has_missed.fetch_or(found.is_none(), Ordering::Relaxed);
        found
    }
}
