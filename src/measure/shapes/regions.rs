//! Splits a picture into connected regions of one colour, or of colours that change gently.

use std::ops::Range;

use image::RgbImage;

use crate::{measure::Colour, picture::Rect};

/// A shorter run is part of a letter or a photograph, unless it is in an upright line.
const MIN_RUN_PX: u32 = 3;
const UPRIGHT_PROBE_PX: u32 = 4;
const MIN_PIXELS: u32 = 20;

#[derive(Clone, Copy)]
pub(super) struct Run {
    pub y: u32,
    pub start: u32,
    pub end: u32,
}

#[derive(Clone)]
pub(super) struct Region {
    pub area: Rect,
    pub pixels: u32,
    /// From the top, and then from the left.
    pub runs: Vec<Run>,
}

impl Run {
    fn len(self) -> u32 {
        self.end - self.start
    }

    fn is_thin(self) -> bool {
        self.len() < MIN_RUN_PX
    }
}

impl Region {
    /// Its commonest colour.
    pub fn colour(&self, pixels: &RgbImage) -> Colour {
        let middle = |run: &Run| Colour::at(pixels, run.start + run.len() / 2, run.y);
        Colour::commonest(self.runs.iter().map(|run| (middle(run), run.len())))
            .unwrap_or_default()
            .0
    }

    pub fn has(&self, x: u32, y: u32) -> bool {
        let after = self
            .runs
            .partition_point(|run| (run.y, run.start) <= (y, x));
        self.runs[..after]
            .last()
            .is_some_and(|run| run.y == y && x < run.end)
    }
}

/// Neighbours belong together if they differ by no more than `tolerance`.
pub(super) fn split(pixels: &RgbImage, tolerance: u8) -> Vec<Region> {
    let mut runs: Vec<Run> = Vec::new();
    let mut groups = Groups::default();
    let mut above = 0..0;
    for y in 0..pixels.height() {
        let first = runs.len();
        add_runs(pixels, y, tolerance, &mut runs);
        groups.0.extend(first as u32..runs.len() as u32);
        let row = first..runs.len();
        for (upper, lower) in overlapping(&runs, above, row.clone()) {
            let x = (runs[upper].start.max(runs[lower].start)
                + runs[upper].end.min(runs[lower].end))
                / 2;
            let step = Colour::at(pixels, x, y - 1).distance(Colour::at(pixels, x, y));
            // Or every border would be one ring with the rules that it touches.
            if step <= tolerance && runs[upper].is_thin() == runs[lower].is_thin() {
                groups.join(upper, lower);
            }
        }
        above = row;
    }
    collect(&runs, &mut groups)
}

fn add_runs(pixels: &RgbImage, y: u32, tolerance: u8, runs: &mut Vec<Run>) {
    let width = pixels.width() as usize;
    let row = &pixels.as_raw()[y as usize * width * 3..][..width * 3];
    let (row, _) = row.as_chunks::<3>();
    let mut start = 0;
    while start < width {
        let mut end = start + 1;
        loop {
            // Sixteen at a time: most of a screenshot is flat.
            while end + 16 <= width && row[end - 1..end + 15] == row[end..end + 16] {
                end += 16;
            }
            let stop = width.min(end + 16);
            while end < stop && Colour(row[end - 1]).distance(Colour(row[end])) <= tolerance {
                end += 1;
            }
            if end < stop || end == width {
                break;
            }
        }
        let run = Run {
            y,
            start: start as u32,
            end: end as u32,
        };
        if !run.is_thin() || is_upright_line(pixels, run, tolerance) {
            runs.push(run);
        }
        start = end;
    }
}

fn is_upright_line(pixels: &RgbImage, run: Run, tolerance: u8) -> bool {
    let colour = Colour::at(pixels, run.start, run.y);
    let goes_on_to = |y: Option<u32>| {
        let y = y.filter(|&y| y < pixels.height());
        y.is_some_and(|y| Colour::at(pixels, run.start, y).distance(colour) <= tolerance)
    };
    goes_on_to(run.y.checked_sub(UPRIGHT_PROBE_PX)) || goes_on_to(Some(run.y + UPRIGHT_PROBE_PX))
}

/// The pairs of runs, one from each row, that share a column.
fn overlapping(
    runs: &[Run],
    mut upper: Range<usize>,
    mut lower: Range<usize>,
) -> impl Iterator<Item = (usize, usize)> {
    std::iter::from_fn(move || {
        while !upper.is_empty() && !lower.is_empty() {
            let pair = (upper.start, lower.start);
            let first = runs[upper.start];
            let second = runs[lower.start];
            if first.end <= second.end {
                upper.start += 1;
            } else {
                lower.start += 1;
            }
            if first.start < second.end && second.start < first.end {
                return Some(pair);
            }
        }
        None
    })
}

fn collect(runs: &[Run], groups: &mut Groups) -> Vec<Region> {
    let roots: Vec<usize> = (0..runs.len()).map(|index| groups.root(index)).collect();
    let mut sizes = vec![0; runs.len()];
    for (run, &root) in runs.iter().zip(&roots) {
        sizes[root] += run.len();
    }
    let mut places = vec![0; runs.len()];
    let mut regions: Vec<Region> = Vec::new();
    for (index, (run, &root)) in runs.iter().zip(&roots).enumerate() {
        if sizes[root] < MIN_PIXELS {
            continue;
        }
        let area = Rect::between(run.start, run.y, run.end, run.y + 1);
        if index == root {
            places[root] = regions.len();
            regions.push(Region {
                area,
                pixels: sizes[root],
                runs: Vec::new(),
            });
        }
        let region = &mut regions[places[root]];
        region.area = region.area.union(area);
        region.runs.push(*run);
    }
    regions
}

/// Union-find, in which a group's root is its first member.
#[derive(Default)]
struct Groups(Vec<u32>);

impl Groups {
    fn root(&mut self, mut member: usize) -> usize {
        while self.0[member] as usize != member {
            self.0[member] = self.0[self.0[member] as usize];
            member = self.0[member] as usize;
        }
        member
    }

    fn join(&mut self, first: usize, second: usize) {
        let first = self.root(first);
        let second = self.root(second);
        self.0[first.max(second)] = first.min(second) as u32;
    }
}
