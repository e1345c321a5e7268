//! The stores, and the choice between them by url.

#[cfg(feature = "durable")]
pub(crate) mod calls;
mod format;
mod history;
mod memory;
#[cfg(feature = "postgres")]
mod postgres;
#[cfg(any(feature = "postgres", feature = "redis"))]
mod race;
#[cfg(feature = "redis")]
mod redis;
#[cfg(feature = "durable")]
pub(crate) mod sql;
#[cfg(feature = "durable")]
mod sqlite;
#[cfg(any(feature = "postgres", feature = "redis"))]
mod tls;
#[cfg(any(feature = "durable", feature = "postgres", feature = "redis"))]
mod wire;

use std::error::Error;
use std::pin::Pin;
use std::time::Duration;

pub(crate) use self::format::{Answer, Ask, Attempt, InForce, Lease, Reply, Row, Stored, Write};
pub use self::history::JobRun;
pub(crate) use self::history::Runs;
pub(crate) use self::memory::Memory;

pub(crate) type Fault = Box<dyn Error + Send + Sync>;
type Exchange<'a> = Pin<Box<dyn Future<Output = Result<Reply, Fault>> + Send + 'a>>;

/// A store that processes share. It connects when it is first asked.
pub(crate) trait Server: Send + Sync {
    /// One round trip. If it fails or is dropped, any of the writes may have been made, or may
    /// still be, and the next exchange has a new connection.
    fn exchange<'a>(&'a mut self, asks: &'a [Ask]) -> Exchange<'a>;
}

/// Gives `None` for `memory:`. It connects to nothing, and no error quotes the url.
pub(crate) fn open(url: &str, namespace: &str) -> Result<Option<Box<dyn Server>>, Fault> {
    let _ = namespace;
    let feature = match url.split_once(':').map_or("", |(scheme, _)| scheme) {
        _ if url == "memory:" => return Ok(None),
        "postgres" | "postgresql" => "postgres",
        "sqlite" => "durable",
        "redis" | "rediss" | "redis+unix" | "valkey" | "valkeys" | "valkey+unix" | "unix" => {
            "redis"
        }
        _ => {
            let schemes =
                "postgres://, redis://, rediss://, valkey://, valkeys://, unix:// or sqlite:";
            return Err(format!("it must begin with {schemes}, or be \"memory:\"").into());
        }
    };
    match feature {
        #[cfg(feature = "postgres")]
        "postgres" => Ok(Some(Box::new(postgres::Postgres::new(url, namespace)?))),
        #[cfg(feature = "durable")]
        "durable" => Ok(Some(Box::new(sqlite::Jobs::new(url, namespace)?))),
        #[cfg(feature = "redis")]
        "redis" => Ok(Some(Box::new(redis::Redis::new(url, namespace)?))),
        _ => Err(lacks_feature(feature)),
    }
}

fn lacks_feature(feature: &str) -> Fault {
    let fix = format!("add features = [\"{feature}\"] to that dependency");
    format!("it needs async-core's `{feature}` feature; {fix}").into()
}

/// One name that a store refuses would fail every batch that it is in.
pub(crate) fn fault_in_name(name: &str) -> Option<String> {
    /// In bytes. PostgreSQL's index has room for about 2,700.
    const LONGEST: usize = 512;
    (name.len() > LONGEST || name.contains('\0')).then(|| {
        format!("a name in the store must have at most {LONGEST} bytes, and no NUL character")
    })
}

pub(crate) const LONGEST_LEASE: Duration = Duration::from_secs(24 * 3600);

pub(crate) fn fault_in_lease(lease: Duration) -> Option<&'static str> {
    let is_sound = (Duration::from_millis(100)..=LONGEST_LEASE).contains(&lease);
    (!is_sound).then_some("it must be between 100ms and 24h")
}
