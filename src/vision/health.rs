//! Remembers which models keep failing, so that each turn need not wait for them again.

use std::{
    collections::HashMap,
    sync::Mutex,
    time::{Duration, Instant},
};

use crate::error::{Code, Failure};

const FAILURES_BEFORE_REST: u32 = 3;
const REST: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(super) struct Health(Mutex<HashMap<String, Streak>>);

struct Streak {
    failures: u32,
    last: Failure,
    at: Instant,
}

impl Health {
    pub fn record(&self, model: &str, failure: Option<&Failure>) {
        let mut streaks = self.0.lock().unwrap();
        match failure {
            None => drop(streaks.remove(model)),
            // These say more about the picture than about the model.
            Some(Failure {
                code: Code::InvalidImage | Code::ImageTooLarge,
                ..
            }) => {}
            Some(failure) => {
                let failures = streaks.get(model).map_or(0, |streak| streak.failures) + 1;
                streaks.insert(
                    model.to_owned(),
                    Streak {
                        failures,
                        last: failure.clone(),
                        at: Instant::now(),
                    },
                );
            }
        }
    }

    pub fn reason_to_skip(&self, model: &str) -> Option<Failure> {
        let streaks = self.0.lock().unwrap();
        let Streak { failures, last, at } = streaks.get(model)?;
        (*failures >= FAILURES_BEFORE_REST && at.elapsed() < REST).then(|| Failure {
            code: last.code,
            message: format!(
                "Skipped for a minute after {failures} failures in a row. The last: {}",
                last.message
            ),
        })
    }
}
