//! Keeps the process's log, since warnings come from the app's own threads.

use std::io::{self, Write};
use std::sync::{LazyLock, Once};

use tests::eventually;

use crate::rig::Events;

static LINES: LazyLock<Events<String>> = LazyLock::new(Events::default);

struct Writer;

impl Write for Writer {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        LINES.push(String::from_utf8_lossy(line).into_owned());
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The log's lines that have a word which only one test uses.
pub(crate) struct Log(&'static str);

impl Log {
    pub(crate) fn about(word: &'static str) -> Self {
        static INSTALLED: Once = Once::new();
        INSTALLED.call_once(|| {
            let format = tracing_subscriber::fmt().with_ansi(false);
            format.with_writer(|| Writer).init();
        });
        Self(word)
    }

    pub(crate) fn lines(&self, text: &str) -> Vec<String> {
        let mut lines = LINES.all();
        lines.retain(|line| line.contains(self.0) && line.contains(text));
        lines
    }

    #[track_caller]
    pub(crate) fn await_line(&self, text: &str) -> String {
        eventually(&format!("{text:?} is logged"), || {
            std::thread::sleep(crate::rig::MOMENT);
            !self.lines(text).is_empty()
        });
        self.lines(text).remove(0)
    }
}
