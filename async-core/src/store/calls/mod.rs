//! Durable format 1: the tables of durable calls, and every query on them.
//!
//! A row of `async_core_calls` is an unfinished call. It is *ready* while nobody has claimed it and it
//! has its turn. A call that ends leaves the table, for `async_core_ended` if anything of it is kept.
//! Times are microseconds since the Unix epoch, on the store's clock.

mod claims;
mod dead;
mod insert;
mod inspect;
mod lines;
mod link;
mod look;
mod record;
#[cfg(feature = "metrics")]
pub(crate) mod survey;

pub(crate) use self::claims::{
    Ack, Batch, Claimed, Cursor, End, Next, Pick, exchange, fetch, standing,
};
pub(crate) use self::dead::{Selection, change_dead, dead_letters};
pub use self::insert::Connection;
pub(crate) use self::insert::{NewCall, insert, insert_in};
pub(crate) use self::inspect::{Ended, cancel, ended_among, find, hasten, prune};
pub(crate) use self::link::{Database, Link};
pub(crate) use self::look::{Look, look};
pub(crate) use self::record::{Micros, Progress};
pub(crate) use super::sqlite::commits::{Commits, Ending};

const CALLS: &str = "async_core_calls";
const ENDED: &str = "async_core_ended";
/// Spelt as in the index, which SQLite would otherwise not use.
const READY: &str = "claim IS NULL AND (line IS NULL OR turn = 2)";
/// In an order that only their own index has, or stale statistics could send a search through the table.
const ARRIVALS: &str = "line IS NOT NULL AND turn = 0 ORDER BY id + 0";
