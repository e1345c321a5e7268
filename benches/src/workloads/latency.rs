//! The time from a call to its result.

use crate::entry::Entry;
use crate::jobs;
use crate::pools::{async_fn, plain_fn};
use crate::races::{CallAndAwait, CallAndWait, FanOut, LOOP_TIME, Sparse};
use crate::workload::{Group, Metric, Workload};

const TIME: Metric = Metric::cost("µs");
const MILLIS: usize = LOOP_TIME.as_millis() as usize;

pub(super) fn group() -> Group {
    let mut workloads = vec![fan_out(), wait()];
    workloads.extend(awaited());
    workloads.extend(sparse());
    Group {
        title: "From call to result",
        about: "Medians, on 8 slots. `fan-out` makes 1,000 calls and joins them. `wait` calls and waits on a \
            thread, and `await` in a tokio task, back to back. `sparse` calls and waits once a millisecond.",
        workloads,
    }
}

fn fan_out() -> Workload {
    let entry = Entry::new(FanOut {
        calls: 1000,
        job: jobs::tiny,
    });
    let [spring, jdk] = entry.java("fan-out", &[MILLIS, entry.race.calls]);
    let contestants = [
        entry.ours(plain_fn),
        entry.spawn_blocking().target(2.0),
        entry.rayon(),
        entry.threadpool(),
        spring.target(2.0),
        jdk,
    ];
    Workload::new("fan-out", &[TIME], contestants)
}

fn wait() -> Workload {
    let entry = Entry::new(CallAndWait);
    let [spring, jdk] = entry.java("wait", &[MILLIS]);
    let contestants = [
        entry.ours(plain_fn),
        entry.spawn_blocking().target(10.0),
        entry.spinning_spawn_blocking(),
        entry.rayon().target(10.0),
        entry.threadpool(),
        spring.target(10.0),
        jdk,
    ];
    Workload::new("wait", &[TIME], contestants)
}

fn awaited() -> [Workload; 2] {
    let entry = Entry::new(CallAndAwait);
    [
        Workload::new(
            "await/fn",
            &[TIME],
            [entry.ours(plain_fn), entry.spawn_blocking().target(2.0)],
        ),
        Workload::new(
            "await/async",
            &[TIME],
            [entry.ours(async_fn), entry.bare_spawn()],
        ),
    ]
}

fn sparse() -> [Workload; 2] {
    let entry = Entry::new(Sparse);
    let metrics = &[TIME, Metric::cost("µs of CPU")];
    let peer = entry.spawn_blocking().target(1.0).target(1.0 / 1.25);
    [
        Workload::new("sparse/fn", metrics, [entry.ours(plain_fn), peer]),
        Workload::new(
            "sparse/async",
            metrics,
            [entry.ours(async_fn), entry.bare_spawn()],
        ),
    ]
}
