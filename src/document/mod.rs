//! From a file to its pages. A [`Document`] is any file that we read, even a single picture.
//!
//! Still PNG, JPEG, WebP, GIF and BMP files are left to `picture`, to be decoded in this process.
//! All others are decoded in a `worker` or by ffmpeg: first to an [`Outline`] of the pages that
//! are wanted, and only on demand to a [`Raster`] of one.

mod animation;
mod canvas;
mod faults;
mod fonts;
mod format;
mod frames;
mod heif;
mod opener;
mod outline;
mod pages;
mod pdf;
mod process;
mod programs;
mod svg;
mod thumbnail;
mod tiff;
mod video;
mod worker;

use bytes::Bytes;
pub use format::{
    DOCUMENT_EXTENSIONS, Format, PICTURE_EXTENSIONS, has_document_extension, has_image_extension,
    has_paged_extension,
};
use image::ImageFormat;
pub use opener::Opener;
pub use outline::{
    Block, Choice, Gap, Outline, Print, Raster, Sheet, Word, check_size, upright_size,
};
pub use pages::{Budget, Pages};
pub use process::TIME_LIMIT;
pub use programs::Programs;
pub use worker::serve as serve_as_decoder;

use self::{
    video::Video,
    worker::{Job, Reply, Request},
};
use crate::error::Result;

/// A file of a known format, within the limit on bytes. Nothing of it has been decoded.
pub struct Document {
    sha256: String,
    format: Format,
    content: Content,
    max_pixels: u64,
    programs: Programs,
}

enum Content {
    /// One picture of a common format.
    Still(Bytes, ImageFormat),
    Other(Bytes),
    /// Too large for memory, so it stays on disk.
    Video(Video),
}

impl Document {
    pub fn sha256(&self) -> &str {
        &self.sha256
    }

    pub fn format(&self) -> Format {
        self.format
    }

    pub fn max_pixels(&self) -> u64 {
        self.max_pixels
    }

    /// What is held in memory: the whole file, unless it is a video.
    pub fn bytes(&self) -> &[u8] {
        match &self.content {
            Content::Still(bytes, _) | Content::Other(bytes) => bytes,
            Content::Video(_) => &[],
        }
    }

    /// Set if the file is one picture that `image` decodes. It then has no outline.
    pub fn as_still(&self) -> Option<(Bytes, ImageFormat)> {
        match &self.content {
            Content::Still(bytes, format) => Some((bytes.clone(), *format)),
            Content::Other(_) | Content::Video(_) => None,
        }
    }

    /// Blocks.
    pub fn outline(&self, choice: &Choice) -> Result<Outline> {
        if let Content::Video(video) = &self.content {
            return video.outline(choice, self.max_pixels);
        }
        match self.ask_worker(Job::Outline(choice.clone()))? {
            Reply::Outline(outline) => Ok(outline),
            Reply::Raster(_) => Err(self.format.crashed()),
        }
    }

    /// For a page of an outline. Blocks.
    pub fn render(&self, page: u32) -> Result<Raster> {
        if let Content::Video(video) = &self.content {
            return video.render(page);
        }
        match self.ask_worker(Job::Render { page })? {
            Reply::Raster(raster) => Ok(raster),
            Reply::Outline(_) => Err(self.format.crashed()),
        }
    }

    fn ask_worker(&self, job: Job) -> Result<Reply> {
        let (Content::Still(file, _) | Content::Other(file)) = &self.content else {
            unreachable!("ffmpeg decodes videos");
        };
        let request = Request {
            format: self.format,
            max_pixels: self.max_pixels,
            job,
        };
        worker::ask(self.programs.own(), &request, file.clone())
    }
}
