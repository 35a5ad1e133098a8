//! What all callers of one process share.

use std::sync::Arc;

use parking_lot::Mutex;

use super::{result::Answer, single_flight::SingleFlight};
use crate::{
    config::Home,
    error::Result,
    ocr::Ocr,
    vision::{Client, Usage},
};

pub struct Engine {
    pub(super) vision: Client,
    pub(super) ocr: Ocr,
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
            calls: SingleFlight::default(),
        })
    }

    pub fn calls_in_flight(&self) -> usize {
        self.calls.len()
    }

    pub fn unload_ocr(&self) {
        self.ocr.unload();
    }
}
