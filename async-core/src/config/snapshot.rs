//! Finds and reads the layers, without parsing them.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::file::MAX_SIZE;
use super::problem::{Place, Problem};
use super::variables::{Environment, Variables};

const DEFAULT_FILE: &str = "app.toml";

/// The lowest layer.
#[derive(Clone, PartialEq)]
pub(crate) enum Source {
    /// The file named by `APP_CONFIG`, else `./app.toml` if there is one.
    Discover,
    File(PathBuf),
    Text(String),
    /// All layers, read earlier.
    Loaded(Arc<Snapshot>),
}

/// What all the layers held at one moment.
#[derive(PartialEq)]
pub(crate) struct Snapshot {
    /// Names the file that was found, so that a second reading takes the same one.
    source: Source,
    environment: Environment,
    /// The lowest layer first.
    pub(super) documents: Vec<Result<Document, Problem>>,
    pub(super) variables: Variables,
}

#[derive(PartialEq)]
pub(super) struct Document {
    /// Absolute; `None` for the text given to `config_str`.
    pub(super) path: Option<PathBuf>,
    pub(super) bytes: Vec<u8>,
}

impl Snapshot {
    pub(crate) fn take(source: &Source, environment: Environment) -> Arc<Self> {
        let variables = Variables::of(environment);
        let default = absolute(DEFAULT_FILE);
        let (source, place) = match (source, variables.get("APP_CONFIG")) {
            (Source::Loaded(snapshot), _) => return Arc::clone(snapshot),
            (Source::Discover, Some(path)) => (Source::File(absolute(path)), Some("APP_CONFIG")),
            (Source::Discover, None) if present(&default) => (Source::File(default.clone()), None),
            (Source::File(path), _) => (Source::File(absolute(path)), None),
            (other, _) => (other.clone(), None),
        };
        let list = variables.get("APP_PROFILE").cloned().unwrap_or_default();
        let list = list.to_string_lossy();
        let profiles = list.split(',').map(str::trim).filter(|it| !it.is_empty());
        let beside = |base| profiles.map(move |profile| read(&profile_file(base, profile)?));
        let documents = match &source {
            // Its profiles would be missing for the same reason.
            Source::File(path) if !present(path) => {
                let message = format!("the config file {} does not exist", path.display());
                let problem = Problem::new(place.map(|it| Place::Variable(it.into())), message);
                let fix = "correct the path; a relative one starts at the working directory";
                vec![Err(problem.fix(fix))]
            }
            Source::File(path) => [read(path)].into_iter().chain(beside(path)).collect(),
            Source::Text(text) => {
                let (path, bytes) = (None, text.clone().into_bytes());
                let text = Ok(Document { path, bytes });
                [text].into_iter().chain(beside(&default)).collect()
            }
            Source::Discover | Source::Loaded(_) => beside(&default).collect(),
        };
        Arc::new(Self {
            source,
            environment,
            documents,
            variables,
        })
    }

    /// What the same layers hold now.
    pub(crate) fn retake(&self) -> Arc<Self> {
        Self::take(&self.source, self.environment)
    }
}

fn read(path: &Path) -> Result<Document, Problem> {
    let mut bytes = Vec::new();
    // One byte past the limit is enough to refuse the file.
    let read = File::open(path).and_then(|it| it.take(MAX_SIZE as u64 + 1).read_to_end(&mut bytes));
    read.map_err(|error| {
        let place = Place::file(&path.to_string_lossy());
        Problem::at(&place, format!("cannot read the file: {error}"))
    })?;
    let path = Some(path.to_owned());
    Ok(Document { path, bytes })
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
    let own = base.with_file_name(own);
    let candidates = [
        own.clone(),
        base.with_file_name(format!("app-{profile}.toml")),
    ];
    candidates
        .into_iter()
        .find(|it| present(it))
        .ok_or_else(|| {
            let own = own.display();
            let message = format!("the profile {profile:?} has no file: {own} does not exist");
            Problem::at(&place, message).fix("create the file, or correct the profile's name")
        })
}

/// A dangling link or a closed folder counts as present, so that reading it reports the cause.
fn present(path: &Path) -> bool {
    !(path.symlink_metadata()).is_err_and(|error| error.kind() == io::ErrorKind::NotFound)
}

/// Keeps links as they are: a reload must follow one that was swapped.
fn absolute(path: impl AsRef<Path>) -> PathBuf {
    std::path::absolute(&path).unwrap_or_else(|_| path.as_ref().to_owned())
}
