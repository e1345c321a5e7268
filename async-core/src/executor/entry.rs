//! Where a call begins.

use std::cell::Cell;
use std::sync::Arc;

use super::scope;
use crate::registry::TaskFn;
use crate::sync::thread_local;
use crate::task::verdict::Verdict;
use crate::task::{
    self, Args, Body, Call, Context, Function, Header, HostRef, Kind, State, TaskError, TaskHandle,
    Unhosted,
};

thread_local! {
    /// Whether the next call on this thread is left `New`, for whoever set this to submit.
    pub(super) static CAPTURING: Cell<bool> = const { Cell::new(false) };
}

/// Makes a call of an annotated function. Only this much is compiled for each.
#[inline]
pub(crate) fn call<B: Body<R>, R: Send + 'static, V: Verdict<R>>(
    task: &'static TaskFn,
    args: Args,
    body: B,
) -> TaskHandle<R> {
    make::<B, R, V>(prepare_task(task, B::KIND, args), body)
}

/// Makes a call on an executor that is given.
pub(super) fn call_on<B: Body<R>, R: Send + 'static, V: Verdict<R>>(
    host: &HostRef,
    function: &'static Function,
    body: B,
) -> TaskHandle<R> {
    make::<B, R, V>(
        prepare(Arc::clone(host), function, B::KIND, Args::none()),
        body,
    )
}

struct Prepared {
    header: Header,
    host: HostRef,
    refusal: Option<TaskError>,
}

#[inline(always)]
fn make<B: Body<R>, R: Send + 'static, V: Verdict<R>>(
    prepared: Prepared,
    body: B,
) -> TaskHandle<R> {
    let cell = task::Cell::<B, R, V>::new(prepared.header, body);
    send(cell.clone(), &prepared.host, prepared.refusal);
    TaskHandle::new(cell, prepared.host)
}

fn prepare_task(task: &'static TaskFn, kind: Kind, args: Args) -> Prepared {
    let unhosted = || {
        Unhosted {
            name: task.executor(),
            timer: None,
        }
        .into_ref()
    };
    let host = scope::host_of(task.binding()).unwrap_or_else(unhosted);
    if !CAPTURING.try_with(Cell::take).unwrap_or_default() {
        return prepare(host, &task.function, kind, args);
    }
    let header = Header::new(&task.function, kind, (State::New, 0), args, None);
    Prepared {
        header,
        host,
        refusal: None,
    }
}

#[inline]
fn prepare(host: HostRef, function: &'static Function, kind: Kind, args: Args) -> Prepared {
    let (context, refusal) = match host.decoration() {
        Ok(decoration) => (Context::capture(decoration), None),
        Err(error) => (None, Some(error)),
    };
    let header = Header::new(function, kind, (State::Queued, host.stamp()), args, context);
    Prepared {
        header,
        host,
        refusal,
    }
}

fn send(call: Arc<dyn Call>, host: &HostRef, refusal: Option<TaskError>) {
    if let Some(error) = refusal {
        call.abort(&***host, error, |_| true);
    } else if call.header().state() != State::New {
        host.submit(call);
    }
}
