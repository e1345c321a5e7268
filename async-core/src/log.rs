//! Warnings and errors that are seen even when the program has set no `tracing` subscriber.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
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
    let _ = catch_unwind(AssertUnwindSafe(|| {
        if tracing::dispatcher::get_default(|dispatch| dispatch.is::<NoSubscriber>()) {
            eprintln!("{level} async_core: {text}");
        } else if level == Level::ERROR {
            tracing::error!(target: "async_core", "{text}");
        } else {
            tracing::warn!(target: "async_core", "{text}");
        }
    }));
}

/// Escapes control characters, so that text from outside cannot pass for a log line of its own.
pub(crate) fn one_line(text: &impl fmt::Display) -> String {
    let mut line = String::new();
    for character in text.to_string().chars() {
        match character {
            '\u{2028}' | '\u{2029}' => line.extend(character.escape_default()),
            _ if character.is_control() => line.extend(character.escape_default()),
            _ => line.push(character),
        }
    }
    line
}

/// Cuts the middle out of a text of more than `most` bytes, since an error ends with its root cause.
pub(crate) fn shorten(text: &str, most: usize) -> String {
    if text.len() <= most {
        return text.to_owned();
    }
    let head = &text[..text.floor_char_boundary(most / 2)];
    let tail = &text[text.ceil_char_boundary(text.len() - most / 2)..];
    format!("{head} … {tail}")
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

#[cfg(test)]
mod tests {
    #[test]
    fn text_stays_on_its_line() {
        assert_eq!(
            super::one_line(&"é\r\nERROR \x1b[2J"),
            r"é\r\nERROR \u{1b}[2J"
        );
    }
}
