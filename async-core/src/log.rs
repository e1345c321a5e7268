//! Warnings and errors that are seen even when the program has set no `tracing` subscriber.

use std::fmt;
use std::time::{Duration, Instant};

use tracing::Level;
use tracing::subscriber::NoSubscriber;

use crate::sync::Mutex;

macro_rules! error {
    ($($text:tt)*) => { $crate::log::write(::tracing::Level::ERROR, format_args!($($text)*)) };
}
macro_rules! warning {
    ($($text:tt)*) => { $crate::log::write(::tracing::Level::WARN, format_args!($($text)*)) };
}
pub(crate) use {error, warning as warn};

pub(crate) fn write(level: Level, text: fmt::Arguments<'_>) {
    // A closed stderr or a faulty subscriber must not take a worker down.
    let _ = crate::unwind::catch(|| {
        if tracing::dispatcher::get_default(|dispatch| dispatch.is::<NoSubscriber>()) {
            eprintln!("{level} async_core: {text}");
        } else if level == Level::ERROR {
            tracing::error!(target: "async_core", "{text}");
        } else {
            tracing::warn!(target: "async_core", "{text}");
        }
    });
}

/// Lets a repeated warning through once in [`Throttle::PERIOD`].
#[derive(Debug, Default)]
pub(crate) struct Throttle(Mutex<Option<Instant>>);

impl Throttle {
    const PERIOD: Duration = Duration::from_secs(30);

    pub(crate) fn allows(&self) -> bool {
        let mut last = self.0.lock();
        let due = last.is_none_or(|last| last.elapsed() >= Self::PERIOD);
        if due {
            *last = Some(Instant::now());
        }
        due
    }
}
