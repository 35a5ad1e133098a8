//! Checks a file's format and length, and hashes it.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{self, Read},
    path::Path,
    sync::Arc,
};

use bytes::Bytes;

use super::{
    Content, Document, animation,
    format::{Container, Format, HEAD_BYTES, has_brand},
    programs::Programs,
    video::{Video, VideoFile},
};
use crate::{
    config::Limits,
    error::{Code, Failure, Result},
    platform,
    secret::{sha256_hex, sha256_of_stream},
};

const MAX_PDF_BYTES: u64 = 256 << 20;
const MAX_VIDEO_BYTES: u64 = 4 << 30;

/// Each of its methods blocks.
#[derive(Clone)]
pub struct Opener {
    pub limits: Limits,
    pub programs: Programs,
}

impl Opener {
    /// `variables` are the caller's environment.
    pub fn new(limits: Limits, variables: &BTreeMap<String, String>) -> Self {
        Self {
            limits,
            programs: Programs::new(platform::own_program(), variables),
        }
    }

    pub fn open(&self, path: &Path) -> Result<Arc<Document>> {
        let unreadable =
            |error| Code::FileNotFound.because(format!("Cannot read {}: {error}", path.display()));
        // Before opening: opening a FIFO would wait for ever.
        let metadata = fs::metadata(path).map_err(unreadable)?;
        if !metadata.is_file() {
            return Err(
                Code::FileNotFound.because(format!("{} is not a regular file", path.display()))
            );
        }
        let mut file = File::open(path).map_err(unreadable)?;
        let mut head = read_head(&mut file)?;
        let format = Format::of(&head)?;
        self.check_length(metadata.len(), format)?;
        if let Format::Video(container) = format {
            let sha256 = sha256_of_stream(head.chain(file)).map_err(unreadable)?;
            let file = VideoFile::at(path, &metadata, container, self.programs.clone());
            let video = Video::new(file);
            return Ok(self.document(sha256, format, Content::Video(video)));
        }
        head.reserve(metadata.len() as usize);
        self.read_rest(head, file, format)
    }

    /// For a stream, of which no more than the limit is read.
    pub fn read(&self, mut source: impl Read) -> Result<Arc<Document>> {
        let head = read_head(&mut source)?;
        let format = Format::of(&head)?;
        self.read_rest(head, source, format)
    }

    pub fn check(&self, bytes: Bytes) -> Result<Arc<Document>> {
        let format = Format::of(&bytes)?;
        self.check_length(bytes.len() as u64, format)?;
        let sha256 = sha256_hex(&bytes);
        let is_moving_avif = has_brand(&bytes, &["avis"]) && self.programs.ffmpeg().is_some();
        let content = match (format, format.common()) {
            (Format::Video(container), _) => self.spooled(&bytes, container)?,
            _ if is_moving_avif => self.spooled(&bytes, Container::Mov)?,
            (_, Some(common)) if animation::frame_count(&bytes, format) <= 1 => {
                Content::Still(bytes, common)
            }
            _ => Content::Other(bytes),
        };
        Ok(self.document(sha256, format, content))
    }

    fn read_rest(
        &self,
        mut bytes: Vec<u8>,
        rest: impl Read,
        format: Format,
    ) -> Result<Arc<Document>> {
        // It is held in memory, so even a video may be no larger than a PDF.
        let limit = self.max_bytes(format).min(MAX_PDF_BYTES);
        rest.take(limit + 1)
            .read_to_end(&mut bytes)
            .map_err(unreadable)?;
        if bytes.len() as u64 > limit {
            return Err(too_long(format, limit));
        }
        self.check(bytes.into())
    }

    fn spooled(&self, bytes: &[u8], container: Container) -> Result<Content> {
        let file = VideoFile::spooled(bytes, container, self.programs.clone())
            .map_err(|error| Failure::storage(&std::env::temp_dir(), error))?;
        Ok(Content::Video(Video::new(file)))
    }

    fn document(&self, sha256: String, format: Format, content: Content) -> Arc<Document> {
        let max_pixels = if format.is_for_photos() {
            self.limits.max_photo_pixels
        } else {
            self.limits.max_pixels
        };
        Arc::new(Document {
            sha256,
            format,
            content,
            max_pixels,
            programs: self.programs.clone(),
        })
    }

    fn max_bytes(&self, format: Format) -> u64 {
        match format {
            Format::Pdf => MAX_PDF_BYTES,
            Format::Video(_) => MAX_VIDEO_BYTES,
            _ => self.limits.max_bytes,
        }
    }

    fn check_length(&self, length: u64, format: Format) -> Result<()> {
        let limit = self.max_bytes(format);
        if length > limit {
            return Err(too_long(format, limit));
        }
        Ok(())
    }
}

fn read_head(source: &mut impl Read) -> Result<Vec<u8>> {
    let mut head = Vec::new();
    source
        .take(HEAD_BYTES as u64)
        .read_to_end(&mut head)
        .map_err(unreadable)?;
    Ok(head)
}

fn unreadable(error: io::Error) -> Failure {
    Code::FileNotFound.because(format!("Cannot read the image: {error}"))
}

fn too_long(format: Format, limit: u64) -> Failure {
    let cause = format!("The {format} is over the limit of {limit} bytes");
    match format {
        Format::Pdf | Format::Video(_) => {
            Code::ImageTooLarge.with_fix(cause, "Save the part that matters as a file of its own.")
        }
        _ => Code::ImageTooLarge.with_fix(cause, "Shrink it, or raise maxImageBytes."),
    }
}
