//! Running a neural network on pixels, on threads of the job's own.

use std::{
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use image::RgbImage;
use rten::{Model, RunOptions, ThreadPool};
use rten_tensor::NdTensor;
use tokio_util::sync::CancellationToken;

use crate::error::{Code, Failure, Result};

/// The reading of one picture. It keeps every core busy for seconds, so it has threads of its own:
/// the system then shares the cores fairly, where in one pool others would queue behind it.
pub(super) struct Job {
    threads: Arc<ThreadPool>,
    deadline: Instant,
    cancel: CancellationToken,
}

impl Job {
    pub fn start(timeout: Duration, cancel: CancellationToken) -> Self {
        let cores = thread::available_parallelism().map_or(2, usize::from);
        Self {
            threads: ThreadPool::with_num_threads(cores).into(),
            deadline: Instant::now() + timeout,
            cancel,
        }
    }

    /// Parallel iterators inside `work` use this job's threads.
    pub fn run<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        self.threads.run(work)
    }

    pub fn should_stop(&self) -> bool {
        self.cancel.is_cancelled() || Instant::now() > self.deadline
    }

    pub fn infer<const N: usize>(
        &self,
        model: &Model,
        input: NdTensor<f32, 4>,
    ) -> Result<NdTensor<f32, N>> {
        let options = RunOptions::default().with_thread_pool(Some(self.threads.clone()));
        let output = model
            .run_one(input.into(), Some(options))
            .map_err(engine_failure)?;
        output.try_into().map_err(engine_failure)
    }
}

pub(super) fn load(file: Vec<u8>) -> Result<Model> {
    rten::ModelOptions::with_all_ops()
        .prepack_weights(true)
        .load(file)
        .map_err(engine_failure)
}

/// Planes of blue, green and red, from -1 to 1, padded with `fill` to `width` and `height`.
pub(super) fn to_tensor(
    pixels: &RgbImage,
    (width, height): (usize, usize),
    fill: [u8; 3],
) -> NdTensor<f32, 4> {
    let mut values = Vec::with_capacity(3 * width * height);
    for channel in [2, 1, 0] {
        let plane_end = values.len() + width * height;
        for row in pixels.rows() {
            let row_end = values.len() + width;
            values.extend(row.map(|pixel| centred(pixel.0[channel])));
            values.resize(row_end, centred(fill[channel]));
        }
        values.resize(plane_end, centred(fill[channel]));
    }
    NdTensor::from_data([1, 3, height, width], values)
}

fn centred(value: u8) -> f32 {
    f32::from(value) / 127.5 - 1.0
}

pub(super) fn engine_failure(error: impl std::fmt::Display) -> Failure {
    Code::Internal.because(format!("The OCR engine failed: {error}"))
}
