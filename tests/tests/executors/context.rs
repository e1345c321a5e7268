//! What follows a call from its caller: the span, and whatever decorators carry.

use std::cell::Cell;
use std::time::Duration;

use async_core::{App, AppBuilder, TaskErrorKind};
use tracing::{Span, info, info_span};

use crate::log::Log;
use crate::rig::{Events, Kind, Rig, error, value};

thread_local!(static TENANT: Cell<u32> = const { Cell::new(0) });

fn carrying_tenants() -> AppBuilder {
    App::builder().decorator(|| {
        let callers = TENANT.get();
        move |task: &mut dyn FnMut()| {
            let before = TENANT.replace(callers);
            task();
            TENANT.set(before);
        }
    })
}

fn span_name() -> Option<&'static str> {
    Span::current().metadata().map(|span| span.name())
}

async fn pause() {
    tokio::time::sleep(Duration::from_millis(1)).await;
}

for_every_kind!(
    the_span_follows_a_task_and_its_children_and_no_other,
    interleaved_tasks_each_keep_their_context,
    the_first_decorator_is_outermost,
    a_decorator_gets_to_undo_its_work_after_a_panic,
    a_task_does_not_run_without_its_context,
);

fn the_span_follows_a_task_and_its_children_and_no_other(kind: Kind) {
    Log::about("");
    let _rig = Rig::new("core_size = 1");
    let inside = info_span!("request").in_scope(|| {
        kind.call(async move {
            let before = span_name();
            pause().await;
            let child = kind.call(async { span_name() }).await.unwrap();
            [before, child, span_name()]
        })
    });
    assert_eq!(value(inside), [Some("request"); 3]);
    assert_eq!(value(kind.call(async { span_name() })), None);
}

fn interleaved_tasks_each_keep_their_context(kind: Kind) {
    let _rig = Rig::on(carrying_tenants(), "async_threads = 1");
    let call = |tenant| {
        TENANT.set(tenant);
        kind.call(async move {
            let before = TENANT.get();
            pause().await;
            let child = kind.call(async { TENANT.get() }).await.unwrap();
            [before, child, TENANT.get()]
        })
    };
    for (tenant, handle) in (1..).zip(Vec::from_iter((1..100).map(call))) {
        assert_eq!(value(handle), [tenant; 3]);
    }
}

/// Adds a decorator that records `before` and `after` around the task.
fn noting(
    builder: AppBuilder,
    events: &Events<&'static str>,
    [before, after]: [&'static str; 2],
) -> AppBuilder {
    let events = events.clone();
    builder.decorator(move || {
        let events = events.clone();
        move |task: &mut dyn FnMut()| {
            events.push(before);
            task();
            events.push(after);
        }
    })
}

fn the_first_decorator_is_outermost(kind: Kind) {
    let events = Events::default();
    let builder = noting(App::builder(), &events, ["[", "]"]);
    let _rig = Rig::on(noting(builder, &events, ["(", ")"]), "");
    value(kind.call(events.note("task")));
    assert_eq!(events.all().concat(), "[(task)]");
}

fn a_decorator_gets_to_undo_its_work_after_a_panic(kind: Kind) {
    let events = Events::default();
    let _rig = Rig::on(noting(App::builder(), &events, ["set", "unset"]), "");
    let handle = kind.call(async { panic!("on purpose") });
    assert_eq!(error::<()>(handle), TaskErrorKind::Panicked);
    assert_eq!(events.all(), ["set", "unset"]);
}

fn a_task_does_not_run_without_its_context(kind: Kind) {
    type Around = fn(&mut dyn FnMut());
    let faulty: [fn() -> Around; 3] = [
        || panic!("on the caller"),
        || |_| panic!("on the worker"),
        || |_forgotten| (),
    ];
    for capture in faulty {
        let rig = Rig::on(App::builder().decorator(capture), "core_size = 1");
        let ran = Events::default();
        for _ in 0..2 {
            assert_eq!(error(kind.call(ran.note(()))), TaskErrorKind::Panicked);
        }
        rig.finish();
        assert_eq!((ran.all().len(), rig.pool.stats().failed), (0, 2));
    }
}

#[test]
fn a_tasks_events_and_its_failure_are_logged_in_the_callers_span() {
    let log = Log::about("checkout{order=7}");
    let app = App::builder().start_test().unwrap();
    let gate = tests::Gate::default();
    let held = gate.clone();
    info_span!("checkout", order = 7).in_scope(|| {
        Kind::Async.call(async move {
            held.pass().await;
            info!("charging");
            panic!("declined");
        });
    });
    gate.open();
    app.idle_blocking();
    assert_eq!(log.lines("charging").len(), 1);
    assert_eq!(log.lines("declined").len(), 1);
}
