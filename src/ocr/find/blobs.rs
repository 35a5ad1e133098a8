//! Patches of touching edges: letters, parts of letters, or words whose letters run together.
//!
//! Edges need no knowledge of the background, so text on a highlight is found like any other.

use image::RgbImage;
use rayon::prelude::*;

use crate::{
    picture::{Rect, regions::for_each_group},
    statistics::{median, percentile},
};

/// The least step between neighbours, in any channel, that is an edge.
const EDGE_STEP: u8 = 22;
/// Along a ruled line, neighbours differ by no more.
const RULE_STEP: u8 = 8;
const USUAL_LETTER_PX: u32 = 10;
/// The holes of a B or an 8 are blobs inside it. With more, it is a frame.
const MAX_HOLES: usize = 2;

pub struct Blobs {
    /// Without frames, rules and underlines.
    pub areas: Vec<Rect>,
    /// Textures and photographs, where edges tell nothing.
    pub busy: Vec<Rect>,
    /// The usual height of a letter.
    pub letter_px: u32,
}

struct Mask {
    cells: Vec<bool>,
    width: usize,
}

impl Blobs {
    pub fn of(pixels: &RgbImage) -> Self {
        let mut mask = Mask::of_edges(pixels);
        let mut all = Vec::new();
        let mut large = Vec::new();
        for_each_group(mask.cells.clone(), mask.width, |area, cells| {
            all.push(area);
            if area.width.max(area.height) > 16 {
                large.push((area, cells.to_vec()));
            }
        });
        let heights = all
            .iter()
            .filter(|it| (5..150).contains(&it.height) && it.width < it.height * 12);
        let letter_px = median(heights.map(|area| area.height)).unwrap_or(USUAL_LETTER_PX);

        let mut ruled = Vec::new();
        for (area, cells) in &large {
            let is_frame = area.height * 10 > letter_px * 17 && is_frame(*area, &all, letter_px);
            let least_px = letter_px * if is_frame { 13 } else { 22 } / 10;
            let rules = Rules {
                mask: &mask,
                pixels: pixels.as_chunks().0,
                cells,
                least_px,
            };
            for run in rules.along(1).chain(rules.along(mask.width)) {
                // A large letter has long strokes too, but they are thick.
                if is_frame || run.is_thin || run.length as u32 > area.height * 2 {
                    ruled.extend((run.start..).step_by(run.step).take(run.length));
                }
            }
        }
        mask.clear(ruled);
        for (area, cells) in &large {
            mask.part_lines(*area, cells, letter_px);
        }

        let mut blobs = Self {
            areas: Vec::new(),
            busy: Vec::new(),
            letter_px,
        };
        for_each_group(mask.cells, mask.width, |area, cells| {
            blobs.add(area, cells.len(), &all)
        });
        blobs
    }

    fn add(&mut self, area: Rect, edge_pixels: usize, all: &[Rect]) {
        let is_large = area.height > self.letter_px * 3;
        let is_tangle = edge_pixels as u32 > (area.width + area.height) * 12;
        if is_large && is_tangle {
            self.busy.push(area);
        } else if edge_pixels >= 3 && !(is_large && is_frame(area, all, self.letter_px)) {
            // An edge is noted at the pixel before it, so the ink starts one further on.
            let inked = Rect::between(area.x + 1, area.y + 1, area.right(), area.bottom());
            self.areas.extend((!inked.is_empty()).then_some(inked));
        }
    }
}

/// As against a large letter. `all` is in the order of the blobs' top edges.
fn is_frame(area: Rect, all: &[Rect], letter_px: u32) -> bool {
    let below_top = &all[all.partition_point(|other| other.y <= area.y)..];
    let level = below_top.iter().take_while(|other| other.y < area.bottom());
    let mut inside = level.filter(|it| it.height * 3 > letter_px * 2 && area.holds(**it));
    area.width * 12 < area.height || inside.nth(MAX_HOLES).is_some()
}

