//! The files' text, to tell one that is half-written although it parses.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::config::{Problem, Problems};

/// Past this, the parser refuses a file anyway.
const MOST_BYTES: u64 = 2 << 20;

#[derive(PartialEq)]
pub(super) struct Contents {
    /// A file that cannot be read has no text.
    texts: BTreeMap<PathBuf, Option<String>>,
    /// The files that are known to be whole, however they look.
    pub(super) whole: BTreeSet<PathBuf>,
}

impl Contents {
    pub(super) fn read(files: &[PathBuf]) -> Self {
        Self {
            texts: files.iter().map(|it| (it.clone(), text(it))).collect(),
            whole: BTreeSet::new(),
        }
    }

    /// Call it after the files have been parsed, so that it can vouch for what the parser saw.
    pub(super) fn check_whole(&self, before: &Self, problems: &mut Problems) {
        for (path, seen) in &self.texts {
            if text(path) != *seen {
                let message = format!("{} changed while it was being read", path.display());
                problems.push(Problem::new(None, message).fix("reload once it is written"));
            }
        }
        for (path, old, new) in self.in_doubt(before) {
            if looks_cut(old, new) {
                let message = format!("{} ends in the middle of a line", path.display());
                let fix = "it looks half-written; if it is whole, end it with a newline";
                problems.push(Problem::new(None, message).fix(fix));
            }
        }
    }

    /// Whether a file has fewer lines, as it does between two steps of a script that writes it.
    pub(super) fn has_shrunk(&self, before: &Self) -> bool {
        (self.in_doubt(before)).any(|(_, old, new)| new.lines().count() < old.lines().count())
    }

    /// The path, old text and new text of each file that may be half-written.
    fn in_doubt<'a>(
        &'a self,
        before: &'a Self,
    ) -> impl Iterator<Item = (&'a Path, &'a str, &'a str)> {
        let texts = self
            .texts
            .iter()
            .filter(|(path, _)| !self.whole.contains(*path));
        texts.filter_map(|(path, new)| {
            Some((
                &**path,
                before.texts.get(path)?.as_deref()?,
                new.as_deref()?,
            ))
        })
    }
}

fn text(path: &Path) -> Option<String> {
    let read = || io::read_to_string(File::open(path)?.take(MOST_BYTES));
    // Opening a pipe for a second time would block.
    path.is_file().then(read)?.ok()
}

/// `core_size = 16` still parses when it is cut to `core_size = 1`, but the file has then lost its
/// final newline. Some editors write none, so a new or unchanged last line is no such sign.
fn looks_cut(old: &str, new: &str) -> bool {
    let lost_newline = old.ends_with('\n') && !new.is_empty() && !new.ends_with('\n');
    let has_grown = new.lines().count() > old.lines().count();
    let [old_end, new_end] = [old, new].map(|text| text.trim_end().lines().last());
    lost_newline && !has_grown && new_end != old_end
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_lost_final_newline_shows_a_cut() {
        for (old, new, is_cut) in [
            ("a = 16\nb = 2\n", "a = 1", true),
            ("a = 16\nb = 2\n", "a = 32", true),
            ("a = 16\nb = 25\n", "a = 32\nb = 2", true),
            ("a = 16\nb = 2\n", "a = 1\n", false),
            ("a = 16\nb = 2\n", "a = 1\nb = 2", false),
            ("a = 16\nb = 2 \n\n", "a = 1\nb = 2", false),
            ("a = 16\n", "a = 16\nb = 2", false),
            ("a = 16", "a = 1", false),
        ] {
            assert_eq!(super::looks_cut(old, new), is_cut, "{old:?} {new:?}");
        }
    }
}
