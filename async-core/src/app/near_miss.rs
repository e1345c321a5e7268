//! Finds a configured executor that nothing uses because its name is misspelt.

use std::collections::HashSet;

use async_calendar::words::{closest, fold_name};

use crate::config::{Config, Problem, Problems, Settings};
use crate::executor::{DEFAULT, SCHEDULER};
use crate::log;

const BUILT_IN: [&str; 2] = [DEFAULT, SCHEDULER];
/// How many names each unused one is compared with, which keeps start-up linear.
const COMPARED: usize = 32;

/// `named` are the executors that a function, a job or the builder names.
pub(super) fn check<'a>(
    config: &Config,
    settings: &Settings,
    named: impl Iterator<Item = &'a String>,
    problems: &mut Problems,
) {
    let mut used = HashSet::new();
    let named = BUILT_IN.into_iter().chain(named.map(String::as_str));
    let named = Vec::from_iter(named.filter(|name| used.insert(fold_name(name))));
    // `pool2` beside `pool1` is no mistake.
    let is_suspect =
        |it: &&String| !used.contains(&fold_name(it)) && !it.contains(char::is_numeric);
    for name in settings.executors.keys().filter(is_suspect) {
        let Some(meant) = closest(name, named.iter().copied().take(COMPARED)) else {
            continue;
        };
        let message = format!("no function or job uses executor `{name}`");
        let problem = Problem::new(config.place(&["executors", name]), message).fix(format!(
            "did you mean `{meant}`? If it is for `app.executor({name:?})`, say so with \
             `.executor({name:?}, ExecutorConfig::new())` on the builder"
        ));
        match is_slip(&fold_name(name), &fold_name(meant)) {
            true => problems.push(problem),
            false => log::warn!("{problem}"),
        }
    }
}

/// Whether nobody would choose `name` beside `meant`, as they might `main` beside `mail`.
fn is_slip(name: &str, meant: &str) -> bool {
    let [mut ours, mut theirs] = [meant, name].map(|word| Vec::from_iter(word.chars()));
    ours.sort_unstable();
    theirs.sort_unstable();
    ours == theirs || (BUILT_IN.contains(&meant) && !name.contains(meant))
}
