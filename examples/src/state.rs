//! What the watcher knows of its folder. No I/O and no threads here.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};

use crate::files::{Hashed, Stamp};
use crate::web::Feed;

/// Paths are relative to the folder.
pub(crate) struct Watcher {
    folder: PathBuf,
    lines_per_scan: usize,
    state: Mutex<State>,
    feed: Feed,
}

#[derive(Default)]
struct State {
    files: BTreeMap<PathBuf, Known>,
    scans: u64,
    totals: Summary,
    changes_this_scan: usize,
    failures_this_scan: usize,
}

#[derive(Default)]
struct Known {
    /// The file is not read again while its stamp is this.
    stamp: Option<Stamp>,
    digest: Option<String>,
    last_scan: u64,
}

/// A file that is `new`, `changed` or `removed`, with its latest SHA-256.
pub(crate) struct Change {
    pub(crate) kind: &'static str,
    pub(crate) path: PathBuf,
    pub(crate) digest: String,
}

/// What has happened since start-up.
#[derive(Clone, Copy, Default)]
pub(crate) struct Summary {
    new: u64,
    changed: u64,
    removed: u64,
    failed: u64,
}

impl Watcher {
    pub(crate) fn new(folder: PathBuf, lines_per_scan: usize) -> Self {
        Self {
            folder,
            lines_per_scan,
            state: Mutex::default(),
            feed: Feed::default(),
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("nothing panics under this lock")
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.folder
    }

    pub(crate) fn feed(&self) -> &Feed {
        &self.feed
    }

    /// Gives the number of changes that the last scan had no line for.
    pub(crate) fn begin_scan(&self) -> usize {
        let mut state = self.state();
        state.scans += 1;
        state.failures_this_scan = 0;
        std::mem::take(&mut state.changes_this_scan).saturating_sub(self.lines_per_scan)
    }

    /// Notes that this scan has seen the file. An unreadable one is tried again once it changes.
    pub(crate) fn needs_hash(&self, path: &Path, stamp: Stamp) -> bool {
        let state = &mut *self.state();
        let known = state.files.entry(path.to_owned()).or_default();
        known.last_scan = state.scans;
        known.stamp.replace(stamp) != Some(stamp)
    }

    /// Gives `None` if the content is as it was, or a scan has seen the file change since.
    pub(crate) fn record(&self, path: PathBuf, hashed: Hashed) -> Option<Change> {
        let state = &mut *self.state();
        let known = state.files.get_mut(&path)?;
        if known.stamp != Some(hashed.stamp) {
            return None;
        }
        known.stamp.take_if(|_| hashed.fresh);
        let digest = hashed.digest;
        let (kind, total) = match known.digest.replace(digest.clone()) {
            None => ("new", &mut state.totals.new),
            Some(old) if old != digest => ("changed", &mut state.totals.changed),
            Some(_) => return None,
        };
        *total += 1;
        Some(Change { kind, path, digest })
    }

    /// Forgets the files that this scan did not see.
    pub(crate) fn remove_unseen(&self) -> Vec<Change> {
        let state = &mut *self.state();
        let unseen = |_: &PathBuf, known: &mut Known| known.last_scan != state.scans;
        let removal = |(path, known): (PathBuf, Known)| {
            let (kind, digest) = ("removed", known.digest?);
            Some(Change { kind, path, digest })
        };
        let removed = Vec::from_iter(state.files.extract_if(.., unseen).filter_map(removal));
        state.totals.removed += removed.len() as u64;
        removed
    }

    /// Whether this scan has a line left for one more change.
    pub(crate) fn may_show_change(&self) -> bool {
        let mut state = self.state();
        state.changes_this_scan += 1;
        state.changes_this_scan <= self.lines_per_scan
    }

    /// Gives whether this scan has a line left for the failure.
    pub(crate) fn count_failure(&self) -> bool {
        let mut state = self.state();
        state.totals.failed += 1;
        state.failures_this_scan += 1;
        state.failures_this_scan <= self.lines_per_scan
    }

    pub(crate) fn summary(&self) -> Summary {
        self.state().totals
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // `Debug` escapes the name, which may hold line breaks and terminal codes.
        write!(f, "{:7} {:.16} {:?}", self.kind, self.digest, self.path)
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let files = self.new - self.removed;
        write!(
            f,
            "{files} files ({} new, {} changed, {} removed), {} failures",
            self.new, self.changed, self.removed, self.failed
        )
    }
}
