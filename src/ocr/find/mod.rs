//! Finds where the text of a picture is: from its edges where the background is plain, which is
//! exact and quick, and by the detection network elsewhere.

mod blobs;
mod detector;
mod rows;

pub(super) use blobs::Blobs;
pub(super) use detector::Detector;
pub(super) use rows::{Row, group_into_rows, runs_of};
