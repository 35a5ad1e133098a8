//! The frames of a video, which counts as five frames a second, whatever its own rate.

mod ffmpeg;
mod output;

use std::{
    io::{self, BufReader, Read},
    ops::RangeInclusive,
    process::ChildStdout,
    sync::OnceLock,
};

use image::RgbImage;
use rayon::prelude::*;

pub(super) use self::ffmpeg::VideoFile;
use self::{
    ffmpeg::Output,
    output::{longest_stream, size_in_pgm},
};
use super::{
    frames::{Frame, Picker},
    outline::{Choice, Gap, Outline, Raster, Sheet, check_size},
    pages::Pages,
    thumbnail::Thumbnail,
};
use crate::error::Result;

const FRAME_MILLIS: u32 = 200;
/// Gives each tick the frame that is on screen then. Recorders write none while nothing changes,
/// so the last is repeated, and the one before the start is kept.
const SAMPLING: &str = "tpad=stop=-1:stop_mode=clone,fps=5:round=up:start_time=0";
/// A new key frame moves a cell by about so many levels.
const NOISE: u8 = 14;
/// A scan holds up to 17 frames. Those of more pixels than 4K are decoded again once picked.
const MAX_HELD_PIXELS: u64 = 9_000_000;

pub(super) struct Video {
    file: VideoFile,
    facts: OnceLock<Result<Facts>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Facts {
    /// The index of the longest stream. Another may be a cover.
    stream: usize,
    count: u32,
    /// Upright.
    size: (u32, u32),
}

/// As ffmpeg writes them.
struct Frames {
    stdout: BufReader<ChildStdout>,
    size: (u32, u32),
}

struct Scan {
    picker: Picker<Seen>,
    /// The last frame that was decoded.
    reached: u32,
}

struct Seen {
    number: u32,
    pixels: Option<RgbImage>,
}

impl Video {
    pub fn new(file: VideoFile) -> Self {
        Self {
            file,
            facts: OnceLock::new(),
        }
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
        let frame = self.decode(facts, number..=number, |mut frames| frames.read())?;
        Ok(Raster {
            size: facts.size,
            samples: frame.value.into_raw(),
            ..Raster::default()
        })
    }

    fn probe(&self, max_pixels: u64) -> Result<Facts> {
        // A browser's recordings state no duration, so the packets are listed.
        let list_packets = "-map 0:V -c copy -f framecrc";
        let stream = self.file.run(0, list_packets, longest_stream)?.value;
        check_size(stream.size, max_pixels)?;
        // Only a decoded frame shows how it is turned.
        let first_frame = format!(
            "-map 0:V:{} -frames:v 1 -c:v pgm -pix_fmt gray -f image2pipe",
            stream.index
        );
        let size = self.file.run(0, &first_frame, size_in_pgm)?.value;
        let last_tick = (stream.seconds * 1000.0 / f64::from(FRAME_MILLIS) - 1e-6).ceil() as u32;
        Ok(Facts {
            stream: stream.index,
            count: last_tick.saturating_add(1),
            size,
        })
    }

    fn scan(&self, facts: Facts, wanted: Pages, choice: &Choice) -> Result<Outline> {
        let first = wanted.iter().next().expect("some are wanted");
        let last = wanted.iter().next_back().expect("some are wanted");
        let mut picker = Picker::new(choice.budget.pictures, NOISE);
        let is_held = check_size(facts.size, MAX_HELD_PIXELS).is_ok();
        let listed = wanted.clone();
        let output = self.decode(facts, first..=last, move |mut frames| {
            let mut reached = first - 1;
            while reached < last && picker.has_time() {
                let pixels = frames.read()?;
                reached += 1;
                if listed.contains(reached) {
                    picker.add(Frame {
                        thumbnail: Thumbnail::of_opaque(&pixels),
                        shown_for_millis: FRAME_MILLIS,
                        content: Seen {
                            number: reached,
                            pixels: is_held.then_some(pixels),
                        },
                    });
                }
            }
            Ok(Scan { picker, reached })
        })?;
        let Scan { picker, reached } = output.value;

        let scanned = picker.frames_seen();
        let picked = picker.finish().into_par_iter();
        let mut sheets: Vec<Sheet> = picked.map(|seen| facts.sheet_of(seen)).collect();
        // ffmpeg also complains when we stop listening.
        let is_damaged = output.has_complained && reached == last;
        if is_damaged && let Some(sheet) = sheets.last_mut() {
            sheet.gaps.push(Gap::Undecodable);
        }
        Ok(Outline {
            count: facts.count,
            picked_from: (scanned > sheets.len()).then_some(scanned),
            sheets,
            unseen: wanted.after(reached),
        })
    }

    fn decode<T: Send + 'static>(
        &self,
        facts: Facts,
        numbers: RangeInclusive<u32>,
        read: impl FnOnce(Frames) -> io::Result<T> + Send + 'static,
    ) -> Result<Output<T>> {
        let Facts { stream, size, .. } = facts;
        let start_millis = millis_of(*numbers.start());
        // The first `scale` undoes a change of size. The second converts only what was sampled.
        let options = format!(
            "-map 0:V:{stream} -vf scale={}:{},{SAMPLING},scale -frames:v {} \
             -pix_fmt rgb24 -f rawvideo",
            size.0,
            size.1,
            numbers.count()
        );
        self.file.run(start_millis, &options, move |stdout| {
            read(Frames { stdout, size })
        })
    }
}

impl Frames {
    fn read(&mut self) -> io::Result<RgbImage> {
        let mut pixels = RgbImage::new(self.size.0, self.size.1);
        self.stdout.read_exact(&mut pixels)?;
        Ok(pixels)
    }
}

impl Facts {
    fn sheet(&self, number: u32) -> Sheet {
        Sheet {
            millis: Some(millis_of(number)),
            ..Sheet::new(number, self.size)
        }
    }

    fn sheet_of(&self, Seen { number, pixels }: Seen) -> Sheet {
        let Some(pixels) = pixels else {
            return self.sheet(number);
        };
        Sheet {
            millis: Some(millis_of(number)),
            ..Sheet::holding(number, &pixels.into(), None)
        }
    }
}

fn millis_of(number: u32) -> u64 {
    u64::from(number - 1) * u64::from(FRAME_MILLIS)
}
