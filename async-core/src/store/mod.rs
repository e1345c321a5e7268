//! The stores, and the choice between them by url.

mod format;
mod memory;
#[cfg(feature = "postgres")]
mod postgres;
#[cfg(feature = "redis")]
mod redis;

use std::error::Error;
use std::pin::Pin;

pub(crate) use self::format::{Answer, Ask, Lease, Reply, Row, Stored, Write};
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
pub(crate) fn open(url: &str, namespace: &str) -> Result<Option<Box<dyn Server>>, String> {
    let _ = namespace;
    let lacks = |feature| {
        Err(format!(
            "it needs async-core's `{feature}` feature; add features = [\"{feature}\"] to that dependency"
        ))
    };
    match url.split_once("://").map(|(scheme, _)| scheme) {
        None if url == "memory:" => Ok(None),
        #[cfg(feature = "postgres")]
        Some("postgres" | "postgresql") => {
            Ok(Some(Box::new(postgres::Postgres::new(url, namespace)?)))
        }
        #[cfg(feature = "redis")]
        Some("redis" | "rediss") => Ok(Some(Box::new(redis::Redis::new(url, namespace)?))),
        Some(scheme) if ["postgres", "postgresql"].contains(&scheme) => lacks("postgres"),
        Some(scheme) if ["redis", "rediss"].contains(&scheme) => lacks("redis"),
        _ => Err("it must begin with postgres://, redis:// or rediss://, or be \"memory:\"".into()),
    }
}

/// The error with its causes, which is where the clients put the reason.
pub(crate) fn describe(error: &(dyn Error + 'static)) -> String {
    let mut text = error.to_string();
    for cause in std::iter::successors(error.source(), |&error| error.source()) {
        let cause = cause.to_string();
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}
