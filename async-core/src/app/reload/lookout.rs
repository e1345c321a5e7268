//! Sees what happens to the config files, wherever their paths lead.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use notify::event::{AccessKind, AccessMode, ModifyKind, RenameMode};
use notify::{Event, EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};

use super::Reloader;
use super::contents::Contents;
use super::trail::trail;
use crate::log;

/// How often the files are read when the system cannot watch them.
const POLL: Duration = Duration::from_secs(1);

pub(super) enum Message {
    Seen(notify::Result<Event>),
    Stop,
}

pub(super) struct Stopped;

pub(super) struct Lookout {
    reloader: Reloader,
    /// `None` once the system has refused a watch.
    watcher: Option<RecommendedWatcher>,
    /// From then on, what the files held at the last look.
    polled: Option<Contents>,
    messages: Receiver<Message>,
    /// The trails of all the files.
    entries: Vec<PathBuf>,
    watched: BTreeSet<PathBuf>,
    /// The files that a writer has changed and not yet closed.
    open: BTreeSet<PathBuf>,
    /// The config files that came by a rename, and so in one piece, and have not been written since.
    renamed: BTreeSet<PathBuf>,
}

impl Lookout {
    /// Notes changes from now on. The sender is for [`Message::Stop`].
    pub(super) fn new(reloader: Reloader) -> (Self, Sender<Message>) {
        let (sender, messages) = mpsc::channel();
        let events = sender.clone();
        // Without opens and read-only closes, which our own reads cause.
        let kinds = EventKindMask::CORE | EventKindMask::ACCESS_CLOSE;
        let watcher = RecommendedWatcher::new(
            move |event| _ = events.send(Message::Seen(event)),
            notify::Config::default().with_event_kinds(kinds),
        );
        let mut lookout = Self {
            reloader,
            watcher: None,
            polled: None,
            messages,
            entries: Vec::new(),
            watched: BTreeSet::new(),
            open: BTreeSet::new(),
            renamed: BTreeSet::new(),
        };
        match watcher {
            Ok(watcher) => lookout.watcher = Some(watcher),
            Err(error) => lookout.resort_to_polling(&error),
        }
        lookout.follow();
        (lookout, sender)
    }

    /// Returns once the watcher's thread has ended, and the sender from `new` is dropped.
    pub(super) fn close(self) {
        drop(self.watcher);
        // That thread cannot be joined, but drops its sender as it ends.
        while self.messages.recv().is_ok() {}
    }

    pub(super) fn half_written(&self) -> &BTreeSet<PathBuf> {
        &self.open
    }

    /// Then no open writer is seen.
    pub(super) fn is_polling(&self) -> bool {
        self.polled.is_some()
    }

    pub(super) fn contents(&self) -> Contents {
        let mut contents = self.reloader.contents();
        contents.whole.clone_from(&self.renamed);
        contents
    }

    /// Waits for something to happen to one of the files, and says whether it did.
    pub(super) fn stirs(&mut self, within: Option<Duration>) -> Result<bool, Stopped> {
        let began = Instant::now();
        loop {
            let left = within.map_or(Duration::MAX, |it| it.saturating_sub(began.elapsed()));
            let wait = if self.polled.is_some() {
                left.min(POLL)
            } else {
                left
            };
            match self.messages.recv_timeout(wait) {
                Err(RecvTimeoutError::Timeout) if self.poll() => return Ok(true),
                Err(RecvTimeoutError::Timeout) if wait < left => {}
                Err(RecvTimeoutError::Timeout) => return Ok(false),
                Err(RecvTimeoutError::Disconnected) | Ok(Message::Stop) => return Err(Stopped),
                Ok(Message::Seen(Err(error))) => log::warn!("watching the config file: {error}"),
                Ok(Message::Seen(Ok(event))) if self.note(&event) => return Ok(true),
                Ok(Message::Seen(Ok(_))) => {}
            }
        }
    }

    /// Whether the files are polled, and have changed since the last look.
    fn poll(&mut self) -> bool {
        self.polled.as_mut().is_some_and(|last| {
            let before = std::mem::replace(last, self.reloader.contents());
            *last != before
        })
    }

