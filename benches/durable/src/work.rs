//! The one call that every contestant stores and runs. It only notes that it has run.

use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use crate::meter;

static RAN: AtomicU64 = AtomicU64::new(0);
static STARTS: Mutex<Vec<(f64, f64)>> = Mutex::new(Vec::new());

#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct Work {
    pub(crate) order: u64,
    pub(crate) text: String,
    /// When the call was made, if its start is to be timed.
    pub(crate) made: Option<f64>,
}

impl Work {
    /// The text is random, since PostgreSQL would compress a repeated one to nothing.
    pub(crate) fn new(bytes: usize) -> Self {
        let text = std::iter::repeat_with(fastrand::alphanumeric).take(bytes);
        Self {
            order: fastrand::u64(..1_000_000),
            text: text.collect(),
            made: None,
        }
    }

    pub(crate) fn timed(&self) -> Self {
        Self {
            made: Some(meter::millis()),
            ..self.clone()
        }
    }

    pub(crate) fn run(self) {
        if let Some(made) = self.made {
            STARTS.lock().unwrap().push((made, meter::millis()));
        }
        RAN.fetch_add(1, Relaxed);
    }
}

pub(crate) fn ran() -> u64 {
    RAN.load(Relaxed)
}

pub(crate) async fn await_runs(count: u64) -> Result<()> {
    let began = Instant::now();
    while ran() < count {
        let is_patient = began.elapsed() < Duration::from_secs(120);
        ensure!(is_patient, "only {} of {count} calls ran", ran());
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
    Ok(())
}

/// When each timed call was made and when it started, since this was last asked, in the order made.
pub(crate) fn take_starts() -> Vec<(f64, f64)> {
    let mut starts = std::mem::take(&mut *STARTS.lock().unwrap());
    starts.sort_by(|a, b| a.0.total_cmp(&b.0));
    starts
}
