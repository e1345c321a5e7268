//! Run, queue, grow or refuse.

use std::thread::sleep;

use async_core::{App, ExecutorConfig, TaskErrorKind};

use crate::rig::{Events, Gauge, Kind, MOMENT, Rig, error, value};

const SPRING: &str = "core_size = 5, max_size = 10, queue_capacity = 25, rejection = 'abort'";

for_every_kind!(
    a_pool_fills_its_core_then_its_queue_then_grows,
    call_36_is_the_first_refused_every_time,
    racing_callers_get_exactly_35_places,
    a_pool_that_grew_goes_back_to_its_core,
    an_eager_pool_grows_before_it_queues,
    capacity_zero_hands_off_or_refuses,
    a_caller_that_waited_for_its_call_finds_room,
    a_pool_without_a_core_runs_its_queue,
    queued_calls_start_in_order,
    a_freed_slot_goes_to_the_oldest_call,
    no_more_run_than_there_are_slots,
);

fn a_pool_fills_its_core_then_its_queue_then_grows(kind: Kind) {
    let rig = Rig::new(SPRING);
    for call in 1..=35_usize {
        kind.hold(&rig.gate);
        let running = call.min(5) + call.saturating_sub(30);
        rig.await_load(running, call - running);
        if call == 30 {
            sleep(MOMENT);
            assert_eq!(rig.pool.stats().running, 5);
        }
    }
    assert_eq!(error(kind.hold(&rig.gate)), TaskErrorKind::Rejected);
    rig.finish();
    assert_eq!(rig.pool.stats().succeeded, 35);
}

fn call_36_is_the_first_refused_every_time(kind: Kind) {
    let rig = Rig::new(SPRING);
    for round in 0..100 {
        let mut handles = rig.hold(kind, 40);
        let refused = handles.iter().position(|handle| handle.is_done());
        assert_eq!(refused, Some(35), "round {round}");
        for handle in handles.drain(35..) {
            assert_eq!(error(handle), TaskErrorKind::Rejected);
        }
        rig.await_load(10, 25);
        rig.gate.admit(35);
        handles.into_iter().for_each(value);
    }
}

fn racing_callers_get_exactly_35_places(kind: Kind) {
    let rig = Rig::new(SPRING);
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| {
                let _app = rig.app.enter();
                rig.hold(kind, 20);
            });
        }
    });
    rig.await_load(10, 25);
    assert_eq!(rig.pool.stats().rejected, 8 * 20 - 35);
}

fn a_pool_that_grew_goes_back_to_its_core(kind: Kind) {
    let rig = Rig::new(SPRING);
    rig.hold(kind, 35);
    rig.await_load(10, 25);
    rig.gate.admit(35);
    rig.app.idle_blocking();
    rig.hold(kind, 20);
    sleep(MOMENT);
    rig.await_load(5, 15);
}

fn an_eager_pool_grows_before_it_queues(kind: Kind) {
    let rig = Rig::new("core_size = 2, max_size = 6, growth = 'eager'");
    rig.occupy(kind, 6);
    rig.hold(kind, 3);
    sleep(MOMENT);
    rig.await_load(6, 3);
}

fn capacity_zero_hands_off_or_refuses(kind: Kind) {
    let rig = Rig::new("core_size = 1, max_size = 3, queue_capacity = 0, rejection = 'abort'");
    rig.hold(kind, 3);
    assert_eq!(error(kind.hold(&rig.gate)), TaskErrorKind::Rejected);
    rig.await_load(3, 0);
}

fn a_caller_that_waited_for_its_call_finds_room(kind: Kind) {
    let rig = Rig::new("core_size = 1, queue_capacity = 0, rejection = 'abort'");
    for number in 0..2000 {
        assert_eq!(value(kind.call(async move { number })), number);
    }
    assert_eq!(rig.pool.stats().found_full, 0);
}

fn a_pool_without_a_core_runs_its_queue(kind: Kind) {
    let _rig = Rig::new("core_size = 0, max_size = 4, queue_capacity = 10");
    assert_eq!(value(kind.call(async { 7 })), 7);
}

fn queued_calls_start_in_order(kind: Kind) {
    let rig = Rig::new("core_size = 1");
    let started = Events::default();
    rig.occupy(kind, 1);
    for number in 0..1000 {
        kind.call(started.note(number));
        if number == 500 {
            rig.gate.open();
        }
    }
    rig.finish();
    assert_eq!(started.all(), Vec::from_iter(0..1000));
}

fn a_freed_slot_goes_to_the_oldest_call(kind: Kind) {
    let rig = Rig::new("core_size = 4");
    let started = Events::default();
    rig.occupy(kind, 4);
    for number in 0..20 {
        let (note, gate) = (started.note(number), rig.gate.clone());
        kind.call(async move {
            note.await;
            gate.pass().await;
        });
    }
    for freed in 1..=20 {
        rig.gate.admit(1);
        rig.gate.await_arrivals(4 + freed);
        assert_eq!(started.all(), Vec::from_iter(0..freed));
    }
}

fn no_more_run_than_there_are_slots(kind: Kind) {
    let rig = Rig::new("core_size = 2, max_size = 3, queue_capacity = 5");
    let gauge = Gauge::default();
    for _ in 0..300 {
        kind.call(gauge.clone().work());
    }
    rig.finish();
    assert!(gauge.most() <= 3, "{} ran at once", gauge.most());
    assert_eq!(rig.pool.stats().succeeded, 300);
}

#[test]
fn the_defaults_are_eight_slots_and_a_long_queue() {
    let rig = Rig::new("");
    rig.hold(Kind::Mixed, 20);
    rig.await_load(8, 12);
    let settings = rig.pool.settings();
    assert_eq!((settings.max_size, settings.queue_capacity), (8, 100_000));
    assert_eq!(settings.keep_alive.as_secs(), 60);
    assert_eq!(settings.rejection.to_string(), "wait");
    assert!(settings.allow_core_thread_timeout && settings.wait_for_tasks_on_shutdown);
}

#[test]
fn the_file_overrides_the_builder_key_by_key() {
    let in_code = ExecutorConfig::new().core_size(7).queue_capacity(3);
    let rig = Rig::on(App::builder().executor("pool", in_code), "core_size = 2");
    let settings = rig.pool.settings();
    assert_eq!((settings.core_size, settings.queue_capacity), (2, 3));
}

#[test]
fn a_max_size_that_would_never_take_effect_is_refused_with_both_fixes() {
    let builder = App::builder().config_str("[executors.pool]\ncore_size = 2\nmax_size = 9");
    let message = builder.start_test().unwrap_err().to_string();
    assert!(message.contains("queue_capacity"), "{message}");
    assert!(message.contains("growth = \"eager\""), "{message}");
}
