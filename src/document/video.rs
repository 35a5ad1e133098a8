//! The frames of a video, from ffmpeg. A video counts as five frames a second, whatever its own rate.

use std::{
    ffi::OsString,
    fs::{self, Metadata},
    io::{self, BufRead, BufReader, Read, Write},
    path::{Path, PathBuf},
    process::ChildStdout,
    sync::OnceLock,
    time::SystemTime,
};

use tempfile::{NamedTempFile, TempPath};

use super::{
    format::{Container, Format},
    frames::{Frame, Picker},
    outline::{Choice, Gap, Outline, Raster, Sheet, check_size},
    pages::Pages,
    process::{self, Finished, Stopped, TIME_LIMIT},
    programs::Programs,
    thumbnail::Thumbnail,
};
use crate::{
    error::{Code, Failure, Result},
    text::one_line,
};

const FRAME_MILLIS: u32 = 200;
/// Gives each tick the frame that is on screen then. Recorders write none while nothing changes,
/// so the last is repeated, and the one before the start is kept.
const SAMPLING: &str = "tpad=stop=-1:stop_mode=clone,fps=5:round=up:start_time=0";
/// A new key frame moves a cell by about so many levels.
const NOISE: u8 = 14;

pub(super) struct Video {
    path: PathBuf,
    /// As it was when it was hashed.
    stamp: (u64, Option<SystemTime>),
    container: Container,
    programs: Programs,
    facts: OnceLock<Result<Facts>>,
    _temporary: Option<TempPath>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Facts {
    /// The index of the stream with the most frames. Another may be a cover.
    stream: usize,
    count: u32,
    /// Upright.
    size: (u32, u32),
}

impl Video {
    pub fn at(path: &Path, metadata: &Metadata, container: Container, programs: Programs) -> Self {
        Self {
            path: path.into(),
            stamp: stamp_of(metadata),
            container,
            programs,
            facts: OnceLock::new(),
            _temporary: None,
        }
    }

    /// ffmpeg has to seek, so bytes go to a private file, for as long as they are in use.
    pub fn spooled(bytes: &[u8], container: Container, programs: Programs) -> io::Result<Self> {
        let mut file = NamedTempFile::with_prefix("pi-vision-")?;
        file.write_all(bytes)?;
        let path = file.into_temp_path();
        let video = Self::at(&path, &fs::metadata(&path)?, container, programs);
        Ok(Self {
            _temporary: Some(path),
            ..video
        })
    }

    pub fn outline(&self, choice: &Choice, max_pixels: u64) -> Result<Outline> {
        let facts = self.facts.get_or_init(|| self.probe(max_pixels)).clone()?;
        let wanted = Pages::among(choice.pages.as_ref(), facts.count)?;
        if choice.names_all_of(&wanted) {
            return Ok(Outline {
                count: facts.count,
                sheets: wanted.iter().map(|number| facts.sheet(number)).collect(),
                ..Outline::default()
            });
        }
        self.scan(facts, wanted, choice)
    }

    pub fn render(&self, number: u32) -> Result<Raster> {
        let facts = self.facts.get().expect("an outline came first").clone()?;
        let (width, height) = facts.size;
        let mut raster = Raster {
            size: facts.size,
            ..Raster::default()
        };
        let mut samples = vec![0; raster.expected_len()];
        let output = format!(
            "-map 0:V:{} -vf scale={width}:{height},{SAMPLING} -frames:v 1 -pix_fmt rgb24 -f rawvideo",
            facts.stream
        );
        let finished = self.ffmpeg(number, &output, move |mut stdout| {
            stdout.read_exact(&mut samples).map(|()| samples)
        })?;
        raster.samples = self.output_of(finished)?;
        Ok(raster)
    }

    fn probe(&self, max_pixels: u64) -> Result<Facts> {
        // A browser's recordings state no duration, so the packets are listed.
        let listing = self.ffmpeg(1, "-map 0:V -c copy -f framecrc", longest_stream)?;
        let Stream {
            index,
            seconds,
            size,
        } = self.output_of(listing)?;
        check_size(size, max_pixels)?;
        // Only a decoded frame shows how it is turned.
        let first = format!("-map 0:V:{index} -frames:v 1 -c:v pgm -pix_fmt gray -f image2pipe");
        let size = self.output_of(self.ffmpeg(1, &first, size_in_pgm)?)?;
        let last_tick = (seconds * 1000.0 / f64::from(FRAME_MILLIS) - 1e-6).ceil() as u32;
        Ok(Facts {
            stream: index,
            count: last_tick.saturating_add(1),
            size,
        })
    }

