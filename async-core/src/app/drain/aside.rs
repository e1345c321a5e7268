//! A thread that the drain can wait for, or leave behind.

use std::thread;

use tokio::sync::oneshot;

use crate::task::waker_fn;

/// Starts `work`, which must not panic, on a new thread, or does it here if the system refuses one.
pub(super) fn aside<T, F>(work: F) -> impl Future<Output = T>
where
    T: Send + 'static,
    F: FnOnce() -> T + Send + 'static,
{
    let (sender, result) = oneshot::channel();
    let once = waker_fn(move || _ = sender.send(work()));
    let moved = once.clone();
    let thread = thread::Builder::new()
        .name(super::THREAD_NAME.into())
        .spawn(|| moved.wake());
    let thread = thread.map_err(|_| once.wake()).ok();
    async {
        let value = result
            .await
            .expect("the steps of a drain contain every panic");
        // It is about to end, and no thread may outlive the shutdown.
        if let Some(thread) = thread {
            _ = thread.join();
        }
        value
    }
}
