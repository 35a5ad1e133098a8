//! Merges equal calls that overlap in time. A call lives exactly as long as someone waits for it.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use futures_util::{
    FutureExt,
    future::{BoxFuture, WeakShared},
};

type Table<T> = Mutex<HashMap<String, WeakShared<BoxFuture<'static, T>>>>;

pub(super) struct Flights<T>(Arc<Table<T>>);

impl<T> Default for Flights<T> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<T: Clone + Send + Sync + 'static> Flights<T> {
    pub fn len(&self) -> usize {
        self.0.lock().unwrap().len()
    }

    /// Waits for the call under way with this key, or else makes `call`.
    pub async fn join(&self, key: String, call: impl Future<Output = T> + Send + 'static) -> T {
        let flight = {
            let mut table = self.0.lock().unwrap();
            table
                .get(&key)
                .and_then(WeakShared::upgrade)
                .unwrap_or_else(|| {
                    let landing = Landing {
                        table: self.0.clone(),
                        key: key.clone(),
                    };
                    let flight = call.inspect(move |_| landing.finish()).boxed().shared();
                    table.extend(flight.downgrade().map(|weak| (key, weak)));
                    flight
                })
        };
        flight.await
    }
}

/// Takes a call off the table when it ends, finished or abandoned.
struct Landing<T> {
    table: Arc<Table<T>>,
    key: String,
}

impl<T> Landing<T> {
    fn finish(self) {
        self.table.lock().unwrap().remove(&self.key);
    }
}

impl<T> Drop for Landing<T> {
    fn drop(&mut self) {
        let mut table = self.table.lock().unwrap();
        // A new call may have taken the key since the last waiter left. It is released after the lock.
        let successor = table.get(&self.key).and_then(WeakShared::upgrade);
        if successor.is_none() {
            table.remove(&self.key);
        }
        drop(table);
    }
}
