//! Parses what ffmpeg writes.

use std::io::{self, BufRead};

#[derive(Debug, PartialEq)]
pub(super) struct Stream {
    pub index: usize,
    /// When its last frame appears.
    pub seconds: f64,
    pub size: (u32, u32),
}

struct Packet {
    stream: usize,
    /// In its stream's time base.
    time: i64,
}

impl Packet {
    fn parse(line: &str) -> Option<Self> {
        let mut fields = line.split(',').map(|it| it.trim().parse::<i64>().ok());
        let stream = fields.next()??;
        let dts = fields.next()??;
        let pts = fields.next()??;
        Some(Self {
            stream: stream as usize,
            time: pts.max(dts),
        })
    }
}

/// Reads ffmpeg's `framecrc`: headers such as `#tb 0: 1/600`, then `stream, dts, pts, …` for each
/// packet.
pub(super) fn longest_stream(listing: impl BufRead) -> io::Result<Stream> {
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
        } else if let Some(packet) = Packet::parse(&line)
            && let Some(last) = last_times.get_mut(packet.stream)
        {
            *last = (*last).max(Some(packet.time));
        }
    }
    let streams = last_times.iter().enumerate().filter_map(|(index, &last)| {
        let &(numerator, denominator) = time_bases.get(index)?;
        Some(Stream {
            index,
            seconds: last? as f64 * f64::from(numerator) / f64::from(denominator.max(1)),
            size: *sizes.get(index)?,
        })
    });
    // Reversed, so that the first of equals wins.
    let longest = streams.rev().max_by(|a, b| a.seconds.total_cmp(&b.seconds));
    Ok(longest.ok_or(io::ErrorKind::InvalidData)?)
}

pub(super) fn size_in_pgm(source: impl BufRead) -> io::Result<(u32, u32)> {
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

#[cfg(test)]
mod tests {
    use super::*;

    const LISTING: &str = "#software: Lavf\n#tb 0: 1/1\n#dimensions 0: 8x8\n#tb 1: 1/600\n\
        #dimensions 1: 640x360\n0, 0, 0, 1, 9, 0x1\n1, -20, 0, 20, 9, 0x1\n\
        1, 0, 1500, 20, 9, 0x1, F=0x0\n1, 20, 600, 20, 9, 0x1\n";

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
