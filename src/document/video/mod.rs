//! The frames of a video, which counts as five frames a second, whatever its own rate.

mod ffmpeg;
mod output;

use std::{io::Read, sync::OnceLock};

pub(super) use self::ffmpeg::VideoFile;
use self::output::{longest_stream, read_thumbnail, size_in_pgm};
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

struct Scan {
    picker: Picker<u32>,
    /// The last frame that was decoded.
    reached: u32,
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
        let (width, height) = facts.size;
        let mut raster = Raster {
            size: facts.size,
            ..Raster::default()
        };
        let mut samples = vec![0; raster.expected_len()];
        let options = format!(
            "-map 0:V:{} -vf scale={width}:{height},{SAMPLING} -frames:v 1 \
             -pix_fmt rgb24 -f rawvideo",
            facts.stream
        );
        let frame = self
            .file
            .run(millis_of(number), &options, move |mut stdout| {
                stdout.read_exact(&mut samples).map(|()| samples)
            })?;
        raster.samples = frame.value;
        Ok(raster)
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
        let (width, height) = Thumbnail::size_for(facts.size);
        let options = format!(
            "-map 0:V:{} -vf scale={}:{},{SAMPLING},scale={width}:{height}:flags=area \
             -frames:v {} -pix_fmt gbrp -f rawvideo",
            facts.stream,
            facts.size.0,
            facts.size.1,
            last - first + 1
        );
        let mut picker = Picker::new(choice.budget.pictures, NOISE);
        let listed = wanted.clone();
        let output = self
            .file
            .run(millis_of(first), &options, move |mut stdout| {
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
                Ok(Scan { picker, reached })
            })?;
        let Scan { picker, reached } = output.value;

        let scanned = picker.frames_seen();
        let picked = picker.finish();
        let mut sheets: Vec<Sheet> = picked.into_iter().map(|it| facts.sheet(it)).collect();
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
}

impl Facts {
    fn sheet(&self, number: u32) -> Sheet {
        Sheet {
            millis: Some(millis_of(number)),
            ..Sheet::new(number, self.size)
        }
    }
}

fn millis_of(number: u32) -> u64 {
    u64::from(number - 1) * u64::from(FRAME_MILLIS)
}
