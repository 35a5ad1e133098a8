//! How many calls one endpoint gets at once: halved when it throttles, regained as calls succeed.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use tokio::sync::{Semaphore, SemaphorePermit};

#[derive(Default)]
pub(super) struct Limiters(Mutex<HashMap<(String, usize), Arc<Limiter>>>);

impl Limiters {
    pub fn get(&self, address: &str, ceiling: usize) -> Arc<Limiter> {
        let mut limiters = self.0.lock();
        let limiter = limiters.entry((address.to_owned(), ceiling));
        limiter
            .or_insert_with(|| Limiter::new(ceiling).into())
            .clone()
    }
}

pub(super) struct Limiter {
    ceiling: usize,
    slots: Semaphore,
    state: Mutex<State>,
}

struct State {
    limit: usize,
    /// Slots still in use that the lowered limit no longer allows.
    owed: usize,
    successes: usize,
    /// Counts lowerings, so that one burst of 429s lowers the limit once.
    round: u64,
}

pub(super) struct Permit<'a> {
    limiter: &'a Limiter,
    slot: Option<SemaphorePermit<'a>>,
    round: u64,
}

impl Limiter {
    fn new(ceiling: usize) -> Self {
        let state = State {
            limit: ceiling,
            owed: 0,
            successes: 0,
            round: 0,
        };
        Self {
            ceiling,
            slots: Semaphore::new(ceiling),
            state: Mutex::new(state),
        }
    }

    pub async fn acquire(&self) -> Permit<'_> {
        let slot = self.slots.acquire().await.ok();
        Permit {
            limiter: self,
            slot,
            round: self.state.lock().round,
        }
    }
}

impl Permit<'_> {
    /// Being throttled halves the limit.
    pub fn failed(self, was_throttled: bool) {
        let mut state = self.limiter.state.lock();
        if was_throttled && state.round == self.round {
            let cut = state.limit / 2;
            let owed = state.owed + cut - self.limiter.slots.forget_permits(cut);
            *state = State {
                limit: state.limit - cut,
                owed,
                successes: 0,
                round: state.round + 1,
            };
        }
    }

    pub fn succeeded(self) {
        const SUCCESSES_PER_SLOT: usize = 4;
        let mut state = self.limiter.state.lock();
        state.successes += 1;
        if state.limit < self.limiter.ceiling
            && state.successes >= state.limit.min(SUCCESSES_PER_SLOT)
        {
            state.limit += 1;
            state.successes = 0;
            self.limiter.slots.add_permits(1);
        }
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        let mut state = self.limiter.state.lock();
        if let Some(slot) = self.slot.take_if(|_| state.owed > 0) {
            state.owed -= 1;
            slot.forget();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_burst_of_throttling_halves_the_limit_once_and_successes_restore_it() {
        let limiter = Limiters::default().get("a", 8);
        let burst = futures_util::future::join_all((0..8).map(|_| limiter.acquire())).await;
        burst.into_iter().for_each(|permit| permit.failed(true));
        assert_eq!(limiter.slots.available_permits(), 4);
        for _ in 0..40 {
            limiter.acquire().await.succeeded();
        }
        assert_eq!(limiter.slots.available_permits(), 8);
    }
}
