//! The layered configuration: a file, its profiles, and `APP__` variables.
//!
//! A `snapshot` of them is merged into one `tree`. `tables` reads our settings from it, and
//! `deserialize` the application's own.

mod advice;
mod deserialize;
mod error;
mod file;
mod problem;
mod scalar;
mod schema;
mod section;
mod settings;
mod snapshot;
mod strays;
mod syntax;
mod tables;
mod tasks;
#[cfg(test)]
mod tests;
mod tree;
mod variables;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_calendar::job::Options;
use async_calendar::{ParseError, Template};
use serde::de::DeserializeOwned;

pub use self::error::ConfigError;
pub(crate) use self::problem::{Place, Problems};
pub use self::problem::{Problem, StartError};
pub(crate) use self::settings::*;
pub(crate) use self::snapshot::{Snapshot, Source};
use self::tree::{Node, Table, Value};
pub(crate) use self::variables::Environment;
use crate::executor::DEFAULT;
use crate::registry::TaskFn;

/// The configuration, with all its layers merged.
///
/// Load it before start-up to read the application's own tables, then hand it to the builder's
/// `config`. Clones are cheap, and `Debug` prints no values.
///
/// ```
/// use async_core::Config;
///
/// #[derive(serde::Deserialize)]
/// struct Database {
///     url: String,
///     pool: u32,
/// }
///
/// let config: Config = "[database]\nurl = 'postgres://db/shop'\npool = 4".parse()?;
/// let database: Database = config.get("database")?;
/// assert_eq!(database.pool, 4);
/// assert_eq!(config.get::<Option<u16>>("server.port")?, None);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Config(Arc<Merged>);

struct Merged {
    snapshot: Arc<Snapshot>,
    root: Node,
    files: Vec<PathBuf>,
    /// The files that set nothing.
    blank: Vec<PathBuf>,
    whole: bool,
}

impl Config {
    /// Reads the file named by `APP_CONFIG`, else `./app.toml` if there is one; then the profiles
    /// in `APP_PROFILE`; then the `APP__` variables. Blocks while it reads the files.
    ///
    /// # Errors
    ///
    /// If a layer is missing, unreadable, not TOML, or spells one key twice. The settings
    /// themselves are checked when the app starts.
    pub fn load() -> Result<Self, StartError> {
        Self::checked(&Source::Discover, Environment::Process)
    }

    /// Like [`load`](Self::load), with the file at `path` as the lowest layer.
    ///
    /// # Errors
    ///
    /// As for `load`.
    pub fn load_file(path: impl AsRef<Path>) -> Result<Self, StartError> {
        let source = Source::File(path.as_ref().to_owned());
        Self::checked(&source, Environment::Process)
    }

    /// Reads the table or value at a dotted `path`, such as `"database"` or `"server.port"`.
    /// The empty path is the whole configuration.
    ///
    /// Keys match in any spelling, and `T` decides how text is read: a variable's `007` is the
    /// number 7 or the string `"007"`. An `Option` is `None` when the key is not set.
    ///
    /// # Errors
    ///
    /// If the key is not set, or its value does not fit `T`.
    pub fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, ConfigError> {
        deserialize::get(self.root(), path)
    }

    fn checked(source: &Source, environment: Environment) -> Result<Self, StartError> {
        let mut problems = Problems::default();
        let config = Self::merge(Snapshot::take(source, environment), &mut problems);
        StartError::check(problems).map(|()| config)
    }

