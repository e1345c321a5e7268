//! Holds tasks until the test lets them go.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use tokio::sync::Semaphore;

/// Holds tasks until the test lets them go. Clones share one gate.
#[derive(Clone, Debug)]
pub struct Gate {
    passes: Arc<Semaphore>,
    arrived: Arc<AtomicUsize>,
}

impl Default for Gate {
    fn default() -> Self {
        Self {
            passes: Arc::new(Semaphore::new(0)),
            arrived: Arc::default(),
        }
    }
}

impl Gate {
    /// Waits at the gate.
    pub async fn pass(&self) {
        self.arrived.fetch_add(1, SeqCst);
        if let Ok(pass) = self.passes.acquire().await {
            pass.forget();
        }
    }

    /// Waits at the gate, blocking this thread.
    pub fn pass_blocking(&self) {
        futures_executor::block_on(tokio::task::coop::unconstrained(self.pass()));
    }

    /// How many have come to the gate so far.
    pub fn arrived(&self) -> usize {
        self.arrived.load(SeqCst)
    }

    /// Blocks until `count` have come to the gate.
    #[track_caller]
    pub fn await_arrivals(&self, count: usize) {
        crate::eventually(&format!("{count} are at the gate"), || {
            self.arrived() >= count
        });
    }

    /// Lets `count` through, first come first served.
    pub fn admit(&self, count: usize) {
        self.passes.add_permits(count);
    }

    /// Lets everyone through, from now on.
    pub fn open(&self) {
        self.passes.close();
    }
}
