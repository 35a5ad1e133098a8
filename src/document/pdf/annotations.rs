//! What a page holds besides its drawing, and a viewer shows by itself or on a click.

use hayro::{
    hayro_syntax::{
        object::{self, Array, Dict, Name},
        page::Page,
    },
    kurbo::Rect,
};

/// What PDF's own encoding has from 0x80 on. From 0xa1 on, it is Latin-1.
const UPPER_SIGNS: &str = "•†‡…—–ƒ⁄‹›−‰„“”‘’‚™ﬁﬂŁŒŠŸŽıłœšž\u{fffd}€";

fn annotations_of<'a>(page: &Page<'a>) -> Vec<Dict<'a>> {
    page.raw()
        .get::<Array>("Annots")
        .map_or(Vec::new(), |all| all.iter().collect())
}

/// Comments, and the values of fields that have no drawing of their own.
pub(super) fn remarks_on(page: &Page) -> Vec<String> {
    annotations_of(page).iter().filter_map(remark_in).collect()
}

fn remark_in(annotation: &Dict) -> Option<String> {
    let is_drawn = annotation.contains_key("AP");
    match annotation.get::<Name>("Subtype")?.as_str() {
        "Link" | "Popup" => None,
        "Widget" | "FreeText" if is_drawn => None,
        "Widget" => {
            let parent = annotation.get::<Dict>("Parent");
            let of_field =
                |key| text_in(annotation, key).or_else(|| text_in(parent.as_ref()?, key));
            Some(format!(
                "field {}: {}",
                of_field("T").unwrap_or_default(),
                of_field("V")?
            ))
        }
        _ => Some(format!("comment: {}", text_in(annotation, "Contents")?)),
    }
}

/// The lines that a viewer would draw for each strike-out, in the page's points.
pub(super) fn strikes_on(page: &Page) -> Vec<Rect> {
    let mut lines = Vec::new();
    for annotation in annotations_of(page) {
        if annotation
            .get::<Name>("Subtype")
            .is_some_and(|it| it.as_str() == "StrikeOut")
        {
            let corners = annotation.get::<Vec<f64>>("QuadPoints").unwrap_or_default();
            for &[x0, y0, x1, _, _, y2, _, _] in corners.as_chunks().0 {
                let middle = y2.min(y0) + (y0 - y2).abs() * 0.43;
                lines.push(Rect::new(x0, middle, x1, middle));
            }
        }
    }
    lines
}

fn text_in(dictionary: &Dict, key: &str) -> Option<String> {
    let text = match dictionary.get::<object::String>(key) {
        Some(string) => decoded(string.as_bytes()),
        None => dictionary.get::<Name>(key)?.as_str().to_owned(),
    };
    Some(text.trim().to_owned()).filter(|text| !text.is_empty())
}

/// UTF-16 and UTF-8 start with a mark.
fn decoded(bytes: &[u8]) -> String {
    if let Some((encoding, _)) = encoding_rs::Encoding::for_bom(bytes) {
        return encoding.decode(bytes).0.into();
    }
    let upper_sign = |byte: u8| UPPER_SIGNS.chars().nth(byte.checked_sub(0x80)?.into());
    bytes
        .iter()
        .map(|&byte| upper_sign(byte).unwrap_or(byte.into()))
        .collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_comment_is_read_in_each_of_its_encodings() {
        assert_eq!(super::decoded(b"\x8dq\x8e \x84 \xa05 \xe9"), "“q” — €5 é");
        assert_eq!(super::decoded(b"\xfe\xff\x4e\x2d"), "中");
    }
}
