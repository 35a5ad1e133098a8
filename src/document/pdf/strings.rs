//! The text in a PDF's own dictionaries, as opposed to that on its pages.

use hayro::hayro_syntax::object::{Dict, Object};

/// What PDF's own encoding has from 0x80 on. From 0xa1 on, it is Latin-1.
const UPPER_SIGNS: &str = "•†‡…—–ƒ⁄‹›−‰„“”‘’‚™ﬁﬂŁŒŠŸŽıłœšž\u{fffd}€";

/// `None` if it is blank.
pub(super) fn text_in(dictionary: &Dict, key: &str) -> Option<String> {
    let text = match dictionary.get::<Object>(key)? {
        Object::Array(list) => Vec::from_iter(list.iter().filter_map(text_of)).join(", "),
        one => text_of(one)?,
    };
    Some(text.trim().to_owned()).filter(|text| !text.is_empty())
}

fn text_of(object: Object) -> Option<String> {
    match object {
        Object::String(string) => Some(decoded(string.as_bytes())),
        Object::Name(name) => Some(name.as_str().to_owned()),
        _ => None,
    }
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
