use async_core::{Inject, async_task};

#[async_task(ordered_by = acount)]
fn misspelt(account: u64) { let _ = account; }

#[async_task(ordered_by = "account")]
fn quoted(account: u64) { let _ = account; }

#[async_task(ordered_by = 1)]
fn constant() {}

#[async_task(ordered_by = db)]
fn injected(#[inject] db: Inject<u64>) { let _ = db; }

#[async_task(ordered_by = price)]
fn float(price: f64) {}

struct Ledger;

#[async_task(ordered_by = account)]
impl Ledger {
    pub fn post(&self, _cents: i64) {}
}

fn main() {}
