//! The character cells of a line in a fixed-width font. They say exactly where its spaces are.

use std::f32::consts::TAU;

use super::ink::Mark;

const MIN_MARKS: usize = 8;

#[derive(Clone, Copy, Debug)]
pub(super) struct Grid {
    pitch: f32,
    /// The middle of cell 0.
    origin: f32,
}

fn middle(mark: &Mark) -> f32 {
    mark.area.x as f32 + mark.area.width as f32 / 2.0
}

impl Grid {
    /// The pitch at which the marks' middles fall most nearly in step, if they do so clearly.
    pub fn fit(marks: &[Mark], line_height: u32) -> Option<Self> {
        let height = line_height as f32;
        let single = marks
            .iter()
            .filter(|mark| (mark.area.width as f32) < height * 0.6);
        let middles: Vec<f32> = single.map(middle).take(200).collect();
        let span = middles.last()? - middles.first()?;
        if middles.len() < MIN_MARKS || span < height {
            return None;
        }
        let in_step = |pitch: f32| {
            let angles = middles
                .iter()
                .map(|x| ((x - middles[0]) / pitch * TAU).sin_cos());
            let (sin, cos) = angles.fold((0.0_f32, 0.0_f32), |sum, (sin, cos)| {
                (sum.0 + sin, sum.1 + cos)
            });
            (
                sin.hypot(cos) / middles.len() as f32,
                Self {
                    pitch,
                    origin: middles[0] + sin.atan2(cos) / TAU * pitch,
                },
            )
        };
        // Steps so fine that the last cell moves by an eighth.
        let pitches = std::iter::successors(Some(height * 0.32), |pitch| {
            Some(pitch + pitch * pitch / span / 8.0)
        });
        let fits = pitches
            .take_while(|pitch| *pitch < height * 0.75)
            .map(in_step);
        // A few marks can fall in step by chance.
        let needed = 0.55 + 1.0 / (middles.len() as f32).sqrt();
        fits.max_by(|a, b| a.0.total_cmp(&b.0))
            .filter(|(agreement, _)| *agreement >= needed)
            .map(|(_, grid)| grid)
    }

    /// Spaces the characters as the ink is spaced. `None` unless there is one for each inked cell.
    pub fn respace(&self, text: &str, marks: &[Mark]) -> Option<String> {
        let cell_at = |x: f32| (x - self.origin) / self.pitch;
        let covered = |mark: &Mark| {
            cell_at(mark.area.x as f32).ceil() as i32
                ..=cell_at(mark.area.right() as f32).floor() as i32
        };
        let mut cells: Vec<i32> = marks
            .iter()
            .flat_map(|mark| covered(mark).chain([cell_at(middle(mark)).round() as i32]))
            .collect();
        cells.sort_unstable();
        cells.dedup();
        let chars: Vec<char> = text.chars().filter(|c| *c != ' ').collect();
        let gaps = std::iter::once(0).chain(
            cells
                .windows(2)
                .map(|pair| (pair[1] - pair[0] - 1) as usize),
        );
        (chars.len() == cells.len()).then(|| {
            gaps.zip(chars)
                .flat_map(|(gap, c)| std::iter::repeat_n(' ', gap).chain([c]))
                .collect()
        })
    }
}
