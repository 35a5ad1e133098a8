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
    let crop = first.crop();
    let memory = first.picture().memory_needed() + second.picture().memory_needed();
    let first = first.clone();
    let second = second.clone();
    let comparing = workers::with_memory(memory, move || {
        Ok(differing_regions(&first.decode()?, &second.decode()?))
    });
    let found: Vec<Rect> = comparing
        .await?
        .into_iter()
        .map(|region| region.in_whole_of(crop))
        .collect();
    Ok(Some(to_sentence(&found)))
}

fn to_sentence(regions: &[Rect]) -> String {
    if regions.is_empty() {
        return "Compared locally: the two pictures are identical, pixel for pixel.".into();
    }
    let mut listed: Vec<String> = regions
        .iter()
        .take(MAX_LISTED)
        .map(Rect::to_string)
        .collect();
    if let Some(rest) = regions.iter().skip(MAX_LISTED).copied().reduce(Rect::union) {
        listed.push(format!("the others within {rest}"));
    }
    format!(
        "Compared locally: the pixels differ in {} (x,y,width,height): {}.",
        count(regions.len(), "region"),
        listed.join("; ")
    )
}

fn differing_regions(first: &RgbImage, second: &RgbImage) -> Vec<Rect> {
    let columns = first.width().div_ceil(CELL_PX) as usize;
    let rows = first.height().div_ceil(CELL_PX) as usize;
    let mut cells: Vec<Option<Rect>> = vec![None; columns * rows];
    for ((x, y, before), after) in first.enumerate_pixels().zip(second.pixels()) {
        if before != after {
            let pixel = Rect::pixel(x, y);
            let cell = &mut cells[(y / CELL_PX) as usize * columns + (x / CELL_PX) as usize];
            *cell = Some(cell.unwrap_or(pixel).union(pixel));
        }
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
