//! Takes the background out of one row, even where a highlight changes it in mid-word.

use image::{GrayImage, Luma, RgbImage};

use crate::picture::Rect;

type Colour = [u8; 3];

const MAX_COLOURS: usize = 6;
/// Within this of the background, a pixel is background.
const TOLERANCE: u8 = 10;
/// With less background than this, the row lies on a photograph.
const LEAST_PLAIN_PERCENT: u32 = 36;

/// How far each pixel of `region` is from the background. The background is judged in `band`,
/// which is as wide. `None` if it is not plain.
pub(super) fn contrast(pixels: &RgbImage, region: Rect, band: Rect) -> Option<GrayImage> {
    let palette = commonest_colours(pixels, band);
    let mut misfits = vec![[band.height; MAX_COLOURS]; band.width as usize];
    for y in band.y..band.bottom() {
        for (pixel, misfits) in row(pixels, band, y).iter().zip(&mut misfits) {
            for (colour, misfit) in palette.iter().zip(misfits) {
                *misfit -= u32::from(distance(*pixel, *colour) <= TOLERANCE);
            }
        }
    }
    // Dearer than any stem of a letter could repay, and cheaper than one highlighted letter does.
    let change_cost = band.height * (band.height / 8).max(2);
    let choices = cheapest_choices(&misfits, change_cost);
    let unexplained: u32 = misfits
        .iter()
        .zip(&choices)
        .map(|(misfits, &it)| misfits[it])
        .sum();
    if unexplained * 100 > band.width * band.height * (100 - LEAST_PLAIN_PERCENT) {
        return None;
    }
    Some(GrayImage::from_fn(region.width, region.height, |x, y| {
        let background = palette[choices[x as usize]];
        Luma([distance(pixels[(region.x + x, region.y + y)].0, background)])
    }))
}

fn row(pixels: &RgbImage, area: Rect, y: u32) -> &[Colour] {
    let start = y as usize * pixels.width() as usize + area.x as usize;
    &pixels.as_chunks().0[start..start + area.width as usize]
}

/// Weighted nearly as brightness is, which evens out the fringes of subpixel rendering, but never
/// blind to a change of hue alone.
fn distance(first: Colour, second: Colour) -> u8 {
    let [red, green, blue] =
        [0, 1, 2].map(|channel| u32::from(first[channel].abs_diff(second[channel])));
    ((80 * red + 126 * green + 50 * blue) >> 8) as u8
}

fn commonest_colours(pixels: &RgbImage, area: Rect) -> Vec<Colour> {
    // Only where a pixel repeats its neighbour, which the soft edges of letters do not.
    let mut samples = Vec::new();
    for y in (area.y..area.bottom()).step_by(area.height as usize / 8 + 1) {
        let pairs = row(pixels, area, y).windows(2);
        samples.extend(
            pairs
                .filter(|it| distance(it[0], it[1]) <= 3)
                .map(|pair| pair[0]),
        );
    }
    samples.sort_unstable();
    let mut runs: Vec<&[Colour]> = samples.chunk_by(|a, b| a == b).collect();
    runs.sort_by_key(|run| std::cmp::Reverse(run.len()));
    let mut palette: Vec<Colour> = Vec::new();
    for colour in runs
        .iter()
        .map(|run| run[0])
        .chain([pixels[(area.x, area.y)].0])
    {
        if palette.len() < MAX_COLOURS && palette.iter().all(|it| distance(*it, colour) > TOLERANCE)
        {
            palette.push(colour);
        }
    }
    palette
}

/// One colour for each column, so that misfits and changes together cost least (Viterbi).
fn cheapest_choices(misfits: &[[u32; MAX_COLOURS]], change_cost: u32) -> Vec<usize> {
    let mut costs = [0; MAX_COLOURS];
    let mut came_from = Vec::with_capacity(misfits.len());
    for column in misfits {
        let best = cheapest(&costs);
        let changed = costs[best] + change_cost;
        came_from.push(std::array::from_fn::<_, MAX_COLOURS, _>(|it| {
            if costs[it] <= changed { it } else { best }
        }));
        costs = std::array::from_fn(|it| costs[it].min(changed) + column[it]);
    }
    let mut choices = vec![0; misfits.len()];
    let mut choice = cheapest(&costs);
    for (chosen, sources) in choices.iter_mut().zip(came_from).rev() {
        *chosen = choice;
        choice = sources[choice];
    }
    choices
}

fn cheapest(costs: &[u32; MAX_COLOURS]) -> usize {
    (0..MAX_COLOURS)
        .min_by_key(|&choice| costs[choice])
        .unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use image::Rgb;

    use super::*;

    #[test]
    fn a_highlight_is_background_and_a_stem_on_either_is_ink() {
        let is_stem = |x, y| x % 10 == 5 && (2..10).contains(&y);
        let pixels = RgbImage::from_fn(90, 12, |x, y| match x {
            _ if is_stem(x, y) => Rgb([250; 3]),
            30..60 => Rgb([160, 20, 20]),
            _ => Rgb([30; 3]),
        });
        let whole = Rect::whole(pixels.dimensions());
        let contrast = contrast(&pixels, whole, whole).unwrap();
        assert!(
            contrast
                .enumerate_pixels()
                .all(|(x, y, it)| (it[0] > 0) == is_stem(x, y))
        );
    }
}
