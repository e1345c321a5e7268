//! The expressions that `ordered_by` takes.

use std::hash::Hash;
use std::sync::Arc;

use async_core::{TaskHandle, async_task};
use tests::Gate;

use crate::start;

/// `call` gives equal keys for equal numbers.
#[track_caller]
fn takes_turns(call: impl Fn(u32, Gate) -> TaskHandle<()>) {
    let (app, held, open) = (start(), Gate::default(), Gate::default());
    open.open();
    let (first, second) = (call(1, held.clone()), call(1, open.clone()));
    held.await_arrivals(1);
    call(2, open.clone()).wait().unwrap();
    assert_eq!(app.executor("default").stats().pending, 1);
    held.open();
    first.wait().unwrap();
    second.wait().unwrap();
}

#[derive(Clone)]
struct Order {
    account: String,
    id: u32,
}

fn order(n: u32) -> Order {
    Order {
        account: n.to_string(),
        id: 0,
    }
}

#[test]
fn the_body_still_has_the_arguments() {
    #[async_task(ordered_by = name)]
    fn owned(name: String, gate: Gate) {
        gate.pass_blocking();
        drop(name);
    }

    #[async_task(ordered_by = (order.account, (region, order.id % 4)), retry)]
    async fn tuple(region: String, order: Order, gate: Gate) -> Result<(), String> {
        gate.pass().await;
        drop((region, order));
        Ok(())
    }

    #[async_task(ordered_by = name.trim())]
    async fn borrowed(name: String, gate: Gate) {
        gate.pass().await;
    }

    #[async_task(ordered_by = format!("user-{_id}"))]
    async fn formatted(_id: u32, gate: Gate) {
        gate.pass().await;
    }

    takes_turns(|n, gate| owned(n.to_string(), gate));
    takes_turns(|n, gate| borrowed(n.to_string(), gate));
    takes_turns(formatted);
    let (_app, open) = (start(), Gate::default());
    open.open();
    tuple("eu".into(), order(1), open).wait().unwrap().unwrap();
}

#[test]
fn patterns_and_generics_give_keys() {
    #[async_task(ordered_by = account)]
    fn pattern(Order { mut account, .. }: Order, gate: Gate) {
        account.clear();
        gate.pass_blocking();
    }

    #[async_task(ordered_by = (a, b))]
    async fn pair((a, b): (u32, String), gate: Gate) {
        gate.pass().await;
    }

    fn first<A: Clone, B>(pair: &(A, B)) -> A {
        pair.0.clone()
    }

    #[async_task(ordered_by = (key, first::<u32, u32>(&extra)))]
    fn generic<K: Hash + Eq + Clone>(key: K, extra: (u32, u32), gate: Gate) {
        gate.pass_blocking();
    }

    #[async_task(ordered_by = first::<u32, u32>(&pair), timeout = "1m")]
    fn turbofish(pair: (u32, u32), gate: Gate) {
        gate.pass_blocking();
    }

    takes_turns(|n, gate| pattern(order(n), gate));
    takes_turns(|n, gate| pair((0, n.to_string()), gate));
    takes_turns(|n, gate| generic(n, (0, n), gate));
    takes_turns(|n, gate| turbofish((n, 0), gate));
}

#[async_task(ordered_by = self.account)]
impl Order {
    pub(crate) async fn shared(&self, gate: Gate) {
        gate.pass().await;
    }

    pub(crate) fn consumed(self, gate: Gate) {
        gate.pass_blocking();
    }
}

#[test]
fn a_block_orders_its_methods_by_a_field() {
    takes_turns(|n, gate| Arc::new(order(n)).shared(gate));
    takes_turns(|n, gate| order(n).consumed(gate));
}
