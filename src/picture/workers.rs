//! Runs pixel work off the async threads, within one memory budget for the process.

use std::{sync::LazyLock, thread};

use tokio::sync::Semaphore;

use crate::error::{Result, run_blocking};

const BUDGET_MB: u32 = 400;
static BUDGET: Semaphore = Semaphore::const_new(BUDGET_MB as usize);

/// Every job takes at least this share, so no more run at once than there are cores.
static LEAST_MB: LazyLock<u32> = LazyLock::new(|| {
    let cores = thread::available_parallelism().map_or(2, usize::from);
    BUDGET_MB / cores.min(16) as u32
});

/// For work of a second or so. Anything longer would hold up every other picture.
pub(super) async fn with_memory<T: Send + 'static>(
    bytes: u64,
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let megabytes = (bytes >> 20).clamp(u64::from(*LEAST_MB), u64::from(BUDGET_MB)) as u32;
    let permit = BUDGET
        .acquire_many(megabytes)
        .await
        .expect("the budget is never closed");
    // The permit travels with the work, which goes on even if its caller is cancelled.
    run_blocking(move || {
        let _permit = permit;
        work()
    })
    .await
}
