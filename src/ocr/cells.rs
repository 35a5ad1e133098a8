//! A coarse map of which parts of a picture something covers.

use crate::picture::{Rect, regions::for_each_group};

pub(super) struct Cells {
    filled: Vec<bool>,
    size: (u32, u32),
    cell_px: u32,
    columns: u32,
}

impl Cells {
    pub fn new(size: (u32, u32), cell_px: u32) -> Self {
        let columns = size.0.div_ceil(cell_px);
        let rows = size.1.div_ceil(cell_px);
        Self {
            filled: vec![false; (columns * rows) as usize],
            size,
            cell_px,
            columns,
        }
    }

    pub fn fill(&mut self, area: Rect) {
        let area = area.within(self.size);
        for row in area.y / self.cell_px..area.bottom().div_ceil(self.cell_px) {
            for column in area.x / self.cell_px..area.right().div_ceil(self.cell_px) {
                self.filled[(row * self.columns + column) as usize] = true;
            }
        }
    }

    pub fn is_filled(&self, (x, y): (u32, u32)) -> bool {
        self.filled[(y / self.cell_px * self.columns + x / self.cell_px) as usize]
    }

    /// The bounds of each group of touching cells, in pixels.
    pub fn into_groups(self) -> Vec<Rect> {
        let mut groups = Vec::new();
        for_each_group(self.filled, self.columns as usize, |cells, _| {
            let bounds = cells.rescaled((1, 1), (self.cell_px, self.cell_px));
            groups.push(bounds.within(self.size));
        });
        groups
    }
}
