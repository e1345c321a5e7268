//! Calls that do real work.

use crate::entry::Entry;
use crate::jobs::{self, Job};
use crate::pools::{async_fn, plain_fn};
use crate::races::FanOut;
use crate::workload::{Group, Metric, Workload};

pub(super) fn group() -> Group {
    let time = &[Metric::cost("µs")];
    let sizes: [(&str, Job, usize); 2] = [
        ("5us", jobs::busy::<5>, 1000),
        ("100us", jobs::busy::<100>, 100),
    ];
    let workloads = sizes.into_iter().flat_map(|(size, job, calls)| {
        let entry = Entry::new(FanOut { calls, job });
        let plain = [
            entry.ours(plain_fn),
            entry.spawn_blocking(),
            entry.rayon(),
            entry.threadpool(),
        ];
        let asynchronous = [
            entry.ours(async_fn),
            entry.limited_spawn(),
            entry.bare_spawn(),
        ];
        [
            Workload::new(format!("work/fn/{size}"), time, plain),
            Workload::new(format!("work/async/{size}"), time, asynchronous),
        ]
    });
    Group {
        title: "Calls that compute",
        about: "The time to make and join 1,000 calls of 5 µs, or 100 calls of 100 µs, on 8 slots.",
        workloads: workloads.collect(),
    }
}
