//! What surrounds a body while it runs: its timeout, its caller's context, and a net for panics.

use std::sync::Arc;
use std::time::Instant;

use tracing::span::Entered;

use super::context::Ambient;
use super::{Call, Header, Host, Stamp, TaskError, TaskErrorKind};
use crate::time::Alarm;
use crate::unwind::{catch, contain};

pub(super) struct Run<'a> {
    pub(super) host: &'a dyn Host,
    header: &'a Header,
    admitted: bool,
    ambient: Option<Ambient>,
    alarm: Option<Alarm>,
    started: Option<Instant>,
    error: Option<TaskError>,
}

impl<'a> Run<'a> {
    pub(super) fn begin(call: &'a Arc<dyn Call>, host: &'a dyn Host, admitted: bool) -> Self {
        let header = call.header();
        let mut run = Self {
            host,
            header,
            admitted,
            ambient: header.take_ambient(),
            alarm: header
                .timeout()
                .and_then(|timeout| host.time_out(Arc::clone(call), timeout)),
            started: header.sampled.map(|_| Instant::now()),
            error: None,
        };
        if let (Some(steering), Some(ambient)) = (header.steering(), &mut run.ambient) {
            steering.observer.started(steering.first_attempt);
            // A job's caller is the timer, which runs no user code.
            match host.decoration() {
                Ok(decoration) => ambient.decoration = decoration,
                Err(error) => run.error = Some(error),
            }
        }
        run
    }

    /// Runs one stretch of the body. Gives `false` if the call cannot go on.
    pub(super) fn step(&mut self, body: &mut dyn FnMut()) -> bool {
        if self.error.is_none() {
            let stepped = match &mut self.ambient {
                None => catch(body),
                Some(ambient) => ambient.around(body),
            };
            self.error = stepped
                .err()
                .map(|text| TaskError::new(TaskErrorKind::Panicked, text));
        }
        self.error.is_none()
    }

    /// Frees the call's place before its handle resolves, so that whoever waited finds room.
    pub(super) fn end(&mut self) {
        self.alarm = None;
        if let Some(decoration) = self.ambient.as_mut().and_then(|it| it.decoration.take()) {
            contain("a decorator", || drop(decoration));
        }
        if let (Some(called), Some(started)) = (self.header.sampled, self.started) {
            self.host
                .sample(Stamp::of(started).since(called), started.elapsed());
        }
        if self.admitted {
            self.host.release();
        }
    }

    /// Why the body gave no value.
    pub(super) fn take_error(&mut self) -> TaskError {
        let stopped = || TaskError::new(TaskErrorKind::Cancelled, "its runtime stopped");
        self.error
            .take()
            .unwrap_or_else(stopped)
            .of(self.header.name())
    }

    pub(super) fn enter_span(&self) -> Option<Entered<'_>> {
        self.ambient.as_ref().map(|ambient| ambient.span.enter())
    }
}

impl Ambient {
    fn around(&mut self, body: &mut dyn FnMut()) -> Result<(), String> {
        let mut ran = None;
        let decorated = catch(|| {
            // The caller's subscriber may be one that only its own thread has.
            let _subscriber = self
                .span
                .with_subscriber(|(_, dispatch)| tracing::dispatcher::set_default(dispatch));
            let _span = self.span.enter();
            // Caught inside, so that a decorator gets to undo its work without a guard.
            let mut once = || _ = ran.get_or_insert_with(|| catch(&mut *body));
            match &mut self.decoration {
                Some(decoration) => decoration(&mut once),
                None => once(),
            }
        });
        match (ran, decorated) {
            (Some(ran), Ok(())) => ran,
            (Some(ran), Err(text)) => {
                crate::log::error!("a decorator panicked after its task had run: {text}");
                ran
            }
            (None, Ok(())) => Err("its decorator did not run it".into()),
            (None, Err(text)) => Err(format!("in its decorator: {text}")),
        }
    }
}
