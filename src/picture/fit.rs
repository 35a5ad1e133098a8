//! How large an upload may be, and still reach a model unshrunk.

/// Anthropic's cap of 5,242,880 counts base64 characters.
const MAX_UPLOAD_BYTES: u64 = 3_750_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Fit {
    pub long_side: u32,
    pub short_side: u32,
    pub pixels: u64,
    pub bytes: u64,
}

impl Fit {
    pub const ANY: Self = Self::edge(u32::MAX);

    pub const fn edge(long_side: u32) -> Self {
        Self {
            long_side,
            short_side: u32::MAX,
            pixels: u64::MAX,
            bytes: MAX_UPLOAD_BYTES,
        }
    }

    /// What fits both.
    pub fn and(self, other: Self) -> Self {
        Self {
            long_side: self.long_side.min(other.long_side),
            short_side: self.short_side.min(other.short_side),
            pixels: self.pixels.min(other.pixels),
            bytes: self.bytes.min(other.bytes),
        }
    }

    /// The factor, at most 1, that makes a picture of this size fit.
    pub(super) fn scale_for(self, (width, height): (u32, u32)) -> f64 {
        let area = f64::from(width) * f64::from(height);
        let by_long_side = f64::from(self.long_side) / f64::from(width.max(height));
        let by_short_side = f64::from(self.short_side) / f64::from(width.min(height));
        let by_area = (self.pixels as f64 / area).sqrt();
        by_long_side.min(by_short_side).min(by_area).min(1.0)
    }

    pub(super) fn size_for(self, (width, height): (u32, u32)) -> (u32, u32) {
        let scale = self.scale_for((width, height));
        let exact = [width, height].map(|side| f64::from(side) * scale);
        let rounded = exact.map(f64::round);
        let has_too_many = rounded[0] * rounded[1] > self.pixels as f64;
        let sides = if has_too_many { exact } else { rounded };
        sides.map(|side| (side as u32).max(1)).into()
    }

    /// The longest slice across a strip that is shrunk no more than the strip's breadth demands.
    pub(super) fn slice_length(self, breadth: u32) -> u32 {
        let sent_breadth = breadth.min(self.long_side);
        let by_sides = if sent_breadth > self.short_side {
            self.short_side
        } else {
            self.long_side
        };
        let sent_length = u64::from(by_sides).min(self.pixels / u64::from(sent_breadth));
        let length = sent_length * u64::from(breadth) / u64::from(sent_breadth);
        // A sliver shows too few lines to be understood.
        (length as u32).max(breadth / 3)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_size_is_made_to_fit() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..2000 {
            let fit = Fit {
                short_side: random.u32(300..3000),
                pixels: random.u64(100_000..5_000_000),
                ..Fit::edge(random.u32(300..3000))
            };
            let size = (random.u32(50..9000), random.u32(50..9000));
            let (width, height) = fit.size_for(size);
            assert!(width <= size.0 && height <= size.1);
            assert_eq!(fit.scale_for((width, height)), 1.0, "{fit:?} {size:?}");
        }
    }
}
