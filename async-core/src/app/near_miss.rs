//! Finds a configured executor that nothing uses because its name is misspelt.

use async_calendar::words::{closest, fold};

use crate::config::{Problem, Problems, Settings, same_name};
use crate::executor::{DEFAULT, SCHEDULER};
use crate::{Config, log};

const BUILT_IN: [&str; 2] = [DEFAULT, SCHEDULER];

/// `named` are the executors that a function, a job or the builder names.
pub(super) fn check<'a>(
    config: &Config,
    settings: &Settings,
    named: impl Iterator<Item = &'a String>,
    problems: &mut Problems,
) {
    let named = Vec::from_iter(BUILT_IN.into_iter().chain(named.map(String::as_str)));
    let is_unused = |name: &&String| !named.iter().any(|it| same_name(it, name));
    for name in settings.executors.keys().filter(is_unused) {
        let Some(meant) = closest(name, named.iter().copied()) else {
            continue;
        };
        let message = format!("no function or job uses executor `{name}`");
        let problem = Problem::new(config.place(&["executors", name]), message).fix(format!(
            "did you mean `{meant}`? If it is for `app.executor({name:?})`, say so with \
             `.executor({name:?}, ExecutorConfig::new())` on the builder"
        ));
        match is_slip(name, meant) {
            true => problems.push(problem),
            false => log::warn!("{problem}"),
        }
    }
}

/// Whether nobody would choose `name` beside `meant`. `pool2` beside `pool1` may well be intended.
fn is_slip(name: &str, meant: &str) -> bool {
    let letters = |word| {
        let mut letters = Vec::from_iter(fold(word).chars());
        letters.sort_unstable();
        letters
    };
    let bends_built_in = BUILT_IN.contains(&meant) && !fold(name).contains(meant);
    bends_built_in || letters(name) == letters(meant)
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_name_that_nobody_would_choose_is_a_slip() {
        for (name, meant, is_slip) in [
            ("defualt", "default", true),
            ("sheduler", "scheduler", true),
            ("mial", "mail", true),
            ("default-io", "default", false),
            ("pool2", "pool1", false),
            ("main", "mail", false),
        ] {
            assert_eq!(super::is_slip(name, meant), is_slip, "{name}");
        }
    }
}
