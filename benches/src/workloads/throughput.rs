//! Tiny calls a second.

use crate::entry::Entry;
use crate::pools::{async_fn, plain_fn};
use crate::races::{Burst, Style};
use crate::workload::{Group, Metric, Workload};

const RATE: &[Metric] = &[Metric::rate("M/s")];

pub(super) fn group() -> Group {
    let mut workloads = Vec::new();
    for (style, word) in [
        (Style::Collected, "collected"),
        (Style::Detached, "detached"),
    ] {
        workloads.extend(shapes(style).map(|entry| plain(word, entry)));
    }
    for (style, word) in [
        (Style::Collected, "collected"),
        (Style::Detached, "detached"),
        (Style::Awaited, "awaited"),
    ] {
        workloads.extend(shapes(style).map(|entry| asynchronous(word, entry)));
    }
    Group {
        title: "Tiny calls a second",
        about: "Bursts of 100,000 calls, timed until the last has ended. `4x8` is 4 callers and 8 slots. \
            The callers are threads, except in `awaited`, where they are tokio tasks. \
            For `detached` calls, rayon and threadpool need no channel and have none.",
        workloads,
    }
}

fn shapes(style: Style) -> impl Iterator<Item = Entry<Burst>> {
    let shapes = [(1, 2), (1, 8), (4, 2), (4, 8)].into_iter();
    shapes.map(move |(callers, slots)| Entry {
        race: Burst { callers, style },
        slots,
    })
}

fn plain(style: &str, entry: Entry<Burst>) -> Workload {
    let callers = entry.race.callers;
    let [spring, jdk] = entry.java(style, &[callers, Burst::CALLS, Burst::TIMED]);
    let with_channel = (entry.race.style != Style::Detached).then_some(1.5);
    let contestants = [
        entry.ours(plain_fn),
        entry.spawn_blocking().target(3.0),
        entry.rayon().target(with_channel),
        entry.threadpool().target(with_channel),
        spring.target(2.0),
        jdk,
    ];
    Workload::new(
        format!("fn/{style}/{callers}x{}", entry.slots),
        RATE,
        contestants,
    )
}

fn asynchronous(style: &str, entry: Entry<Burst>) -> Workload {
    let contestants = [
        entry.ours(async_fn),
        entry.limited_spawn().target(3.0),
        entry.bare_spawn().target(2.0),
    ];
    Workload::new(
        format!("async/{style}/{}x{}", entry.race.callers, entry.slots),
        RATE,
        contestants,
    )
}
