//! Remembers which models keep failing, so that each turn need not wait for them again.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use crate::error::{Blame, Failure};

const FAILURES_BEFORE_SKIPPING: u32 = 3;
const SKIPPED_FOR: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(super) struct Health(Mutex<HashMap<String, Streak>>);

struct Streak {
    failures: u32,
    last: Failure,
    at: Instant,
}

impl Health {
    pub fn record(&self, model: &str, failure: Option<&Failure>) {
        let mut streaks = self.0.lock();
        match failure {
            None => drop(streaks.remove(model)),
            Some(failure) if failure.blame != Blame::Circumstances => {}
            Some(failure) => {
                let earlier = streaks.get(model).map_or(0, |streak| streak.failures);
                let streak = Streak {
                    failures: earlier + 1,
                    last: failure.clone(),
                    at: Instant::now(),
                };
                streaks.insert(model.to_owned(), streak);
            }
        }
    }

    pub fn reason_to_skip(&self, model: &str) -> Option<Failure> {
        let streaks = self.0.lock();
        let Streak { failures, last, at } = streaks.get(model)?;
        if *failures < FAILURES_BEFORE_SKIPPING || at.elapsed() >= SKIPPED_FOR {
            return None;
        }
        let message = format!(
            "Skipped for a minute after {failures} failures in a row. The last: {}",
            last.message
        );
        Some(Failure {
            message,
            ..last.clone()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::Code;

    #[test]
    fn only_the_endpoints_own_failures_in_a_row_count() {
        let health = Health::default();
        let fail = |failure: Failure| (0..3).for_each(|_| health.record("m", Some(&failure)));
        fail(Code::HttpError.because("Flagged").blaming_the_picture());
        fail(Failure {
            blame: Blame::Unclear,
            ..Code::HttpError.because("HTTP 400")
        });
        assert_eq!(health.reason_to_skip("m"), None);
        fail(Code::Auth.because("No"));
        assert_eq!(health.reason_to_skip("m").unwrap().code, Code::Auth);
        health.record("m", None);
        assert_eq!(health.reason_to_skip("m"), None);
    }
}
