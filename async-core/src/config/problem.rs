//! What is wrong with a set-up, where, and how to put it right.

use std::error::Error;
use std::fmt;
use std::sync::Arc;

/// Where something was written. Places sort in reading order.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Place {
    File {
        name: Arc<str>,
        line: Option<usize>,
    },
    Variable(Arc<str>),
    Function {
        file: Arc<str>,
        line: u32,
        name: Arc<str>,
    },
}

impl Place {
    /// A whole file.
    pub(super) fn file(name: &str) -> Self {
        let (name, line) = (name.into(), None);
        Self::File { name, line }
    }

    pub(crate) fn task(task: &crate::registry::TaskFn) -> Self {
        Self::function(task.name(), task.file(), task.line())
    }

    /// An annotated function.
    pub(crate) fn function(name: &str, file: &str, line: u32) -> Self {
        Self::Function {
            file: file.into(),
            line,
            name: name.into(),
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File {
                name,
                line: Some(line),
            } => write!(f, "{name}:{line}"),
            Self::File { name, line: None } => f.write_str(name),
            Self::Variable(name) => write!(f, "variable {name}"),
            Self::Function { file, line, name } => write!(f, "`{name}` at {file}:{line}"),
        }
    }
}

/// One mistake in the configuration or the annotated code: an entry of a [`StartError`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    place: Option<Place>,
    message: String,
    fix: Option<String>,
}

impl Problem {
    pub(crate) fn new(place: Option<Place>, message: impl Into<String>) -> Self {
        Self {
            place,
            message: message.into(),
            fix: None,
        }
    }

    pub(crate) fn at(place: &Place, message: impl Into<String>) -> Self {
        Self::new(Some(place.clone()), message)
    }

    #[must_use]
    pub(crate) fn fix(mut self, fix: impl Into<String>) -> Self {
        self.fix = Some(fix.into());
        self
    }

    /// The file and line, the variable or the annotated function, if the problem has one.
    pub fn place(&self) -> Option<String> {
        self.place.as_ref().map(Place::to_string)
    }

    /// What is wrong.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The likely fix, unless the message already gives it.
    pub fn suggestion(&self) -> Option<&str> {
        self.fix.as_deref()
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(place) = &self.place {
            write!(f, "{place}: ")?;
        }
        f.write_str(&self.message)?;
        if let Some(fix) = &self.fix {
            write!(f, "\n    help: {fix}")?;
        }
        Ok(())
    }
}

/// Gathers problems, so that one failed start shows them all.
pub(crate) type Problems = Vec<Problem>;

/// Every reason why the app could not start, or why its configuration could not be read.
///
/// `Debug` prints the same text as `Display`, so the error reads well when `main` returns it.
#[derive(Clone)]
pub struct StartError {
    problems: Vec<Problem>,
}

impl StartError {
    /// Fails if there are any `problems`.
    pub(crate) fn check(mut problems: Problems) -> Result<(), Self> {
        problems.sort_by(|a, b| a.place.cmp(&b.place));
        problems.dedup();
        problems.is_empty().then_some(()).ok_or(Self { problems })
    }

    /// The problems, in the order of their files and lines. There is at least one.
    pub fn problems(&self) -> &[Problem] {
        &self.problems
    }
}

impl From<Problem> for StartError {
    fn from(problem: Problem) -> Self {
        Self {
            problems: vec![problem],
        }
    }
}

impl fmt::Display for StartError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.problems.len() {
            1 => f.write_str("the app's set-up has 1 problem:")?,
            count => write!(f, "the app's set-up has {count} problems:")?,
        }
        self.problems
            .iter()
            .try_for_each(|problem| write!(f, "\n  - {problem}"))
    }
}

impl fmt::Debug for StartError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Error for StartError {}
