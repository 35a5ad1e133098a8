//! Exactly where two pictures of one size differ.

use image::RgbImage;

use super::{Rect, View, regions, workers};
use crate::{error::Result, text::count};

/// Changed pixels this close together are reported as one region.
const CELL_PX: u32 = 12;
const MAX_LISTED: usize = 20;

/// A sentence that lists the differing regions, or `None` if the sizes differ.
pub async fn describe(first: &View, second: &View) -> Result<Option<String>> {
    if first.picture().size() != second.picture().size() {
        return Ok(None);
    }
    let (first, second) = (first.clone(), second.clone());
    let origin = first.crop().map_or((0, 0), |crop| (crop.x, crop.y));
    let memory = first.memory_needed() + second.memory_needed();
    let found = workers::with_memory(memory, move || {
        Ok(differing_regions(&first.decode()?, &second.decode()?))
    })
    .await?;
    if found.is_empty() {
        return Ok(Some(
            "Compared locally: the two pictures are identical, pixel for pixel.".into(),
        ));
    }
    let placed = |region: &Rect| {
        Rect {
            x: region.x + origin.0,
            y: region.y + origin.1,
            ..*region
        }
        .to_string()
    };
    let mut listed: Vec<String> = found.iter().take(MAX_LISTED).map(placed).collect();
    if let Some(rest) = found.iter().skip(MAX_LISTED).copied().reduce(Rect::union) {
        listed.push(format!("the others within {}", placed(&rest)));
    }
    let regions = count(found.len(), "region");
    Ok(Some(format!(
        "Compared locally: the pixels differ in {regions} (x,y,width,height): {}.",
        listed.join("; ")
    )))
}

fn differing_regions(first: &RgbImage, second: &RgbImage) -> Vec<Rect> {
    let columns = first.width().div_ceil(CELL_PX) as usize;
    let mut cells: Vec<Option<Rect>> =
        vec![None; columns * first.height().div_ceil(CELL_PX) as usize];
    for ((x, y, _), _) in first
        .enumerate_pixels()
        .zip(second.pixels())
        .filter(|((.., a), b)| a != b)
    {
        let pixel = Rect {
            x,
            y,
            width: 1,
            height: 1,
        };
        let cell = &mut cells[(y / CELL_PX) as usize * columns + (x / CELL_PX) as usize];
        *cell = Some(cell.map_or(pixel, |bounds| bounds.union(pixel)));
    }
    let mut found = Vec::new();
    regions::for_each_group(
        cells.iter().map(Option::is_some).collect(),
        columns,
        |_, group| {
            found.extend(
                group
                    .iter()
                    .filter_map(|&index| cells[index])
                    .reduce(Rect::union),
            );
        },
    );
    found
}
