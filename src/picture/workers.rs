//! Runs pixel work off the async threads, within one memory budget for the process.

use std::{sync::LazyLock, thread};

use tokio::{sync::Semaphore, time::timeout};

use super::Picture;
use crate::{
    document::TIME_LIMIT,
    error::{Result, run_blocking},
};

const BUDGET_MB: u32 = 400;
static BUDGET: Semaphore = Semaphore::const_new(BUDGET_MB as usize);
/// Pictures that another process draws have their own, so that a slow one holds up no screenshot.
static BUDGET_FOR_DRAWN: Semaphore = Semaphore::const_new(BUDGET_MB as usize);

/// Every job takes at least this share, so no more run at once than there are cores.
static LEAST_MB: LazyLock<u32> = LazyLock::new(|| {
    let cores = thread::available_parallelism().map_or(2, usize::from);
    BUDGET_MB / cores.min(16) as u32
});

/// For work of a second or so on these pictures. Anything longer would hold up the others.
pub(super) async fn with_memory<T: Send + 'static>(
    pictures: &[&Picture],
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let bytes: u64 = pictures.iter().map(|it| it.memory_needed()).sum();
    let (budget, least_mb) = if pictures.iter().all(|it| it.encoded.is_some()) {
        (&BUDGET, *LEAST_MB)
    } else {
        (&BUDGET_FOR_DRAWN, *LEAST_MB / 2)
    };
    let megabytes = (bytes >> 20).clamp(least_mb.into(), BUDGET_MB.into()) as u32;
    let permit = budget
        .acquire_many(megabytes)
        .await
        .expect("the budget is never closed");
    let too_slow = pictures[0].document.format().too_slow();
    // The permit travels with the work, which goes on even if its caller is cancelled. A thread
    // cannot be ended, but one that spins gives up its share.
    let working = tokio::spawn(async move {
        let _permit = permit;
        timeout(TIME_LIMIT * 2, run_blocking(work))
            .await
            .unwrap_or(Err(too_slow))
    });
    working.await?
}
