//! Finds and reads files, while other programs change them.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use async_core::{is_cancelled, is_shutting_down};
use ignore::WalkBuilder;
use sha2::{Digest, Sha256};

/// A shutdown or a cancel waits for this much more of a file, and no longer.
const STRETCH: u64 = 16 << 20;
/// The coarsest tick of a file system's clock. Two writes within one may leave the same stamp.
const TICK: Duration = Duration::from_secs(2);

/// Changes when a file does, and is cheaper to read.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Stamp {
    len: u64,
    changed: SystemTime,
}

impl Stamp {
    const UNREADABLE: Self = Self {
        len: u64::MAX,
        changed: SystemTime::UNIX_EPOCH,
    };

    fn of(metadata: &Metadata) -> Self {
        // Unlike the time of modification, the inode's time of change cannot be set back.
        #[cfg(unix)]
        let changed = {
            use std::os::unix::fs::MetadataExt;
            let seconds = metadata.ctime().unsigned_abs();
            SystemTime::UNIX_EPOCH + Duration::new(seconds, metadata.ctime_nsec() as u32)
        };
        #[cfg(not(unix))]
        let changed = metadata.modified().unwrap_or(SystemTime::UNIX_EPOCH);
        let len = metadata.len();
        Self { len, changed }
    }
}

pub(crate) struct Hashed {
    /// The SHA-256, in hex.
    pub(crate) digest: String,
    pub(crate) stamp: Stamp,
    /// Whether the file was written too recently for its stamp to vouch for the digest.
    pub(crate) fresh: bool,
}

/// The regular files under `folder`, relative to it, and whatever could not be looked at.
pub(crate) fn walk(folder: &Path) -> impl Iterator<Item = (PathBuf, Stamp)> {
    walk_where(folder, |_| true)
}

/// `path`, if a walk finds it. So this gives nothing that is outside, ignored or behind a link.
pub(crate) fn find(folder: &Path, path: &Path) -> Option<PathBuf> {
    let target = folder.join(path);
    let on_the_way = walk_where(folder, move |entry| target.starts_with(entry));
    on_the_way.map(|(it, _)| it).find(|it| it == path)
}

fn walk_where(
    folder: &Path,
    keep: impl Fn(&Path) -> bool + Send + Sync + 'static,
) -> impl Iterator<Item = (PathBuf, Stamp)> {
    // Outside a repository, only the folder's own `.gitignore` files count.
    let in_repository = folder.ancestors().any(|it| it.join(".git").exists());
    let entries = WalkBuilder::new(folder)
        .hidden(false)
        .ignore(false)
        .require_git(in_repository)
        .parents(in_repository)
        .git_global(in_repository)
        .filter_entry(move |entry| entry.file_name() != ".git" && keep(entry.path()))
        .build();
    entries.filter_map(move |entry| {
        let (path, stamp) = match entry {
            Ok(entry) if entry.file_type()?.is_file() => {
                let stamp = entry.metadata().as_ref().map(Stamp::of).ok();
                (entry.into_path(), stamp)
            }
            Err(ignore::Error::WithPath { path, .. }) => (path, None),
            _ => return None,
        };
        let path = path.strip_prefix(folder).ok()?.to_owned();
        Some((path, stamp.unwrap_or(Stamp::UNREADABLE)))
    })
}

/// Gives `None` if the file vanishes or changes meanwhile, which the next scan will see.
pub(crate) fn sha256(path: &Path) -> io::Result<Option<Hashed>> {
    read(path).or_else(|error| match error.kind() {
        ErrorKind::NotFound | ErrorKind::NotADirectory => Ok(None),
        _ => Err(error),
    })
}

fn read(path: &Path) -> io::Result<Option<Hashed>> {
    let metadata = fs::symlink_metadata(path)?;
    if metadata.is_dir() {
        fs::read_dir(path)?; // says why the walk could not list it
    }
    // It may have become a FIFO since the walk, and opening one would block.
    if !metadata.is_file() {
        return Ok(None);
    }
    let stamp = Stamp::of(&metadata);
    let fresh = stamp.changed.elapsed().is_ok_and(|age| age < TICK);
    let (file, mut hasher) = (File::open(path)?, Sha256::new());
    while io::copy(&mut (&file).take(STRETCH), &mut hasher)? == STRETCH {
        if is_shutting_down() || is_cancelled() || Stamp::of(&file.metadata()?) != stamp {
            return Ok(None);
        }
    }
    Ok((Stamp::of(&file.metadata()?) == stamp).then(|| Hashed {
        digest: format!("{:x}", hasher.finalize()),
        stamp,
        fresh,
    }))
}
