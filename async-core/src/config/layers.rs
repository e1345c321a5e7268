//! Finds the files, and lays them and the variables over each other.

use std::fmt;
use std::path::{Path, PathBuf};

use super::tree::{Node, Table, Value};
use super::variables::Variables;
use super::{Config, Environment, Place, Problem, Problems, file, spellings};

const DEFAULT_FILE: &str = "app.toml";

/// What messages call the text given to `config_str`.
const TEXT_NAME: &str = "config_str";

/// The lowest layer.
#[derive(Clone)]
pub(crate) enum Source {
    /// The file named by `APP_CONFIG`, else `./app.toml` if there is one.
    Discover,
    File(PathBuf),
    Text(String),
    /// All layers, read earlier.
    Loaded(Config),
    Empty,
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Discover => f.write_str("Discover"),
            Self::File(path) => f.debug_tuple("File").field(path).finish(),
            Self::Text(_) => f.write_str("Text(..)"),
            Self::Loaded(config) => config.fmt(f),
            Self::Empty => f.write_str("Empty"),
        }
    }
}

/// The merged layers, and how to read them again.
pub(super) struct Layers {
    pub(super) root: Node,
    pub(super) files: Vec<PathBuf>,
    /// The files that set nothing.
    pub(super) blank: Vec<PathBuf>,
    pub(super) whole: bool,
    /// Names the file that was found, so that a second reading takes the same one.
    pub(super) source: Source,
    pub(super) environment: Environment,
}

impl Layers {
    pub(super) fn read(source: &Source, environment: Environment, problems: &mut Problems) -> Self {
        let variables = Variables::of(environment);
        let named = variables
            .get("APP_CONFIG")
            .filter(|_| matches!(source, Source::Discover));
        let source = match (source, named) {
            (_, Some(path)) => Source::File(absolute(path.as_ref())),
            (Source::File(path), _) => Source::File(absolute(path)),
            (Source::Discover, _) if present(DEFAULT_FILE.as_ref()) => {
                Source::File(absolute(DEFAULT_FILE.as_ref()))
            }
            (other, _) => other.clone(),
        };
        let place = Place::File {
            name: DEFAULT_FILE.into(),
            line: None,
        };
        let mut layers = Self {
            root: Node {
                place,
                value: Value::Table(Table::default()),
            },
            files: Vec::new(),
            blank: Vec::new(),
            whole: true,
            source: source.clone(),
            environment,
        };

        let mut base = absolute(DEFAULT_FILE.as_ref());
        match source {
            Source::File(path) if !present(&path) => {
                let place = named.map(|_| Place::Variable("APP_CONFIG".into()));
                let problem = Problem::new(
                    place,
                    format!("the config file {} does not exist", path.display()),
                );
                layers.lack(
                    problem.fix("correct the path; a relative one starts at the working directory"),
                    problems,
                );
                // Its profiles would be missing for the same reason.
                return layers;
            }
            Source::File(path) => {
                layers.add_file(&path, problems);
                base = path;
            }
            Source::Text(text) => {
                layers.add(file::parse(TEXT_NAME, text.as_bytes(), problems), problems)
            }
            Source::Discover | Source::Loaded(_) | Source::Empty => {}
        }

        let profiles = variables
            .get("APP_PROFILE")
            .map(|list| list.to_string_lossy())
            .unwrap_or_default();
        for profile in profiles
            .split(',')
            .map(str::trim)
            .filter(|name| !name.is_empty())
        {
            match profile_file(&base, profile) {
                Ok(path) => layers.add_file(&path, problems),
                Err(problem) => layers.lack(problem, problems),
            }
        }
        variables.lay_over(&mut layers.root, problems);
        layers
    }

    fn add_file(&mut self, path: &Path, problems: &mut Problems) {
        let table = file::read(path, problems);
        if table
            .as_ref()
            .is_some_and(|table| table.iter().next().is_none())
        {
            self.blank.push(path.to_owned());
        }
        self.files.push(path.to_owned());
        self.add(table, problems);
    }

    fn add(&mut self, layer: Option<Table>, problems: &mut Problems) {
        match (layer, &mut self.root.value) {
            (Some(layer), Value::Table(root)) => root.overlay(spellings::unify(layer, problems)),
            _ => self.whole = false,
        }
    }

    fn lack(&mut self, problem: Problem, problems: &mut Problems) {
        self.whole = false;
        problems.push(problem);
    }
}

/// Beside `service.toml`, the profile `prod` is `service-prod.toml`, else `app-prod.toml`.
fn profile_file(base: &Path, profile: &str) -> Result<PathBuf, Problem> {
    let place = Place::Variable("APP_PROFILE".into());
    if profile.contains(std::path::is_separator) {
        let problem = Problem::at(&place, format!("the profile {profile:?} is a path"));
        return Err(problem.fix("give a name such as `prod`; APP_CONFIG takes a path"));
    }
    let mut own = base.file_stem().unwrap_or_default().to_owned();
    own.push(format!("-{profile}.toml"));
    let candidates = [
        base.with_file_name(own),
        base.with_file_name(format!("app-{profile}.toml")),
    ];
    candidates
        .iter()
        .find(|path| present(path))
        .cloned()
        .ok_or_else(|| {
            let missing = candidates[0].display();
            Problem::at(
                &place,
                format!("the profile {profile:?} has no file: {missing} does not exist"),
            )
            .fix("create the file, or correct the profile's name")
        })
}

/// A dangling link or a closed folder counts as present, so that reading it reports the cause.
fn present(path: &Path) -> bool {
    !path
        .symlink_metadata()
        .is_err_and(|error| error.kind() == std::io::ErrorKind::NotFound)
}

/// Keeps links as they are: a reload must follow one that was swapped.
fn absolute(path: &Path) -> PathBuf {
    std::path::absolute(path).unwrap_or_else(|_| path.to_owned())
}
