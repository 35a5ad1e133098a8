//! Whether a region has the outline of a box, and how round its corners are.

use super::regions::Region;

/// Of each side. The rest may be hidden by what lies on top.
const LEAST_STRAIGHT_SHARE: f32 = 0.5;
/// A small box is seldom covered, and is easily confused with a part of an icon.
const LEAST_STRAIGHT_SHARE_IF_SMALL: f32 = 0.85;
pub(super) const SMALL_PX: u32 = 48;

/// `None` if it is no box.
pub(super) fn corner_radius(region: &Region, slack: u32) -> Option<u32> {
    let area = region.area;
    let rows: Vec<_> = region
        .runs
        .chunk_by(|first, second| first.y == second.y)
        .collect();
    let lefts: Vec<u32> = rows.iter().map(|row| row[0].start - area.x).collect();
    let rights: Vec<u32> = rows
        .iter()
        .map(|row| area.right() - row[row.len() - 1].end)
        .collect();
    let largest = area.width.min(area.height) as f32 / 2.0 + 1.0;
    let upper = [&lefts, &rights].map(|insets| radius_of(insets.iter(), largest));
    let lower = [&lefts, &rights].map(|insets| radius_of(insets.iter().rev(), largest));

    let least = if area.width.max(area.height) < SMALL_PX {
        LEAST_STRAIGHT_SHARE_IF_SMALL
    } else {
        LEAST_STRAIGHT_SHARE
    };
    let has_sides = [&lefts, &rights].iter().enumerate().all(|(side, insets)| {
        let fitting = insets.iter().enumerate().filter(|&(row, &inset)| {
            let expected =
                inset_at(row, upper[side]).max(inset_at(insets.len() - 1 - row, lower[side]));
            (inset as f32 - expected).abs() <= 1.5 + slack as f32
        });
        fitting.count() as f32 >= insets.len() as f32 * least
    });
    let reach = (slack as usize + 2).min(rows.len());
    let ends = [
        (&rows[..reach], upper),
        (&rows[rows.len() - reach..], lower),
    ];
    let has_ends = ends.iter().all(|(near, radii)| {
        let filled = near
            .iter()
            .map(|row| row.iter().map(|run| run.end - run.start).sum::<u32>());
        filled.max().unwrap_or(0) as f32 >= (area.width as f32 - radii[0] - radii[1]) * least
    });
    // A tab has two round corners; one alone is more likely hidden by something round.
    let mut radii = [upper, lower].concat();
    radii.sort_by(f32::total_cmp);
    (has_sides && has_ends).then(|| radii[2].round() as u32)
}

/// From the pixels that are missing in a corner: those outside the arc, and the blended ones on it.
fn radius_of<'a>(insets: impl Iterator<Item = &'a u32>, largest: f32) -> f32 {
    const OUTSIDE_ARC: f32 = 1.0 - std::f32::consts::FRAC_PI_4;
    const ON_ARC: f32 = 0.75;
    let insets: Vec<f32> = insets
        .take(largest as usize)
        .map(|&it| it as f32)
        .take_while(|&it| it > 0.0)
        .collect();
    let missing: f32 = insets.iter().sum();
    let radius =
        ((ON_ARC * ON_ARC + 4.0 * OUTSIDE_ARC * missing).sqrt() - ON_ARC) / (2.0 * OUTSIDE_ARC);
    // What is cut out square, or by more than a half circle, is something else that lies on top.
    let is_arc = insets
        .first()
        .is_none_or(|&first| first >= insets[insets.len() - 1] * 2.0 || first < 3.0);
    if is_arc && radius <= largest * 1.2 {
        radius.min(largest)
    } else {
        0.0
    }
}

fn inset_at(row: usize, radius: f32) -> f32 {
    let rise = (radius - row as f32).max(0.0);
    radius - (radius * radius - rise * rise).sqrt()
}
