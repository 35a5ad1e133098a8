//! Both ends of `pi-vision decode`, the process in which the more complex formats are decoded.
//!
//! It reads a line of JSON and then the file. It writes a line of JSON and then any samples.

use std::{
    io::{self, BufRead, Read, Write},
    process::Command,
    thread,
};

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{
    animation,
    format::Format,
    heif,
    outline::{Choice, Outline, Raster},
    pdf,
    process::{self, STACK_BYTES, Stopped, TIME_LIMIT},
    svg, tiff,
};
use crate::{
    error::{Code, Result},
    platform, text,
};

/// A 200-megapixel HEIC takes 1.6 GB while it is turned.
const MAX_MEMORY_BYTES: u64 = 3 << 30;

#[derive(Deserialize, Serialize)]
pub(super) struct Request {
    pub format: Format,
    pub max_pixels: u64,
    pub job: Job,
}

#[derive(Deserialize, Serialize)]
pub(super) enum Job {
    Outline(Choice),
    Render { page: u32 },
}

#[derive(Deserialize, Serialize)]
pub(super) enum Reply {
    Outline(Outline),
    Raster(Raster),
}

/// `command` runs this program. Blocks.
pub(super) fn ask(mut command: Command, request: &Request, file: Bytes) -> Result<Reply> {
    command.arg("decode");
    let line = text::to_json(request) + "\n";
    match process::run(command, vec![line.into(), file], TIME_LIMIT, read_reply) {
        Ok(finished) => finished.output.map_err(|_| request.format.crashed())?,
        Err(Stopped::OutOfTime) => Err(request.format.too_slow()),
        Err(Stopped::NotStarted(error)) => {
            Err(Code::Internal.because(format!("The decoder did not start: {error}")))
        }
    }
}

fn read_reply(mut source: impl BufRead) -> io::Result<Result<Reply>> {
    let mut reply = serde_json::from_str(&read_line(&mut source)?)?;
    if let Ok(Reply::Raster(raster)) = &mut reply {
        raster.samples = vec![0; raster.expected_len()];
        source.read_exact(&mut raster.samples)?;
    }
    Ok(reply)
}

fn read_line(source: &mut impl BufRead) -> io::Result<String> {
    let mut line = String::new();
    source.read_line(&mut line)?;
    Ok(line)
}

/// Answers one request on standard input, as the whole life of a process.
pub fn serve() -> io::Result<()> {
    platform::limit_memory(MAX_MEMORY_BYTES);
    let decoding = thread::Builder::new()
        .stack_size(STACK_BYTES)
        .spawn(answer)?;
    // The process that asked may have been killed, and can then not end this one.
    thread::spawn(|| {
        thread::sleep(TIME_LIMIT * 2);
        std::process::exit(1);
    });
    decoding.join().map_err(|_| io::ErrorKind::InvalidData)?
}

fn answer() -> io::Result<()> {
    let mut stdin = io::stdin().lock();
    let request: Request = serde_json::from_str(&read_line(&mut stdin)?)?;
    let mut file = Vec::new();
    stdin.read_to_end(&mut file)?;

    let reply = match &request.job {
        Job::Outline(choice) => outline(file, choice, &request).map(Reply::Outline),
        Job::Render { page } => render(file, *page, &request).map(Reply::Raster),
    };
    let mut stdout = io::stdout().lock();
    writeln!(stdout, "{}", text::to_json(&reply))?;
    if let Ok(Reply::Raster(raster)) = &reply {
        stdout.write_all(&raster.samples)?;
    }
    stdout.flush()
}

fn outline(file: Vec<u8>, choice: &Choice, request: &Request) -> Result<Outline> {
    let Request {
        format, max_pixels, ..
    } = *request;
    match format {
        Format::Pdf => pdf::outline(file, choice, max_pixels),
        Format::Svg => svg::outline(&file, choice, max_pixels),
        Format::Tiff => tiff::outline(&file, choice, max_pixels),
        Format::Heic | Format::Avif => heif::outline(&file, format, choice, max_pixels),
        _ => animation::outline(&file, format, choice, max_pixels),
    }
}

fn render(file: Vec<u8>, page: u32, request: &Request) -> Result<Raster> {
    let Request {
        format, max_pixels, ..
    } = *request;
    match format {
        Format::Pdf => pdf::render(file, page, max_pixels),
        Format::Svg => svg::render(&file, max_pixels),
        Format::Tiff => tiff::render(&file, page, max_pixels),
        Format::Heic | Format::Avif => heif::render(&file, format, page, max_pixels),
        _ => unreachable!("the frames of an animation come with its outline"),
    }
}
