//! From a document to a checked [`Picture`], and from there to uploads and copies.

mod colour;
mod container;
pub mod copy;
mod decode;
pub mod digits;
mod encode;
mod fit;
mod jpeg;
mod palette;
mod prepare;
mod profile;
pub mod regions;
mod selection;
mod slices;
mod transparency;
mod view;
mod workers;

use std::{fmt, sync::Arc};

pub use colour::luma;
pub use encode::{Upload, resize};
pub use fit::Fit;
use image::metadata::Orientation;
use parking_lot::Mutex;
pub use prepare::{MAX_SLICES, Note, Piece, Prepared};
pub use regions::{Point, Rect};
pub use selection::Selection;
pub use view::{Pixels, View};

use self::decode::Encoded;
use crate::{
    document::{Document, Format, Gap, Print},
    error::{Code, Result},
};

/// One picture, page or frame, within the limits. Its pixels have not been decoded.
pub struct Picture {
    document: Arc<Document>,
    page: Option<Page>,
    /// Width and height once upright.
    size: (u32, u32),
    /// `None` if the document has to draw it.
    encoded: Option<Encoded>,
    print: Option<Print>,
    /// Some show only when it is drawn.
    gaps: Mutex<Vec<Gap>>,
}

/// A picture's place in a file that has several.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Page {
    /// From 1.
    pub number: u32,
    pub count: u32,
    /// When it appears, if it is a frame.
    pub millis: Option<u64>,
}

impl Picture {
    pub fn document(&self) -> &Arc<Document> {
        &self.document
    }

    /// Of the whole file.
    pub fn sha256(&self) -> &str {
        self.document.sha256()
    }

    /// `None` for a file with only one.
    pub fn page(&self) -> Option<Page> {
        self.page
    }

    pub fn size(&self) -> (u32, u32) {
        self.size
    }

    /// A PDF page's own text.
    pub fn print(&self) -> Option<&Print> {
        self.print.as_ref()
    }

    /// What its pixels are known by now not to show.
    pub fn gaps(&self) -> Vec<Note> {
        self.gaps.lock().iter().copied().map(Note::Gap).collect()
    }

    /// Whether its compression has changed pixels.
    pub fn is_lossy(&self) -> bool {
        match self.document.format() {
            Format::WebP => memchr::memmem::find(self.document.bytes(), b"VP8L").is_none(),
            Format::Video(_) => true,
            format => format.is_for_photos(),
        }
    }

    /// What still has to be done to its decoded pixels.
    fn orientation(&self) -> Orientation {
        self.encoded
            .as_ref()
            .map_or(Orientation::NoTransforms, |it| it.orientation)
    }

    /// The decoder's output, and as much again for a converted or turned copy.
    fn memory_needed(&self) -> u64 {
        let rgba_bytes = Rect::whole(self.size).size() * 4;
        self.encoded
            .as_ref()
            .map_or(rgba_bytes, |it| it.decoded_bytes)
            + rgba_bytes
    }
}

impl Page {
    pub fn time(&self) -> Option<String> {
        self.millis
            .map(|millis| format!("{} s", millis as f64 / 1000.0))
    }
}

impl fmt::Display for Page {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = format!("{}/{}", self.number, self.count);
        f.write_str(&match self.time() {
            Some(time) => format!("frame {place} at {time}"),
            None => format!("page {place}"),
        })
    }
}

/// Bare, or as a data URL.
pub fn decode_base64(text: &[u8]) -> Result<Vec<u8>> {
    let in_url = text
        .strip_prefix(b"data:")
        .and_then(|url| url.splitn(2, |&byte| byte == b',').nth(1));
    base64_simd::forgiving_decode_to_vec(in_url.unwrap_or(text))
        .map_err(|_| Code::InvalidImage.because("The image data is not base64"))
}
