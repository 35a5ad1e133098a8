//! What all callers of one process share.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;

use super::{result::Answer, single_flight::SingleFlight, surveys::Surveys};
use crate::{
    config::Home,
    error::Result,
    ocr::Ocr,
    platform,
    vision::{Client, Usage},
};

const OCR_KEPT_LOADED: Duration = Duration::from_secs(30);

pub struct Engine {
    pub(super) vision: Client,
    pub(super) ocr: Ocr,
    pub(super) surveys: Surveys,
    pub(super) calls: SingleFlight<SharedOutcome>,
}

/// What a call gives each of its waiters.
#[derive(Clone)]
pub(super) struct SharedOutcome {
    pub outcome: Result<Answer>,
    /// The first waiter takes it, so that it is counted once.
    pub usage: Arc<Mutex<Usage>>,
}

impl Engine {
    pub fn new(home: &Home) -> Arc<Self> {
        Arc::new(Self {
            vision: Client::new(home),
            ocr: Ocr::default(),
            surveys: Surveys::default(),
            calls: SingleFlight::default(),
        })
    }

    pub fn calls_in_flight(&self) -> usize {
        self.calls.len()
    }

    /// Gives memory back. For a process that calls it every few seconds while it has no work.
    pub fn tidy_after(&self, idle: Duration) {
        if idle > OCR_KEPT_LOADED {
            self.ocr.unload();
        }
        // Later than that, nothing more has been freed.
        if idle < OCR_KEPT_LOADED + Duration::from_secs(5) {
            platform::release_memory();
        }
    }
}
