use std::fmt;

/// Why a job could not be added or rescheduled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ScheduleErrorKind {
    /// The name is empty, or the trigger has a bad value or names an unknown executor.
    Invalid,
    /// Another job has the name.
    Duplicate,
    /// The job was removed, or the app is stopping.
    Stopped,
    /// Never given: an app has its timer from the start.
    #[doc(hidden)]
    NoThread,
}

/// A job could not be added or rescheduled, and nothing has changed.
#[derive(Clone)]
pub struct ScheduleError {
    kind: ScheduleErrorKind,
    message: String,
}

impl ScheduleError {
    pub(super) fn new(kind: ScheduleErrorKind, job: &str, reason: impl fmt::Display) -> Self {
        let message = format!("cannot schedule job `{job}`: {reason}");
        Self { kind, message }
    }

    /// What was wrong.
    pub fn kind(&self) -> ScheduleErrorKind {
        self.kind
    }
}

/// A run that returned an `Err`, as [`Job::run_now`](crate::Job::run_now) gives it.
///
/// It has the error's text. The error itself goes to the failure handler, as for any other run.
#[derive(Clone, PartialEq, Eq)]
pub struct JobError {
    pub(super) message: String,
}

macro_rules! shows_its_message {
    ($($error:ty),+) => {$(
        impl fmt::Display for $error {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&self.message)
            }
        }

        // As `Display`, so that it reads well when returned from `main`.
        impl fmt::Debug for $error {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }

        impl std::error::Error for $error {}
    )+};
}

shows_its_message!(ScheduleError, JobError);
