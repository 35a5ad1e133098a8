//! Runs ffmpeg on one file.

use std::{
    ffi::OsString,
    fs::{self, Metadata},
    io::{self, BufReader, Write},
    path::{Path, PathBuf},
    process::ChildStdout,
    time::SystemTime,
};

use tempfile::{NamedTempFile, TempPath};

use crate::{
    document::{
        format::{Container, Format},
        process::{self, Finished, Stopped, TIME_LIMIT},
        programs::Programs,
    },
    error::{Code, Failure, Result},
    text::one_line,
};

pub struct VideoFile {
    path: PathBuf,
    /// As it was when it was hashed.
    stamp: Stamp,
    container: Container,
    programs: Programs,
    _temporary: Option<TempPath>,
}

/// Of a run whose output could be read.
pub(super) struct Output<T> {
    pub value: T,
    pub has_complained: bool,
}

#[derive(PartialEq)]
struct Stamp {
    length: u64,
    modified: Option<SystemTime>,
}

impl Stamp {
    fn of(metadata: &Metadata) -> Self {
        Self {
            length: metadata.len(),
            modified: metadata.modified().ok(),
        }
    }
}

impl VideoFile {
    pub fn at(path: &Path, metadata: &Metadata, container: Container, programs: Programs) -> Self {
        Self {
            path: path.into(),
            stamp: Stamp::of(metadata),
            container,
            programs,
            _temporary: None,
        }
    }

    /// ffmpeg has to seek, so bytes go to a private file, for as long as they are in use.
    pub fn spooled(bytes: &[u8], container: Container, programs: Programs) -> io::Result<Self> {
        let mut file = NamedTempFile::with_prefix("pi-vision-")?;
        file.write_all(bytes)?;
        let path = file.into_temp_path();
        let spooled = Self::at(&path, &fs::metadata(&path)?, container, programs);
        Ok(Self {
            _temporary: Some(path),
            ..spooled
        })
    }

    /// `options` are for ffmpeg's output, with a space between them.
    pub(super) fn run<T: Send + 'static>(
        &self,
        start_millis: u64,
        options: &str,
        read: impl FnOnce(BufReader<ChildStdout>) -> io::Result<T> + Send + 'static,
    ) -> Result<Output<T>> {
        let mut command = self.programs.ffmpeg().ok_or_else(not_installed)?;
        if !fs::metadata(&self.path).is_ok_and(|now| Stamp::of(&now) == self.stamp) {
            return Err(
                Code::InvalidImage.with_fix("The file changed during the run", "Read it again.")
            );
        }
        let demuxer = match self.container {
            Container::Mov => "mov",
            Container::Matroska => "matroska",
            Container::Avi => "avi",
        };
        let mut source = OsString::from("file:");
        source.push(&self.path);
        command.args(["-nostdin", "-v", "error"]);
        // With the demuxer named, no playlist can lead ffmpeg to another file or to the network.
        command.args(["-protocol_whitelist", "file", "-f", demuxer]);
        if start_millis > 0 {
            command.args(["-noaccurate_seek", "-ss", &format!("{start_millis}ms")]);
        }
        // A shared window may change its size, and the sampling must not start again then.
        command.args(["-reinit_filter", "0"]);
        command
            .arg("-i")
            .arg(source)
            .args(options.split(' '))
            .arg("pipe:1");
        let finished = process::run(command, Vec::new(), TIME_LIMIT, read);
        let Finished { output, complaints } = finished.map_err(|stopped| match stopped {
            Stopped::NotStarted(_) => not_installed(),
            Stopped::OutOfTime => Format::Video(self.container).too_slow(),
        })?;
        Ok(Output {
            value: output.map_err(|_| unreadable(&complaints))?,
            has_complained: !complaints.is_empty(),
        })
    }
}

fn not_installed() -> Failure {
    Code::UnsupportedFormat.with_fix(
        "A video is read with ffmpeg, which is not on PATH",
        "Install it: `brew install ffmpeg`, `apt install ffmpeg` or `winget install ffmpeg`.",
    )
}

fn unreadable(complaints: &str) -> Failure {
    let line = complaints.lines().next().unwrap_or("no frames");
    // It may start with a name and an address in brackets.
    let complaint = line.rsplit_once("] ").map_or(line, |(_, words)| words);
    Code::InvalidImage.with_fix(
        format!("ffmpeg cannot read the video: {}", one_line(complaint, 200)),
        "Check that it plays, and that it was saved to its end.",
    )
}
