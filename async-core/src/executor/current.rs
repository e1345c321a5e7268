//! What a task can ask of the call that it runs in, and tell it.

use super::worker::Worker;

/// Whether the task that is running here has been cancelled or has timed out.
///
/// A `fn` cannot be stopped from outside, so a long one should ask now and then.
///
/// ```
/// #[async_core::async_task(timeout = "1m")]
/// fn count_lines(files: Vec<std::path::PathBuf>) -> usize {
///     let wanted = files.iter().take_while(|_| !async_core::is_cancelled());
///     wanted.flat_map(std::fs::read_to_string).map(|text| text.lines().count()).sum()
/// }
/// ```
pub fn is_cancelled() -> bool {
    Worker::current_call().is_some_and(|call| call.header().status().is_cancelled())
}

/// Which attempt of its call the task that is running here is. They count from 1.
///
/// ```
/// #[async_core::async_task(retry(attempts = 3))]
/// async fn fetch() -> std::io::Result<String> {
///     let source = if async_core::attempt() < 3 { "primary.txt" } else { "mirror.txt" };
///     std::fs::read_to_string(source)
/// }
/// ```
pub fn attempt() -> u32 {
    let status = Worker::current_call().map(|call| call.header().status());
    let earlier = status
        .filter(|status| status.state().holds_slot())
        .map_or(0, |status| status.data());
    (earlier as u32).saturating_add(1)
}

/// Says how far the task or job that is running here has come. It shows in the
/// [status](crate::Task::status) of a call that has a key, and in a job's.
///
/// ```
/// #[async_core::async_task]
/// fn export(rows: Vec<String>) {
///     for (done, row) in (1..).zip(&rows) {
///         println!("{row}");
///         async_core::progress(done, rows.len() as u64);
///     }
/// }
/// ```
pub fn progress(done: u64, total: u64) {
    if let Some(call) = Worker::current_call() {
        call.header()
            .observed()
            .inspect(|it| it.observer.progress(done, total));
    }
}