impl Mask {
    fn of_edges(pixels: &RgbImage) -> Self {
        let width = pixels.width() as usize;
        let source = pixels.as_raw();
        let stride = width * 3;
        let mut cells = vec![false; width * pixels.height() as usize];
        cells
            .par_chunks_mut(width)
            .enumerate()
            .for_each(|(y, cells)| {
                let row = &source[y * stride..][..stride];
                let below = source
                    .get((y + 1) * stride..(y + 2) * stride)
                    .unwrap_or(row);
                let mut steps: Vec<u8> =
                    row.iter().zip(below).map(|(a, b)| a.abs_diff(*b)).collect();
                for (step, (a, b)) in steps.iter_mut().zip(row.iter().zip(&row[3..])) {
                    *step = a.abs_diff(*b).max(*step);
                }
                for (cell, [red, green, blue]) in cells.iter_mut().zip(steps.as_chunks().0) {
                    *cell = *red.max(green).max(blue) >= EDGE_STEP;
                }
            });
        Self { cells, width }
    }

    /// Where lines are set so close that they touch, cuts the few strokes that join them.
    fn part_lines(&mut self, area: Rect, cells: &[usize], letter_px: u32) {
        if area.height * 10 < letter_px * 17 || area.width * 3 < area.height * 2 {
            return;
        }
        let row_of = |cell: usize| cell / self.width - area.y as usize;
        let mut counts = vec![0; area.height as usize];
        for &cell in cells.iter().filter(|cell| self.cells[**cell]) {
            counts[row_of(cell)] += 1;
        }
        let reach = letter_px as usize;
        // Print is dense in most of its rows, and a large letter only along its bars.
        let density = |rows: &[u32]| percentile(rows.iter().copied(), 55).unwrap_or(0);
        let is_cut: Vec<bool> = (0..counts.len())
            .map(|y| {
                let above = &counts[y.saturating_sub(reach)..y];
                let below = &counts[y + 1..counts.len().min(y + 1 + reach)];
                let near = &counts[y.saturating_sub(reach / 2)..counts.len().min(y + reach / 2)];
                above.len().min(below.len()) * 3 >= reach * 2
                    && near.iter().all(|it| *it >= counts[y])
                    && counts[y] * 5 < density(above).min(density(below)) * 2
            })
            .collect();
        let cut: Vec<usize> = cells
            .iter()
            .copied()
            .filter(|cell| is_cut[row_of(*cell)])
            .collect();
        self.clear(cut);
    }

    fn clear(&mut self, cells: Vec<usize>) {
        for cell in cells {
            self.cells[cell] = false;
        }
    }

    fn is_set(&self, cell: usize) -> bool {
        self.cells.get(cell).is_some_and(|set| *set)
    }
}

/// Finds the straight edges of one blob that are longer than the strokes of ordinary letters.
struct Rules<'a> {
    mask: &'a Mask,
    pixels: &'a [[u8; 3]],
    cells: &'a [usize],
    least_px: u32,
}

struct Run {
    start: usize,
    /// From one cell to the next: 1 across, and the picture's width down.
    step: usize,
    length: usize,
    /// The stroke's other edge is close by.
    is_thin: bool,
}

impl Rules<'_> {
    fn along(&self, step: usize) -> impl Iterator<Item = Run> {
        let aside = if step == 1 { self.mask.width } else { 1 };
        // Small print can be one unbroken edge too, but its colours keep changing.
        let is_straight = move |cell: usize| {
            self.mask.is_set(cell) && self.is_even(cell, step) && self.is_even(cell + aside, step)
        };
        let starts = self.cells.iter().copied();
        let starts = starts.filter(move |&cell| cell < step || !is_straight(cell - step));
        starts.filter_map(move |start| {
            let length = (start..)
                .step_by(step)
                .take_while(|&cell| is_straight(cell))
                .count();
            if length < self.least_px as usize {
                return None;
            }
            let middle = start + length / 2 * step;
            let is_thin = (1..=(length / 16).max(2)).any(|it| {
                is_straight(middle + it * aside)
                    || middle.checked_sub(it * aside).is_some_and(is_straight)
            });
            // With the cell at its end, whose neighbour differs.
            let length = length + usize::from(self.mask.is_set(start + length * step));
            Some(Run {
                start,
                step,
                length,
                is_thin,
            })
        })
    }

    fn is_even(&self, cell: usize, step: usize) -> bool {
        let Some((here, next)) = self.pixels.get(cell).zip(self.pixels.get(cell + step)) else {
            return false;
        };
        (0..3).all(|channel| here[channel].abs_diff(next[channel]) <= RULE_STEP)
    }
}