    fn scan(&self, facts: Facts, wanted: Pages, choice: &Choice) -> Result<Outline> {
        let first = wanted.iter().next().expect("some are wanted");
        let last = wanted.iter().next_back().expect("some are wanted");
        let (width, height) = Thumbnail::size_for(facts.size);
        let output = format!(
            "-map 0:V:{} -vf scale={}:{},{SAMPLING},scale={width}:{height}:flags=area -frames:v {} -pix_fmt gbrp -f rawvideo",
            facts.stream,
            facts.size.0,
            facts.size.1,
            last - first + 1
        );
        let mut picker = Picker::new(choice, NOISE);
        let listed = wanted.clone();
        let finished = self.ffmpeg(first, &output, move |mut stdout| {
            let mut reached = first - 1;
            while reached < last && picker.has_time() {
                let thumbnail = read_thumbnail(&mut stdout, width as usize * height as usize)?;
                reached += 1;
                if listed.contains(reached) {
                    picker.add(Frame {
                        thumbnail,
                        shown_for_millis: FRAME_MILLIS,
                        content: reached,
                    });
                }
            }
            Ok((picker, reached))
        })?;
        let has_complained = !finished.complaints.is_empty();
        let (picker, reached) = self.output_of(finished)?;

        let scanned = picker.frames_seen();
        let mut sheets: Vec<Sheet> = picker
            .finish()
            .into_iter()
            .map(|it| facts.sheet(it))
            .collect();
        // It also complains when we stop listening.
        if let Some(sheet) = sheets
            .last_mut()
            .filter(|_| has_complained && reached == last)
        {
            sheet.gaps.push(Gap::Undecodable);
        }
        Ok(Outline {
            count: facts.count,
            picked_from: Some(scanned).filter(|&scanned| scanned > sheets.len()),
            sheets,
            unseen: wanted.after(reached),
        })
    }

