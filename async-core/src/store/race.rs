//! Connecting to one of several hosts or addresses, of which any may hang.

use std::sync::LazyLock;
use std::time::Duration;

use futures_util::stream::{FuturesUnordered, StreamExt};
use tokio::time::timeout;

use super::Fault;
use crate::log::{self, Throttle};
use crate::task::causes;

/// The last attempt has begun by then, which is half of the least time that a request has.
const ALL_BEGUN: Duration = Duration::from_millis(500);

/// Begins the attempts in order, each when one has failed or the one before has had its head start.
/// The first to succeed ends the others.
pub(super) async fn first_success<T>(
    attempts: impl ExactSizeIterator<Item = impl Future<Output = Result<T, Fault>>>,
) -> Result<T, Fault> {
    let head_start = ALL_BEGUN / attempts.len().max(1) as u32;
    let (mut waiting, mut begun) = (attempts.fuse(), FuturesUnordered::new());
    let mut failures = Failures(Vec::new());
    loop {
        begun.extend(waiting.next());
        match timeout(head_start, begun.next()).await {
            Ok(Some(Ok(connected))) => {
                failures.take();
                return Ok(connected);
            }
            Ok(Some(Err(error))) => failures.0.push(causes::text(&*error)),
            Ok(None) => return Err(failures.take().into()),
            Err(_) => {}
        }
    }
}

/// A caller that gives up on a host that hangs knows only that, so what the others said is logged.
struct Failures(Vec<String>);

impl Failures {
    fn take(&mut self) -> String {
        self.0.dedup();
        std::mem::take(&mut self.0).join("; ")
    }
}

impl Drop for Failures {
    fn drop(&mut self) {
        static THROTTLE: LazyLock<Throttle> = LazyLock::new(Throttle::default);
        if !self.0.is_empty() && THROTTLE.allows() {
            let failures = log::one_line(&self.take());
            log::warn!("one of the store's hosts does not answer, and others failed: {failures}");
        }
    }
}
