//! `[reload] watch = true`: reloads once a saved file has come to rest.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use notify::event::{AccessKind, AccessMode, ModifyKind, RenameMode};
use notify::{Event, EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};

use super::Reloader;
use super::contents::Contents;
use super::trail::trail;
use crate::config::Problem;
use crate::log;

/// How long the files must be left alone, before and after they are read.
const QUIET: Duration = Duration::from_millis(100);
/// The same, for a file that has lost lines or is polled.
const QUIET_IF_IN_DOUBT: Duration = Duration::from_secs(2);
/// How long a writer may pause with the file open before the log says so.
const SLOW_WRITER: Duration = Duration::from_secs(2);
/// How often the files are read when the system cannot watch them.
const POLL: Duration = Duration::from_secs(1);

enum Message {
    Seen(notify::Result<Event>),
    Stop,
}

struct Stopped;

/// Ends the watching, and its threads, when dropped.
pub(in crate::app) struct Watch {
    sender: Option<Sender<Message>>,
    thread: Option<JoinHandle<()>>,
    /// Closed to let the thread begin.
    gate: Option<Sender<()>>,
}

impl Watch {
    /// Notes changes from now on, but applies none until [`begin`](Self::begin).
    pub(in crate::app) fn new(reloader: Reloader) -> Result<Self, Problem> {
        if reloader.files().is_empty() {
            log::warn!("`watch` is on in [reload], but the configuration is not from a file");
        }
        let (sender, messages) = mpsc::channel();
        let events = sender.clone();
        // Without opens and read-only closes, which our own reads cause.
        let kinds = EventKindMask::CORE | EventKindMask::ACCESS_CLOSE;
        let watcher = RecommendedWatcher::new(
            move |event| _ = events.send(Message::Seen(event)),
            notify::Config::default().with_event_kinds(kinds),
        );
        let mut lookout = Lookout {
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
        let (gate, opened) = mpsc::channel();
        let thread = thread::Builder::new().name("async-core-watch".into());
        let thread = thread.spawn(move || {
            _ = opened.recv();
            let Err(Stopped) = lookout.run();
            drop(lookout.watcher);
            // Its thread cannot be joined, but drops the last sender as it ends.
            while lookout.messages.recv().is_ok() {}
        });
        let thread = thread.map_err(|error| {
            Problem::new(
                None,
                format!("the thread that watches the config file could not start: {error}"),
            )
        })?;
        Ok(Self {
            sender: Some(sender),
            thread: Some(thread),
            gate: Some(gate),
        })
    }

    pub(in crate::app) fn begin(&mut self) {
        self.gate = None;
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        _ = self.sender.take().map(|sender| sender.send(Message::Stop));
        self.begin();
        _ = self.thread.take().map(JoinHandle::join);
    }
}

struct Lookout {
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
    /// Begins with a reload, since the file may have changed after `Config::load` read it.
    fn run(&mut self) -> Result<std::convert::Infallible, Stopped> {
        loop {
            while self.stirs(Some(QUIET))? {}
            if !self.open.is_empty() {
                self.await_writer()?;
                continue;
            }
            let mut contents = self.reloader.contents();
            contents.whole.clone_from(&self.renamed);
            let has_shrunk = contents.has_shrunk(&self.reloader.0.applied.lock().contents);
            let is_in_doubt = has_shrunk || self.polled.is_some();
            // Also leaves time for word of a write that was under way during that read.
            if !self.stirs(Some(if is_in_doubt {
                QUIET_IF_IN_DOUBT
            } else {
                QUIET
            }))? {
                _ = self.reloader.reload_from(contents);
                self.follow();
                self.stirs(None)?;
            }
        }
    }

    fn await_writer(&mut self) -> Result<(), Stopped> {
        if !self.stirs(Some(SLOW_WRITER))? {
            for path in self.open.iter().map(|path| path.display()) {
                log::warn!(
                    "{path} is half-written, and will be reloaded when its writer closes it"
                );
            }
            self.stirs(None)?;
        }
        Ok(())
    }

    /// Waits for something to happen to one of the files, and says whether it did.
    fn stirs(&mut self, within: Option<Duration>) -> Result<bool, Stopped> {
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

    fn follow(&mut self) {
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
