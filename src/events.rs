//! Progress, on its way from the work to whoever draws it.

use std::{
    fmt,
    sync::Arc,
    time::{Duration, Instant},
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Activity {
    ListingFiles,
    /// Counted in pictures.
    Reading,
    /// Counted in bytes.
    DownloadingOcr,
}

#[derive(Clone, Copy, Debug)]
pub struct Progress {
    pub activity: Activity,
    pub done: u64,
    pub total: u64,
}

impl fmt::Display for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { done, total, .. } = *self;
        match self.activity {
            Activity::ListingFiles => write!(f, "Looking through the files…"),
            Activity::Reading if total <= 1 => write!(f, "Reading images…"),
            Activity::Reading => write!(f, "Reading images {done}/{total}"),
            Activity::DownloadingOcr => {
                let percent = done * 100 / total.max(1);
                write!(f, "Downloading the OCR model (once) {percent}%")
            }
        }
    }
}

/// Hands progress to a listener.
#[derive(Clone)]
pub struct Reporter(Arc<dyn Fn(Progress) + Send + Sync>);

impl Reporter {
    pub fn new(listener: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        Self(Arc::new(listener))
    }

    pub fn report(&self, activity: Activity, done: u64, total: u64) {
        (self.0)(Progress {
            activity,
            done,
            total,
        });
    }
}

/// Thins out progress for a listener that draws every update, and estimates the time left.
#[derive(Default)]
pub struct Throttle(Option<Timing>);

struct Timing {
    activity: Activity,
    started: Instant,
    last_shown: Instant,
}

impl Throttle {
    const INTERVAL: Duration = Duration::from_millis(200);

    /// The line to show, unless the last one is still fresh.
    pub fn line_for(&mut self, progress: Progress) -> Option<String> {
        let Progress {
            activity,
            done,
            total,
        } = progress;
        let Some(timing) = self.0.as_mut().filter(|timing| timing.activity == activity) else {
            let now = Instant::now();
            self.0 = Some(Timing {
                activity,
                started: now,
                last_shown: now,
            });
            return Some(progress.to_string());
        };
        if done < total && timing.last_shown.elapsed() < Self::INTERVAL {
            return None;
        }
        timing.last_shown = Instant::now();
        let work_left = timing.started.elapsed().as_secs() * total.saturating_sub(done);
        Some(match work_left.checked_div(done) {
            Some(seconds @ 3..) => format!("{progress}, about {seconds} s left"),
            _ => progress.to_string(),
        })
    }
}
