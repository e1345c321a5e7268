//! A queued call is one small allocation.
//!
//! This is a program of its own, because `allocation_counter` replaces the allocator.

use std::hint::black_box;

use async_core::{App, ExecutorConfig, TaskHandle, async_task};
use tests::Gate;

const CALLS: u64 = 10_000;
const MOST_BYTES: u64 = 128;
/// The queue grows by a block at a time, and many calls share a block.
const LEAST_CALLS_IN_A_BLOCK: u64 = 30;

#[async_task]
fn occupy(gate: Gate) {
    gate.pass_blocking();
}

#[async_task]
fn plain<const WORDS: usize>(words: [u64; WORDS]) -> u64 {
    black_box(words).len() as u64
}

#[async_task]
async fn asynchronous<const WORDS: usize>(words: [u64; WORDS]) -> u64 {
    tokio::task::yield_now().await;
    black_box(words).len() as u64
}

/// Counts what the caller allocates while the only slot is busy, so that nothing else runs.
fn assert_small<const WORDS: usize>(function: fn([u64; WORDS]) -> TaskHandle<u64>) {
    let one_slot = ExecutorConfig::new().core_size(1);
    let app = App::builder()
        .executor("default", one_slot)
        .start_test()
        .unwrap();
    function([0; WORDS]).wait().unwrap();
    let gate = Gate::default();
    occupy(gate.clone());
    gate.await_arrivals(1);

    let mut handles = Vec::with_capacity(CALLS as usize);
    let allocated =
        allocation_counter::measure(|| handles.extend((0..CALLS).map(|_| function([0; WORDS]))));
    let queued = app.executor("default").stats().queued;
    gate.open();

    assert_eq!(queued as u64, CALLS);
    let most_allocations = CALLS + CALLS / LEAST_CALLS_IN_A_BLOCK;
    assert!(
        (CALLS..=most_allocations).contains(&allocated.count_total),
        "{allocated:?}"
    );
    let bytes = (allocated.bytes_current as u64).div_ceil(CALLS) - size_of::<[u64; WORDS]>() as u64;
    assert!(
        bytes <= MOST_BYTES,
        "{bytes} bytes for each call, less its arguments"
    );
    for handle in handles {
        assert_eq!(handle.wait().unwrap(), WORDS as u64);
    }
}

#[test]
fn a_queued_fn_is_one_small_allocation() {
    assert_small::<0>(plain);
    assert_small::<1>(plain);
    assert_small::<64>(plain);
}

#[test]
fn a_queued_async_fn_is_one_small_allocation() {
    assert_small::<0>(asynchronous);
    assert_small::<1>(asynchronous);
    assert_small::<64>(asynchronous);
}
