//! An sRGB colour, and what is asked of one.

use std::fmt;

use image::RgbImage;
use serde::{Serialize, Serializer};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Colour(pub [u8; 3]);

impl Colour {
    pub fn at(pixels: &RgbImage, x: u32, y: u32) -> Self {
        Self(pixels[(x, y)].0)
    }

    /// In the channel where they differ most.
    pub fn distance(self, other: Self) -> u8 {
        let [red, green, blue] =
            [0, 1, 2].map(|channel| self.0[channel].abs_diff(other.0[channel]));
        red.max(green).max(blue)
    }

    /// The one with the most weight, and that weight.
    pub fn commonest(weighted: impl IntoIterator<Item = (Self, u32)>) -> Option<(Self, u32)> {
        Self::ranked(weighted).first().copied()
    }

    /// Each once with the sum of its weights, the heaviest first.
    pub fn ranked(weighted: impl IntoIterator<Item = (Self, u32)>) -> Vec<(Self, u32)> {
        let mut all: Vec<(Self, u32)> = Vec::new();
        for (colour, weight) in weighted {
            // Neighbours are mostly equal, which leaves little to sort.
            match all.last_mut() {
                Some((last, sum)) if *last == colour => *sum += weight,
                _ => all.push((colour, weight)),
            }
        }
        all.sort_unstable();
        let groups = all.chunk_by(|first, second| first.0 == second.0);
        let mut sums: Vec<_> = groups
            .map(|group| (group[0].0, group.iter().map(|it| it.1).sum()))
            .collect();
        sums.sort_by_key(|&(_, sum)| std::cmp::Reverse(sum));
        sums
    }

    /// In degrees. `None` for a colour whose channels are less than `least_chroma` apart.
    pub fn hue(self, least_chroma: u8) -> Option<f32> {
        let [red, green, blue] = self.0.map(f32::from);
        let chroma = red.max(green).max(blue) - red.min(green).min(blue);
        let angle = (3_f32.sqrt() * (green - blue)).atan2(2.0 * red - green - blue);
        (chroma >= least_chroma.into()).then(|| angle.to_degrees().rem_euclid(360.0))
    }
}

impl fmt::Display for Colour {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "#{}", hex::encode(self.0))
    }
}

impl Serialize for Colour {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
