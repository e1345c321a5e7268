//! Attempts, backoffs and dead letters, which outlast the process that began them.

use tests::shop::{Act, Call, Event, Function, Request};

use crate::fleet::{Fleet, WEB};
use crate::servers::Kind;

pub(crate) fn by_default_the_second_attempt_is_seconds_away(kind: Kind) {
    let fleet = Fleet::new(kind);
    let mut first = fleet.start("first", "");
    first.store([Call::new(1).doing(Act::Fail("no route".into())).key("mail")]);
    let failed = fleet.await_event(1, &Event::Stopped);
    first.stop();

    let mut web = fleet.start("web", WEB);
    let status = web.status("mail");
    assert_eq!(status.attempts, 1);
    assert!(status.last_error.unwrap().contains("no route"));
    let due: i64 = (fleet.sql("SELECT run_at FROM async_core_calls").parse()).unwrap();
    assert!(due - failed.at >= 5_000_000, "{}", due - failed.at);
}

pub(crate) fn attempts_and_backoffs_hold_across_restarts(kind: Kind) {
    let fleet = Fleet::new(kind);
    let mut web = fleet.start("web", WEB);
    let call = Call::new(1).to(Function::Retried).key("mail");
    web.store([call.doing(Act::Fail("no route".into()))]);
    for attempt in 1..=3 {
        let worker = fleet.start(&attempt.to_string(), "");
        fleet.await_starts(attempt);
        worker.stop();
    }

    let error = web.result(1).unwrap_err();
    assert!(
        error.kind == "Failed" && error.text.contains("no route"),
        "{error:?}"
    );
    let starts = fleet.starts();
    let attempts = Vec::from_iter(starts.iter().map(|start| start.event.clone()));
    assert_eq!(attempts, [1, 2, 3].map(Event::Started));
    assert!(starts[1].at - starts[0].at >= 300_000, "{starts:?}");
    assert!(starts[2].at - starts[1].at >= 600_000, "{starts:?}");
    assert_eq!(fleet.failures().len(), 1, "{:?}", fleet.failures());
    let status = web.status("mail");
    assert_eq!((&*status.state, status.attempts), ("Ended(Failed)", 3));
}

pub(crate) fn a_dead_letter_stays_until_it_is_retried_or_deleted(kind: Kind) {
    let fleet = Fleet::new(kind);
    let mut first = fleet.start("first", "[tasks.retried]\nretry = { attempts = 1 }");
    let call = |id| {
        Call::new(id)
            .to(Function::Retried)
            .doing(Act::Fail(format!("error {id}")))
    };
    first.store([call(1).key("retried"), call(2).key("deleted")]);
    fleet.await_empty();
    drop(first);

    fleet.ledger.open_gate(None);
    let mut second = fleet.start("second", "");
    let dead = second.dead_letters();
    assert_eq!(dead.len(), 2);
    // The text is among its arguments, and among its errors.
    assert!(
        dead.iter().all(|it| it.matches("error ").count() == 2),
        "{dead:?}"
    );
    second.order(Request::Delete("deleted".into()));
    second.order(Request::Retry("retried".into()));
    fleet.await_empty();
    assert_eq!(second.dead_letters(), [""; 0]);
    assert_eq!(Vec::from_iter(fleet.calls(&Event::Succeeded)), [1]);
    assert_eq!(second.status("retried").state, "Ended(Succeeded)");
}
