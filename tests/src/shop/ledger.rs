//! One file that every process appends to, which puts what they did in order and outlives them.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use chrono::Utc;
use serde::{Deserialize, Serialize};

/// Something that a process saw.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub enum Event {
    /// The caller was told that the call is stored.
    Stored,
    /// An attempt began, with this number.
    Started(u32),
    /// It came to its end, and is about to return `Ok`.
    Succeeded,
    /// It failed, or was dropped at an await.
    Stopped,
    /// It was given, or found, this.
    Saw(String),
    /// The failure handler was told this.
    Failure(String),
    /// The process had a signal.
    Stopping,
}

/// A line of the ledger.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Entry {
    /// Who wrote it.
    pub process: String,
    /// The number that the test gave the call, or 0.
    pub call: u64,
    /// What happened.
    pub event: Event,
    /// When, in microseconds since the epoch.
    pub at: i64,
}

/// The ledger and the gates in one folder, as one process sees them.
#[derive(Debug)]
pub struct Ledger {
    folder: PathBuf,
    process: String,
    file: File,
}

impl Ledger {
    /// Makes it if it is missing.
    pub fn open(folder: &Path, process: &str) -> Self {
        let mut options = File::options();
        let file = options
            .create(true)
            .append(true)
            .open(folder.join("ledger"));
        Self {
            folder: folder.into(),
            process: process.into(),
            file: file.unwrap(),
        }
    }

    /// The name that this process writes under.
    pub fn process(&self) -> &str {
        &self.process
    }

    /// Appends a line, in one write.
    pub fn note(&self, call: u64, event: Event) {
        let entry = Entry {
            process: self.process.clone(),
            call,
            event,
            at: Utc::now().timestamp_micros(),
        };
        // A kill can cut a write short, so each begins a line of its own.
        let line = format!("\n{}", serde_json::to_string(&entry).unwrap());
        (&self.file).write_all(line.as_bytes()).unwrap();
    }

    /// Every whole entry so far.
    pub fn entries(&self) -> Vec<Entry> {
        let bytes = fs::read(self.folder.join("ledger")).unwrap();
        let lines = bytes.split(|byte| *byte == b'\n');
        lines.flat_map(serde_json::from_slice).collect()
    }

    /// Lets the held calls of one process, or of all, go on from now on.
    pub fn open_gate(&self, process: Option<&str>) {
        fs::write(self.gate(process), "").unwrap();
    }

    /// Whether this process's held calls may go on.
    pub fn is_gate_open(&self) -> bool {
        self.gate(None).exists() || self.gate(Some(&self.process)).exists()
    }

    fn gate(&self, process: Option<&str>) -> PathBuf {
        self.folder
            .join(format!("{}.open", process.unwrap_or("all")))
    }
}