    /// Starts at frame `from`. `output` holds ffmpeg's options, with a space between them.
    fn ffmpeg<T: Send + 'static>(
        &self,
        from: u32,
        output: &str,
        read: impl FnOnce(BufReader<ChildStdout>) -> io::Result<T> + Send + 'static,
    ) -> Result<Finished<T>> {
        let mut command = self.programs.ffmpeg().ok_or_else(not_installed)?;
        if !fs::metadata(&self.path).is_ok_and(|now| stamp_of(&now) == self.stamp) {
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
        // With the demuxer named, no playlist can lead ffmpeg to another file or to the network.
        command.args([
            "-nostdin",
            "-v",
            "error",
            "-protocol_whitelist",
            "file",
            "-f",
            demuxer,
        ]);
        if from > 1 {
            command.args(["-noaccurate_seek", "-ss", &format!("{}ms", millis_of(from))]);
        }
        // A shared window may change its size, and the sampling must not start again then.
        command.args(["-reinit_filter", "0"]);
        command
            .arg("-i")
            .arg(source)
            .args(output.split(' '))
            .arg("pipe:1");
        process::run(command, Vec::new(), TIME_LIMIT, read).map_err(|stopped| match stopped {
            Stopped::NotStarted(_) => not_installed(),
            Stopped::OutOfTime => Format::Video(self.container).too_slow(),
        })
    }

    fn output_of<T>(&self, finished: Finished<T>) -> Result<T> {
        finished.output.map_err(|_| {
            let complaint = finished.complaints.lines().next().unwrap_or("no frames");
            // Its lines may start with a name and an address in brackets.
            let complaint = complaint
                .rsplit_once("] ")
                .map_or(complaint, |(_, words)| words);
            let cause = format!("ffmpeg cannot read the video: {}", one_line(complaint, 200));
            Code::InvalidImage.with_fix(
                cause,
                "Check that it plays, and that it was saved to its end.",
            )
        })
    }
}

impl Facts {
    fn sheet(&self, number: u32) -> Sheet {
        Sheet {
            millis: Some(millis_of(number)),
            ..Sheet::new(number, self.size)
        }
    }
}

fn not_installed() -> Failure {
    Code::UnsupportedFormat.with_fix(
        "A video is read with ffmpeg, which is not on PATH",
        "Install it: `brew install ffmpeg`, `apt install ffmpeg` or `winget install ffmpeg`.",
    )
}

fn stamp_of(metadata: &Metadata) -> (u64, Option<SystemTime>) {
    (metadata.len(), metadata.modified().ok())
}

fn millis_of(number: u32) -> u64 {
    u64::from(number - 1) * u64::from(FRAME_MILLIS)
}

fn read_thumbnail(source: &mut impl Read, cells: usize) -> io::Result<Thumbnail> {
    let mut planes = [(); 3].map(|()| vec![0; cells]);
    planes
        .iter_mut()
        .try_for_each(|plane| source.read_exact(plane))?;
    Ok(Thumbnail::of_planes(planes))
}

fn size_in_pgm(source: impl BufRead) -> io::Result<(u32, u32)> {
    let line = source
        .lines()
        .nth(1)
        .ok_or(io::ErrorKind::UnexpectedEof)??;
    Ok(pair_in(&line, ' ').ok_or(io::ErrorKind::InvalidData)?)
}

fn pair_in(text: &str, separator: char) -> Option<(u32, u32)> {
    let (first, second) = text.trim().split_once(separator)?;
    Some((first.parse().ok()?, second.parse().ok()?))
}

#[derive(Debug, PartialEq)]
struct Stream {
    index: usize,
    /// When its last frame appears.
    seconds: f64,
    size: (u32, u32),
}

/// Reads ffmpeg's `framecrc`: headers such as `#tb 0: 1/600`, then `stream, dts, pts, …` for each
/// packet.
fn longest_stream(listing: impl BufRead) -> io::Result<Stream> {
    let mut time_bases = Vec::new();
    let mut sizes = Vec::new();
    let mut last_times: Vec<Option<i64>> = Vec::new();
    for line in listing.lines() {
        let line = line?;
        let value = line.split_once(':').map_or("", |(_, value)| value);
        if line.starts_with("#tb") {
            time_bases.extend(pair_in(value, '/'));
            last_times.push(None);
        } else if line.starts_with("#dimensions") {
            sizes.extend(pair_in(value, 'x'));
        } else if let [Ok(index), Ok(dts), Ok(pts)] = line
            .split(',')
            .take(3)
            .map(|it| it.trim().parse::<i64>())
            .collect::<Vec<_>>()[..]
            && let Some(last) = last_times.get_mut(index as usize)
        {
            *last = (*last).max(Some(pts.max(dts)));
        }
    }
    let streams = time_bases
        .into_iter()
        .zip(sizes)
        .zip(last_times)
        .enumerate();
    let streams = streams.filter_map(|(index, (((numerator, denominator), size), last))| {
        let seconds = last? as f64 * f64::from(numerator) / f64::from(denominator.max(1));
        Some(Stream {
            index,
            seconds,
            size,
        })
    });
    let longest = streams.rev().max_by(|a, b| a.seconds.total_cmp(&b.seconds));
    Ok(longest.ok_or(io::ErrorKind::InvalidData)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    const LISTING: &str = "#software: Lavf\n#tb 0: 1/1\n#dimensions 0: 8x8\n#tb 1: 1/600\n\
        #dimensions 1: 640x360\n0, 0, 0, 1, 9, 0x1\n1, -20, 0, 20, 9, 0x1\n1, 0, 1500, 20, 9, 0x1, F=0x0\n\
        1, 20, 600, 20, 9, 0x1\n";

    #[test]
    fn the_longest_stream_is_taken_and_not_a_cover() {
        let expected = Stream {
            index: 1,
            seconds: 2.5,
            size: (640, 360),
        };
        assert_eq!(longest_stream(LISTING.as_bytes()).unwrap(), expected);
        assert!(longest_stream(&b"#tb 0: 1/600\n#dimensions 0: 8x8\n"[..]).is_err());
    }

    #[test]
    fn a_garbled_listing_gives_a_time_or_an_error() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let mut listing = LISTING.as_bytes().to_vec();
            for _ in 0..3 {
                listing[random.usize(..LISTING.len())] = random.choice(*b"0-9,\n/").unwrap();
            }
            assert!(longest_stream(&listing[..]).map_or(true, |it| it.seconds.is_finite()));
        }
    }
}
