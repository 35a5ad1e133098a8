//! This machine's fonts, for text whose file does not bring its own.

use resvg::usvg::fontdb::{Database, FaceInfo, Family, Query};

pub(super) fn installed() -> Database {
    let mut fonts = Database::new();
    fonts.load_system_fonts();
    fonts
}

/// The regular face of the first of these families that is there.
pub(super) fn first_of<'a>(fonts: &'a Database, names: &[&str]) -> Option<&'a FaceInfo> {
    let families: Vec<Family> = names.iter().map(|name| Family::Name(name)).collect();
    let query = Query {
        families: &families,
        ..Query::default()
    };
    fonts.face(fonts.query(&query)?)
}
