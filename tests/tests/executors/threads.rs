//! Names, stacks and lifetimes of threads.

use std::collections::BTreeSet;
use std::hint::black_box;
use std::thread::sleep;

use tests::{eventually, thread_name};

use crate::rig::{Kind, MOMENT, Rig, value};

for_every_kind!(
    a_thread_is_named_by_its_prefix_and_a_number,
    stack_size_is_honoured,
    a_panic_costs_no_slot,
);

fn a_thread_is_named_by_its_prefix_and_a_number(kind: Kind) {
    for (keys, prefix) in [("", "pool-"), ("thread_name_prefix = 'myTask-'", "myTask-")] {
        let _rig = Rig::new(keys);
        for _ in 0..10 {
            let name = value(kind.call(async { thread_name() }));
            let number = name.strip_prefix(prefix).map(str::parse::<u32>);
            assert!(matches!(number, Some(Ok(1..))), "{name}");
        }
    }
}

fn stack_size_is_honoured(kind: Kind) {
    fn use_4_mib() -> u8 {
        black_box(&[black_box(1_u8); 4 << 20])[0]
    }
    let _rig = Rig::new("stack_size = '32MB'");
    for _ in 0..2 {
        assert_eq!(value(kind.call(async { use_4_mib() })), 1);
    }
}

fn a_panic_costs_no_slot(kind: Kind) {
    let rig = Rig::new("core_size = 2");
    for _ in 0..10 {
        kind.call(async { panic!("on purpose") });
    }
    rig.occupy(kind, 2);
    // With both kinds, one more thread may be looking for work as a slot changes hands.
    assert!(rig.pool.stats().threads <= 2 + usize::from(kind == Kind::Mixed));
}

#[test]
fn each_running_fn_has_a_thread_to_itself_numbered_from_one() {
    let rig = Rig::new("core_size = 4");
    let call = |_| {
        let gate = rig.gate.clone();
        Kind::Plain.call(async move {
            gate.pass().await;
            thread_name()
        })
    };
    let handles = Vec::from_iter((0..100).map(call));
    rig.gate.await_arrivals(4);
    rig.gate.open();
    let names = BTreeSet::from_iter(handles.into_iter().map(value));
    assert_eq!(
        Vec::from_iter(names),
        ["pool-1", "pool-2", "pool-3", "pool-4"]
    );
}

#[test]
fn threads_start_on_demand() {
    let rig = Rig::new("core_size = 100");
    let stats = rig.pool.stats();
    assert_eq!((stats.threads, stats.async_threads), (0, 0));
    for count in 1..=3 {
        rig.occupy(Kind::Plain, 1);
        assert_eq!(rig.pool.stats().threads, count);
    }
}

#[test]
fn async_fns_share_the_async_threads() {
    let rig = Rig::new("core_size = 500, async_threads = 3");
    rig.occupy(Kind::Async, 500);
    let stats = rig.pool.stats();
    assert_eq!((stats.threads, stats.async_threads), (0, 3));
}

#[test]
fn idle_threads_end_after_keep_alive_and_come_back() {
    let rig = Rig::new("core_size = 3, keep_alive = '20ms'");
    rig.occupy(Kind::Plain, 3);
    sleep(MOMENT);
    assert_eq!(rig.pool.stats().threads, 3, "a busy thread is not idle");
    rig.finish();
    eventually("every thread has ended", || rig.pool.stats().threads == 0);
    assert_eq!(value(Kind::Plain.call(async { 7 })), 7);
}

#[test]
fn idle_threads_stay_until_keep_alive() {
    let rig = Rig::new("core_size = 3, keep_alive = '1h'");
    rig.occupy(Kind::Plain, 3);
    rig.finish();
    sleep(MOMENT);
    assert_eq!(rig.pool.stats().threads, 3);
}

#[test]
fn core_threads_can_be_kept() {
    let rig = Rig::new(
        "core_size = 2, max_size = 5, growth = 'eager', keep_alive = '10ms', \
         allow_core_thread_timeout = false",
    );
    rig.occupy(Kind::Plain, 5);
    rig.finish();
    eventually("the extra threads end", || rig.pool.stats().threads <= 2);
    sleep(MOMENT);
    assert_eq!(rig.pool.stats().threads, 2);
}

#[test]
fn a_call_is_not_lost_to_a_thread_that_is_ending() {
    let _rig = Rig::new("core_size = 1, keep_alive = 0");
    for number in 0..500 {
        assert_eq!(value(Kind::Plain.call(async move { number })), number);
    }
}
