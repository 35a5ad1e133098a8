//! Finds values in JSON by their place in its bytes, so that all around them can stay as it is.
//!
//! Nothing is built in memory, and nothing is validated: the upstream is the judge of that.

use std::{borrow::Cow, cell::RefCell, collections::HashMap, ops::Range};

use memchr::memchr;

/// Going down a level passes over the same strings again, so the ends of long ones are kept.
const LONG_STRING_BYTES: usize = 1024;

/// No question is longer, and searching all of a pasted file for one would take seconds.
pub(super) const MAX_TEXT_BYTES: usize = 1 << 20;

pub struct Document<'a> {
    bytes: &'a [u8],
    string_ends: RefCell<HashMap<usize, usize>>,
}

#[derive(Clone, Copy)]
pub struct Value<'a> {
    document: &'a Document<'a>,
    start: usize,
    end: usize,
}

impl<'a> Document<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self {
            bytes,
            string_ends: RefCell::default(),
        }
    }

    /// Taken to reach to the last byte, which saves one pass.
    pub fn root(&'a self) -> Value<'a> {
        let byte_order_mark = self.bytes.strip_prefix("\u{feff}".as_bytes());
        Value {
            document: self,
            start: self.skip_separators(byte_order_mark.map_or(0, |_| 3)),
            end: self.bytes.len(),
        }
    }

    fn skip_separators(&self, from: usize) -> usize {
        let is_separator = |byte: &&u8| byte.is_ascii_whitespace() || matches!(byte, b',' | b':');
        from + self.bytes[from..].iter().take_while(is_separator).count()
    }

    /// `None` at a closing bracket, and where the bytes end too soon.
    fn value_at(&'a self, from: usize) -> Option<Value<'a>> {
        let start = self.skip_separators(from);
        let end = match self.bytes.get(start)? {
            b'"' => self.string_end(start)?,
            b'{' | b'[' => self.container_end(start)?,
            b'}' | b']' => return None,
            _ => self.scalar_end(start)?,
        };
        Some(Value {
            document: self,
            start,
            end,
        })
    }

    /// Of a number, a boolean or null.
    fn scalar_end(&self, start: usize) -> Option<usize> {
        let is_delimiter = |byte| b",}] \t\r\n".contains(byte);
        let length = self.bytes[start..].iter().position(is_delimiter)?;
        Some(start + length)
    }

    fn container_end(&self, start: usize) -> Option<usize> {
        let mut depth = 0_usize;
        let mut at = start;
        loop {
            match self.bytes.get(at)? {
                b'"' => at = self.string_end(at)? - 1,
                b'{' | b'[' => depth += 1,
                b'}' | b']' if depth == 1 => return Some(at + 1),
                b'}' | b']' => depth -= 1,
                _ => {}
            }
            at += 1;
        }
    }

    fn string_end(&self, start: usize) -> Option<usize> {
        let near = &self.bytes[..self.bytes.len().min(start + LONG_STRING_BYTES)];
        if let Some(end) = after_closing_quote(near, start) {
            return Some(end);
        }
        if let Some(end) = self.string_ends.borrow().get(&start) {
            return Some(*end);
        }
        let end = after_closing_quote(self.bytes, start)?;
        self.string_ends.borrow_mut().insert(start, end);
        Some(end)
    }
}

fn after_closing_quote(bytes: &[u8], opening: usize) -> Option<usize> {
    let mut quote = opening;
    loop {
        quote += 1 + memchr(b'"', &bytes[quote + 1..])?;
        let backslashes = bytes[..quote]
            .iter()
            .rev()
            .take_while(|&&byte| byte == b'\\');
        if backslashes.count() % 2 == 0 {
            return Some(quote + 1);
        }
    }
}

impl<'a> Value<'a> {
    pub fn span(self) -> Range<usize> {
        self.start..self.end
    }

    fn bytes(self) -> &'a [u8] {
        &self.document.bytes[self.span()]
    }

    /// Those of an array or, with keys and values in turn, of an object.
    fn children(self, opening: u8) -> impl Iterator<Item = Self> {
        let mut next = (self.bytes().first() == Some(&opening)).then_some(self.start + 1);
        std::iter::from_fn(move || {
            // In damaged JSON, a child can seem to run on past its parent.
            let child = self
                .document
                .value_at(next.take()?)
                .filter(|child| child.end <= self.end)?;
            next = Some(child.end);
            Some(child)
        })
    }

    /// None unless it is an array.
    pub fn items(self) -> impl Iterator<Item = Self> {
        self.children(b'[')
    }

    /// Where a key is there twice, the first counts.
    pub fn get(self, key: &str) -> Option<Self> {
        let mut children = self.children(b'{');
        loop {
            let name = children.next()?;
            let value = children.next()?;
            if name.text().is_some_and(|name| name == key) {
                return Some(value);
            }
        }
    }

    /// What is between a string's quotes, with its escapes.
    pub fn inside_quotes(self) -> Option<Range<usize>> {
        let is_string = matches!(self.bytes(), [b'"', .., b'"']);
        is_string.then(|| self.start + 1..self.end - 1)
    }

    /// No more than its start, if it is very long.
    pub fn text(self) -> Option<Cow<'a, str>> {
        let mut raw = &self.document.bytes[self.inside_quotes()?];
        if raw.len() > MAX_TEXT_BYTES {
            // Before a space or a backslash that is not itself escaped, no escape is cut in two.
            let is_safe = |pair: &[u8]| pair[0] != b'\\' && matches!(pair[1], b' ' | b'\\');
            let last_safe = raw[..MAX_TEXT_BYTES].windows(2).rposition(is_safe);
            raw = &raw[..last_safe.map_or(MAX_TEXT_BYTES, |at| at + 1)];
        }
        if memchr(b'\\', raw).is_none() {
            return Some(String::from_utf8_lossy(raw));
        }
        // As bytes, since JavaScript writes half a surrogate pair, which no `String` may hold.
        let quoted = [b"\"", raw, b"\""].concat();
        let bytes: serde_bytes::ByteBuf = serde_json::from_slice(&quoted).ok()?;
        Some(String::from_utf8_lossy(&bytes).into_owned().into())
    }

    /// Empty if it is not there, or is no string.
    pub fn text_of(self, key: &str) -> Cow<'a, str> {
        self.get(key).and_then(Self::text).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::random_json;

    fn check(found: Value, expected: &serde_json::Value) {
        let parsed: serde_json::Value = serde_json::from_slice(found.bytes()).unwrap();
        assert_eq!(&parsed, expected);
        assert_eq!(found.text().as_deref(), expected.as_str());
        let items = expected.as_array().cloned().unwrap_or_default();
        assert_eq!(found.items().count(), items.len());
        found
            .items()
            .zip(&items)
            .for_each(|(found, item)| check(found, item));
        for (key, value) in expected.as_object().into_iter().flatten() {
            check(found.get(key).unwrap(), value);
        }
    }

    #[test]
    fn every_value_is_found_where_a_real_parser_has_it() {
        let mut random = fastrand::Rng::with_seed(11);
        for _ in 0..500 {
            let value = serde_json::json!({"root": random_json(&mut random, 4)});
            for text in [value.to_string(), format!("{value:#}")] {
                check(Document::new(text.as_bytes()).root(), &value);
            }
        }
    }

    #[test]
    fn a_very_long_text_is_cut_between_escapes() {
        for start in ["", "a", "ab", "abc"] {
            let whole = format!("{start}{}", "\\\u{1}\n".repeat(200_000));
            let json = serde_json::json!([whole]).to_string();
            let document = Document::new(json.as_bytes());
            let text = document.root().items().next().unwrap().text().unwrap();
            assert!(whole.starts_with(&*text) && (300_000..400_000).contains(&text.len()));
        }
    }

    #[test]
    fn half_a_surrogate_pair_does_not_cost_the_text() {
        let document = Document::new(br#"{"text": "Why \ud83d"}"#);
        assert!(document.root().text_of("text").starts_with("Why "));
    }
}