    /// Other programs can use up the system's watches, which must not keep the app from starting.
    fn resort_to_polling(&mut self, error: &notify::Error) {
        log::warn!(
            "the config file cannot be watched, so it is read every second: {error}; \
             on Linux, raise fs.inotify.max_user_watches or max_user_instances"
        );
        self.watcher = None;
        self.polled = Some(self.reloader.contents());
        self.entries.clear();
        self.open.clear();
        self.renamed.clear();
    }

    /// Whether `event` concerns the files.
    fn note(&mut self, event: &Event) -> bool {
        if event.need_rescan() {
            self.renamed.clear();
            self.forget(Path::new(""));
            return true;
        }
        let on_trail = |path: &&PathBuf| self.entries.iter().any(|entry| entry.starts_with(path));
        let paths = Vec::from_iter(event.paths.iter().filter(on_trail));
        for &path in &paths {
            self.note_renames(event.kind, path);
            match event.kind {
                EventKind::Modify(ModifyKind::Data(_)) if awaits_close(path) => {
                    self.open.insert(path.clone());
                }
                EventKind::Access(AccessKind::Close(AccessMode::Write)) => {
                    self.open.remove(path);
                }
                EventKind::Create(_)
                | EventKind::Remove(_)
                | EventKind::Modify(ModifyKind::Name(_)) => self.forget(path),
                _ => {}
            }
        }
        !paths.is_empty()
    }

    fn note_renames(&mut self, kind: EventKind, path: &Path) {
        let leads_through = |file: &PathBuf| trail(file).iter().any(|it| it.starts_with(path));
        match kind {
            EventKind::Modify(ModifyKind::Name(RenameMode::To)) => {
                let files = self.reloader.files();
                self.renamed.extend(files.into_iter().filter(leads_through));
            }
            EventKind::Create(_) | EventKind::Modify(ModifyKind::Data(_) | ModifyKind::Any) => {
                self.renamed.retain(|file| !leads_through(file));
            }
            _ => {}
        }
    }

    /// What was at or under `path` has been replaced, and a watch would stay with the old one.
    fn forget(&mut self, path: &Path) {
        self.open.retain(|file| !file.starts_with(path));
        for stale in self.watched.extract_if(.., |it| it.starts_with(path)) {
            _ = self.watcher.as_mut().map(|it| it.unwatch(&stale));
        }
        self.follow();
    }

    pub(super) fn follow(&mut self) {
        if let Err(error) = self.aim() {
            self.resort_to_polling(&error);
        }
    }

    /// Moves the watches to where the paths now lead, until they stand still.
    fn aim(&mut self) -> notify::Result<()> {
        let Some(watcher) = &mut self.watcher else {
            return Ok(());
        };
        let files = self.reloader.files();
        let trails = || Vec::from_iter(files.iter().flat_map(|file| trail(file)));
        loop {
            self.entries = trails();
            self.open.retain(|file| self.entries.contains(file));
            let folders = self.entries.iter().filter_map(|entry| entry.parent());
            // A file that is mounted by itself tells its folder nothing.
            let plain = (self.entries.iter()).filter(|it| it.is_file() && !it.is_symlink());
            let wanted: BTreeSet<_> = folders.map(Path::to_owned).chain(plain.cloned()).collect();
            for stale in self.watched.extract_if(.., |it| !wanted.contains(it)) {
                _ = watcher.unwatch(&stale);
            }
            for path in &wanted - &self.watched {
                match watcher.watch(&path, RecursiveMode::NonRecursive) {
                    Ok(()) => _ = self.watched.insert(path),
                    Err(error) if matches!(error.kind, notify::ErrorKind::PathNotFound) => {}
                    Err(error) => return Err(error),
                }
            }
            if self.entries == trails() {
                return Ok(());
            }
        }
    }
}

/// Whether word of the writer's close will follow word of a write to `path`. Linux also calls it a
/// write when a tool sets the time of modification, but only a true one leaves that near the ctime.
#[cfg(any(target_os = "linux", target_os = "android"))]
fn awaits_close(path: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    (path.metadata()).is_ok_and(|it| it.is_file() && it.mtime().abs_diff(it.ctime()) <= 1)
}

#[cfg(not(any(target_os = "linux", target_os = "android")))]
fn awaits_close(_: &Path) -> bool {
    false
}
