//! How large a PDF's page or an SVG is drawn, since neither has pixels of its own.

/// A poster or a plan is drawn smaller.
const MAX_PIXELS: u64 = 24_000_000;
const MAX_SIDE_PX: f32 = 30_000.0;

/// In pixels: at `scale`, or at the largest below it that the limits allow.
pub(super) fn size_for((width, height): (f32, f32), scale: f32, max_pixels: u64) -> (u32, u32) {
    let by_area = (max_pixels.min(MAX_PIXELS) as f32 / (width * height)).sqrt();
    let by_side = MAX_SIDE_PX / width.max(height);
    let scale = scale.min(by_area).min(by_side);
    let pixels = |side: f32| ((side * scale) as u32).max(1);
    (pixels(width), pixels(height))
}
