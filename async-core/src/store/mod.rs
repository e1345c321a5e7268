//! The stores, and the choice between them by url.

mod format;
mod history;
mod memory;
#[cfg(feature = "postgres")]
mod postgres;
#[cfg(any(feature = "postgres", feature = "redis"))]
mod race;
#[cfg(feature = "redis")]
mod redis;
#[cfg(any(feature = "postgres", feature = "redis"))]
mod tls;
#[cfg(any(feature = "postgres", feature = "redis"))]
mod wire;

use std::error::Error;
use std::pin::Pin;

pub(crate) use self::format::{Answer, Ask, Attempt, InForce, Lease, Reply, Row, Stored, Write};
pub use self::history::JobRun;
pub(crate) use self::history::Runs;
pub(crate) use self::memory::Memory;

pub(crate) type Fault = Box<dyn Error + Send + Sync>;
type Exchange<'a> = Pin<Box<dyn Future<Output = Result<Reply, Fault>> + Send + 'a>>;

/// A store on the network. It connects when it is first asked.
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
        "redis" | "rediss" | "redis+unix" | "valkey" | "valkeys" | "valkey+unix" | "unix" => {
            "redis"
        }
        _ => {
            let schemes = "postgres://, redis://, rediss://, valkey://, valkeys:// or unix://";
            return Err(format!("it must begin with {schemes}, or be \"memory:\"").into());
        }
    };
    match feature {
        #[cfg(feature = "postgres")]
        "postgres" => Ok(Some(Box::new(postgres::Postgres::new(url, namespace)?))),
        #[cfg(feature = "redis")]
        "redis" => Ok(Some(Box::new(redis::Redis::new(url, namespace)?))),
        _ => {
            let fix = format!("add features = [\"{feature}\"] to that dependency");
            Err(format!("it needs async-core's `{feature}` feature; {fix}").into())
        }
    }
}
