//! The size of a queued call.

use crate::entry::Entry;
use crate::pools::{async_fn, plain_fn};
use crate::races::Backlog;
use crate::workload::{Group, Metric, Workload};

pub(super) fn group() -> Group {
    let entry = Entry {
        race: Backlog { slots: 1 },
        slots: 1,
    };
    let [spring, jdk] = entry.java("backlog", &[Backlog::CALLS]);
    let plain = vec![
        entry.ours(plain_fn),
        entry.spawn_blocking(),
        entry.rayon(),
        entry.threadpool(),
        spring,
        jdk,
    ];
    let asynchronous = vec![
        entry.ours(async_fn),
        entry.limited_spawn(),
        entry.bare_spawn(),
    ];
    let workloads =
        [("memory/fn", plain), ("memory/async", asynchronous)].map(|(name, contestants)| {
            Workload::new(name, &[Metric::cost("B")], contestants)
                .limit(0, 128.0)
                .isolated()
                .slow()
        });
    Group {
        title: "Memory for each queued call",
        about: "90,000 calls wait behind a busy slot. The figure is the growth of resident memory, with the \
            allocator's overhead and less the argument. For Java it is the growth of the live heap.",
        workloads: workloads.into(),
    }
}