    /// Merges the layers that can be read. Each of the others is a problem.
    pub(crate) fn merge(snapshot: Arc<Snapshot>, problems: &mut Problems) -> Self {
        let (mut table, mut files, mut blank) = (Table::default(), Vec::new(), Vec::new());
        let mut unread = Vec::new();
        for document in &snapshot.documents {
            let Ok(document) = document.as_ref().map_err(|it| unread.push(it.clone())) else {
                continue;
            };
            let name = document.path.as_deref().unwrap_or("config_str".as_ref());
            files.extend(document.path.clone());
            match file::parse(&name.to_string_lossy(), &document.bytes) {
                Ok(layer) if layer.iter().next().is_none() => blank.extend(document.path.clone()),
                Ok(layer) => {
                    let is_ours = |key: &str| schema::table(key).is_some();
                    table.overlay(layer.unify("", &is_ours, problems));
                }
                Err(found) => unread.extend(found),
            }
        }
        let (place, value) = (Place::file("app.toml"), Value::Table(table));
        let (mut root, whole) = (Node { place, value }, unread.is_empty());
        problems.extend(unread);
        snapshot.variables.lay_over(&mut root, problems);
        Self(Arc::new(Merged {
            snapshot,
            root,
            files,
            blank,
            whole,
        }))
    }

    /// Merges a later snapshot of the same layers. A file that has become empty counts as broken.
    pub(crate) fn merge_later(&self, snapshot: Arc<Snapshot>, problems: &mut Problems) -> Self {
        let later = Self::merge(snapshot, problems);
        for path in later.0.blank.iter().filter(|it| !self.0.blank.contains(it)) {
            let message = format!("the config file {} is now empty", path.display());
            let fix = "to go back to the defaults, restart the app";
            problems.push(Problem::new(None, message).fix(fix));
        }
        later
    }

    pub(crate) fn snapshot(&self) -> Arc<Snapshot> {
        Arc::clone(&self.0.snapshot)
    }

    /// Whether every layer was read. If not, a missing key or table is no further mistake.
    pub(crate) fn is_whole(&self) -> bool {
        self.0.whole
    }

    /// All our tables, typed. A bad value is a problem, and is left out.
    pub(crate) fn settings(&self, problems: &mut Problems) -> Settings {
        strays::check(self.root(), problems);
        tables::read(self, problems)
    }

    /// A single value, for a placeholder.
    pub(crate) fn text(&self, dotted_key: &str) -> Option<(String, Place)> {
        let node = self.root().find(dotted_key)?;
        Some((node.text()?.to_owned(), node.place.clone()))
    }

    /// `text` with its placeholders filled in.
    fn fill(&self, text: &str) -> Result<String, ParseError> {
        match text.contains("${") {
            true => Template::parse(text)?.resolve(|key| Some(self.text(key)?.0)),
            false => Ok(text.to_owned()),
        }
    }

    /// How a task runs: its table over its attribute. An executor that comes out blank is `default`.
    pub(crate) fn task_options(
        &self,
        settings: &Settings,
        task: &TaskFn,
    ) -> Result<Options, ParseError> {
        let table = settings.tasks.get(&task.id());
        let mut options =
            (table.map(|it| it.options.clone()).unwrap_or_default()).over(&task.options());
        if options.executor.is_none() {
            let name = Some(self.fill(task.executor())?).filter(|name| !name.trim().is_empty());
            options.executor = Some(name.unwrap_or_else(|| DEFAULT.to_owned()));
        }
        Ok(options)
    }

    /// Where a key was last set, or where a table was first opened.
    pub(crate) fn place(&self, path: &[&str]) -> Option<Place> {
        let node = path
            .iter()
            .try_fold(self.root(), |node, key| node.child(key))?;
        Some(node.place.clone())
    }

    /// The files that were read, lowest layer first, as absolute paths.
    pub(crate) fn files(&self) -> &[PathBuf] {
        &self.0.files
    }

    fn root(&self) -> &Node {
        &self.0.root
    }
}

/// Parses TOML text alone, with no profile or variable over it.
impl std::str::FromStr for Config {
    type Err = StartError;

    fn from_str(text: &str) -> Result<Self, StartError> {
        Self::checked(&Source::Text(text.to_owned()), Environment::None)
    }
}

impl fmt::Debug for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Config")
            .field("files", &self.files())
            .finish_non_exhaustive()
    }
}
