use async_core::{Inject, async_task};

struct Db;

#[async_task]
fn bare(#[inject] _db: Db) {}

#[async_task]
fn borrowed(#[inject] _db: &Db) {}

#[async_task]
fn opaque(#[inject] _db: Inject<impl Send>) {}

#[async_task(args(db))]
fn named(#[inject("primary")] db: Inject<Db>) { let _ = db; }

fn main() {}
