//! The directory entries that decide what a path holds.

use std::path::{Component, Path, PathBuf};

/// As Linux allows. It ends a loop of links.
const MOST_LINKS: usize = 40;

/// Each link on the way to `path`, and then the file itself or the first entry that is missing.
/// None has a link among its ancestors.
///
/// Kubernetes' `app.toml -> ..data/app.toml` gives `app.toml`, `..data` and `..2031_01/app.toml`.
pub(super) fn trail(path: &Path) -> Vec<PathBuf> {
    let mut entries = Vec::new();
    let (mut reached, mut ahead) = (PathBuf::new(), path.to_owned());
    while entries.len() < MOST_LINKS {
        let mut parts = ahead.components();
        match parts.next() {
            None => break,
            Some(Component::CurDir) => {}
            Some(Component::ParentDir) => _ = reached.pop(),
            Some(part) => reached.push(part),
        }
        ahead = match reached.read_link() {
            Ok(target) => {
                entries.push(reached.clone());
                reached.pop();
                target.join(parts)
            }
            Err(_) if reached.exists() => parts.as_path().to_owned(),
            Err(_) => break,
        };
    }
    entries.push(reached);
    entries
}
