//! Counts what readings have cost and saved.

use parking_lot::Mutex;

use super::result::{Note, Provenance, Reading};
use crate::{
    error::{Code, Failure},
    vision::Usage,
};

#[derive(Clone, Default)]
pub struct Tally {
    pub usage: Usage,
    pub cache_hits: u64,
    pub last_error: Option<Failure>,
    unbilled: Usage,
}

#[derive(Default)]
pub struct Meter(Mutex<Tally>);

impl Meter {
    pub fn tally(&self) -> Tally {
        self.0.lock().clone()
    }

    /// The usage since the last call of this.
    pub fn take_unbilled(&self) -> Usage {
        std::mem::take(&mut self.0.lock().unbilled)
    }

    pub(super) fn count(&self, reading: &Reading) {
        let mut tally = self.0.lock();
        tally.usage += reading.usage;
        tally.unbilled += reading.usage;
        tally.cache_hits += u64::from(reading.provenance != Provenance::Fresh);
        let failure = match (&reading.outcome, reading.notes.first()) {
            (Err(failure), _) | (_, Some(Note::PassedOver { failure, .. })) => failure,
            _ => return,
        };
        if !matches!(failure.code, Code::Aborted | Code::Skipped) {
            tally.last_error = Some(failure.clone());
        }
    }
}
