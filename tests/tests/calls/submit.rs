//! Which call the options of `Submit` apply to.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use async_core::{Submit, TaskErrorKind, TaskHandle, async_task};

use crate::rig::{Kind, error, value};
use crate::work::*;

for_every_kind!(
    other_calls_are_submitted_plainly_when_the_closure_ends,
    a_call_that_is_waited_on_or_dropped_goes_at_once,
    calls_in_the_closure_keep_their_order,
    the_options_do_not_reach_the_calls_that_the_task_makes,
    a_handle_that_was_submitted_is_an_error,
    closures_may_nest,
    a_panic_in_the_closure_loses_no_call,
);

fn other_calls_are_submitted_plainly_when_the_closure_ends(kind: Kind) {
    let (rig, journal) = rig("core_size = 1");
    let mut kept = Vec::new();
    let chosen = Submit::after(HOUR).key("chosen").call(|| {
        kept.push(once(kind, journal.work(1)));
        let chosen = once(kind, journal.work(2));
        kept.push(once(kind, journal.work(3)));
        chosen
    });
    rig.app.idle_blocking();
    assert_eq!(journal.ids(), [1, 3]);
    rig.app.advance_blocking(HOUR);
    assert_eq!((value(chosen), journal.ids()), (Ok(1), vec![1, 3, 2]));
}

fn a_call_that_is_waited_on_or_dropped_goes_at_once(kind: Kind) {
    let (rig, journal) = rig("");
    Submit::after(HOUR).call(|| {
        assert_eq!(value(once(kind, journal.work(1))), Ok(1));
        once(kind, journal.work(2).held(&rig.gate));
        rig.gate.await_arrivals(1);
        once(kind, journal.work(3))
    });
    rig.finish();
    assert_eq!((journal.ids(), rig.pool.stats().pending), (vec![1, 2], 1));
}

fn calls_in_the_closure_keep_their_order(kind: Kind) {
    let (rig, journal) = rig("");
    let mut kept = Vec::new();
    Submit::after(HOUR).call(|| {
        kept.extend([1, 2, 3].map(|id| ordered(kind, journal.work(id))));
        kept.remove(1)
    });
    rig.app.idle_blocking();
    assert_eq!(journal.ids(), [1]);
    rig.app.advance_blocking(HOUR);
    assert_eq!(journal.ids(), [1, 2, 3]);
}

fn the_options_do_not_reach_the_calls_that_the_task_makes(kind: Kind) {
    let (rig, journal) = rig("");
    let child = journal.work(2);
    let parent = journal.work(1).doing(move || once(kind, child.clone()));
    Submit::after(HOUR)
        .key("parent")
        .call(|| once(kind, parent));
    rig.app.advance_blocking(HOUR);
    assert_eq!(
        (journal.ids(), journal.minutes()),
        (vec![1, 2], vec![60, 60])
    );
}

fn a_handle_that_was_submitted_is_an_error(kind: Kind) {
    let (rig, journal) = rig("");
    let earlier = once(kind, journal.work(1));
    let error = task_error(Submit::after(HOUR).key("late").call(|| earlier));
    assert_eq!(error.kind(), TaskErrorKind::Rejected);
    assert_says(error, "submitted already");
    rig.finish();
    assert_eq!(journal.ids(), [1]);
    assert_eq!(rig.app.task("late").status_blocking().unwrap(), None);
}

fn closures_may_nest(kind: Kind) {
    let (rig, journal) = rig("");
    Submit::after(2 * MINUTE).call(|| {
        let outer = once(kind, journal.work(1));
        Submit::after(MINUTE).call(|| once(kind, journal.work(2)));
        outer
    });
    rig.app.advance_blocking(HOUR);
    assert_eq!((journal.ids(), journal.minutes()), (vec![2, 1], vec![1, 2]));
}

fn a_panic_in_the_closure_loses_no_call(kind: Kind) {
    let (rig, journal) = rig("core_size = 1");
    let mut kept = None;
    let make = || -> Handle {
        kept = Some(once(kind, journal.work(1)));
        panic!("on purpose")
    };
    catch_unwind(AssertUnwindSafe(|| Submit::after(HOUR).call(make))).unwrap_err();
    let _plain = once(kind, journal.work(2));
    rig.app.idle_blocking();
    assert_eq!(journal.ids(), [1, 2]);
}

trait Ledger: Send + Sync {
    fn post(self: Arc<Self>, work: Work) -> Handle;
}

struct Books;

impl Books {
    #[async_task(executor = "pool", ordered_by = work.key, retry(attempts = 2, backoff = "1m"))]
    fn audit(&self, work: Work) -> Attempted {
        work.play_blocking()
    }
}

impl Ledger for Books {
    #[async_task(executor = "pool", ordered_by = work.key, retry(attempts = 2, backoff = "1m"))]
    async fn post(self: Arc<Self>, work: Work) -> Attempted {
        work.play().await
    }
}

#[test]
fn the_options_work_on_methods_and_trait_objects() {
    let ((rig, journal), books) = (rig(""), Arc::new(Books));
    let ledger: Arc<dyn Ledger> = books.clone();
    let post = |id| {
        let post = || ledger.clone().post(journal.work(id).failing(1));
        Submit::after(HOUR).key("post").call(post)
    };
    let first = post(1);
    assert_eq!(error(post(2)), TaskErrorKind::Duplicate);
    let audit = Submit::after(MINUTE).call(|| books.audit(journal.work(3).failing(1)));
    rig.app.advance_blocking(2 * HOUR);
    assert_eq!([first, audit].map(value), [Ok(2), Ok(2)]);
    assert_eq!(journal.ids(), [1, 1, 3, 3]);
    assert_eq!(journal.minutes(), [60, 61, 61, 62]);
}

#[test]
fn the_options_work_on_closures_and_pass_a_mock_by() {
    let (rig, _) = rig("");
    let call = Submit::after(HOUR).call(|| rig.pool.spawn_blocking(|| 7));
    assert_eq!(value(Submit::after(HOUR).call(|| TaskHandle::ready(8))), 8);
    rig.app.idle_blocking();
    assert!(!call.is_done());
    rig.app.advance_blocking(HOUR);
    assert_eq!(value(call), 7);
}
