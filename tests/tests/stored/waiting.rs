//! A task that waits for a durable call lends it its slot.

use async_core::async_task;

use crate::start;

#[async_task(durable)]
async fn fibonacci(n: u64) -> u64 {
    if n < 2 {
        return n;
    }
    let (a, b) = (fibonacci(n - 1), fibonacci(n - 2));
    a.await.unwrap() + b.await.unwrap()
}

#[async_task(durable)]
fn depth(n: u64) -> u64 {
    n.checked_sub(1).map_or(0, |n| depth(n).wait().unwrap() + 1)
}

#[async_task]
fn in_memory(n: u64) -> u64 {
    depth(n).wait().unwrap()
}

#[test]
fn nested_calls_end_on_a_pool_of_one() {
    let (_app, _) = start("[executors.default]\ncore_size = 1");
    assert_eq!(fibonacci(7).wait().unwrap(), 13);
    assert_eq!(in_memory(5).wait().unwrap(), 5);
}

#[test]
fn a_callback_gets_the_result() {
    let (_app, _) = start("");
    let (sender, results) = std::sync::mpsc::channel();
    depth(2).on_complete(move |result| sender.send(result.unwrap()).unwrap());
    assert_eq!(results.recv().unwrap(), 2);
}

#[async_task(durable, ordered_by = account)]
fn step(account: u64, number: u64) -> u64 {
    number
}

#[async_task(durable)]
fn last_of_a_line() -> u64 {
    (1..4).for_each(|number| _ = step(7, number));
    step(7, 4).wait().unwrap()
}

#[test]
fn the_slot_goes_to_the_calls_that_are_first_in_line() {
    let (_app, _) = start("[executors.default]\ncore_size = 1");
    assert_eq!(last_of_a_line().wait().unwrap(), 4);
}

#[test]
fn a_call_goes_back_while_its_executor_is_stalled() {
    let (app, _) = start("[executors.default]\ncore_size = 1");
    let (executor, gate) = (app.executor("default"), tests::Gate::default());
    let held = gate.clone();
    executor.spawn_blocking(move || held.pass_blocking());
    gate.await_arrivals(1);
    let call = depth(0);
    tests::eventually("it is claimed", || executor.stats().queued == 1);
    tests::eventually("it is given back", || executor.stats().queued == 0);
    gate.open();
    assert_eq!((call.wait().unwrap(), executor.stats().cancelled), (0, 0));
}
