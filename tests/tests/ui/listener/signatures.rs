use async_core::{Inject, async_task, component, listener};

#[derive(Clone)]
struct Placed;
struct Unique;

#[listener]
fn no_event(_db: Inject<u32>) {}

#[listener]
fn borrowed(_event: &Placed) {}

#[listener]
fn two_events(_event: Placed, _other: u32) {}

#[listener]
fn not_clone(_event: Unique) {}

#[listener]
fn generic<E>(_event: E) {}

#[listener(condition = "#event.total > 5")]
fn spring(_event: Placed) {}

#[listener]
#[async_task(executor = "mail")]
fn stacked(_event: Placed) {}

#[async_task(executor = "mail")]
#[listener]
fn stacked_below(_event: Placed) {}

struct Stock;

impl Stock {
    #[listener]
    fn method(&self, _event: Placed) {}
}

#[component]
impl Stock {
    #[listener]
    fn owned(self, _event: Placed) {}

    #[listener]
    fn exclusive(&mut self, _event: Placed) {}
}

fn main() {}
