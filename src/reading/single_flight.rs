//! Merges equal calls that overlap in time. A call lives exactly as long as someone waits for it.

use std::{collections::HashMap, sync::Arc};

use futures_util::{
    FutureExt,
    future::{BoxFuture, Shared, WeakShared},
};
use parking_lot::Mutex;

type Table<T> = Mutex<HashMap<String, WeakShared<BoxFuture<'static, T>>>>;

pub(super) struct SingleFlight<T>(Arc<Table<T>>);

impl<T> Default for SingleFlight<T> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<T: Clone + Send + Sync + 'static> SingleFlight<T> {
    pub fn len(&self) -> usize {
        self.0.lock().len()
    }

    /// Waits for the call under way with this key, or else makes `call`.
    pub fn join(
        &self,
        key: String,
        call: impl Future<Output = T> + Send + 'static,
    ) -> Shared<BoxFuture<'static, T>> {
        let mut table = self.0.lock();
        if let Some(under_way) = table.get(&key).and_then(WeakShared::upgrade) {
            return under_way;
        }
        let entry = EntryGuard {
            table: self.0.clone(),
            key: key.clone(),
        };
        let shared = call.inspect(move |_| entry.finish()).boxed().shared();
        table.insert(key, shared.downgrade().expect("it has not been polled"));
        shared
    }
}

/// Takes a call off the table when it ends, finished or abandoned.
struct EntryGuard<T> {
    table: Arc<Table<T>>,
    key: String,
}

impl<T> EntryGuard<T> {
    fn finish(self) {
        self.table.lock().remove(&self.key);
    }
}

impl<T> Drop for EntryGuard<T> {
    fn drop(&mut self) {
        let mut table = self.table.lock();
        // A new call may have taken the key since the last waiter left.
        let successor = table.get(&self.key).and_then(WeakShared::upgrade);
        if successor.is_none() {
            table.remove(&self.key);
        }
        // Before `successor`, whose own guard would want the lock.
        drop(table);
    }
}

#[cfg(test)]
mod tests {
    use std::future::{pending, ready};

    use tokio::sync::oneshot;

    use super::*;

    #[tokio::test]
    async fn overlapping_calls_are_one_and_a_later_call_is_its_own() {
        let calls = SingleFlight::default();
        let first = calls.join("a".into(), ready(1));
        let joined = calls.join("a".into(), ready(2));
        let other = calls.join("b".into(), ready(3));
        assert_eq!(tokio::join!(joined, first, other), (1, 1, 3));
        assert_eq!(
            (calls.len(), calls.join("a".into(), ready(4)).await),
            (0, 4)
        );
    }

    #[tokio::test]
    async fn a_call_ends_with_its_last_waiter() {
        let calls = SingleFlight::default();
        let (reply, receiver) = oneshot::channel::<()>();
        let first = calls.join("a".into(), receiver.map(drop));
        let second = calls.join("a".into(), pending());
        drop(first);
        assert!(!reply.is_closed());
        drop(second);
        assert!(reply.is_closed() && calls.len() == 0);
    }
}
