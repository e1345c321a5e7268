//! May this server have lost writes that it, or the one it replaces, had acknowledged?
//!
//! Each hash names the instance that it was last written on. The script notes in a hash that names
//! another until when writes may be missing.

use std::collections::HashMap;

use redis::aio::ConnectionLike;
use redis::{FromRedisValue, InfoDict, cmd};

use crate::store::Fault;

#[derive(Default)]
pub(super) struct Instance {
    /// It changes whenever writes may be lost. It is empty if the server does not tell.
    pub(super) name: String,
    /// In microseconds. No write has been lost since then.
    pub(super) trusted_since: i64,
}

impl Instance {
    /// A restart or a failover breaks the connection, so one look serves for as long as that lasts.
    pub(super) async fn behind(connection: &mut impl ConnectionLike) -> Result<Self, Fault> {
        let info = permitted(connection, "INFO", &[]).await?;
        let info = info.unwrap_or_else(|| InfoDict::new(""));
        let uptime: Option<i64> = info.get("uptime_in_seconds");
        let Some((run, uptime)) = info.get::<String>("run_id").zip(uptime) else {
            crate::log::warn!(
                "Redis does not answer INFO, so a tick that it forgets in a restart may run again; \
                 give its user `+info`"
            );
            return Ok(Self::default());
        };
        let (seconds, micros): (i64, i64) = cmd("TIME").query_async(connection).await?;
        let now = seconds * 1_000_000 + micros;
        let field = |name| info.get::<String>(name).unwrap_or_default();
        // A promoted replica keeps its old primary's id here, and does not say since when.
        let former = field("master_replid2");
        if field("role") != "master" || former.contains(|digit| digit != '0') {
            let (name, trusted_since) = (format!("{run}:{former}"), now);
            return Ok(Self {
                name,
                trusted_since,
            });
        }
        let settings = permitted(connection, "CONFIG", &["GET", "*append*"]).await?;
        let settings: HashMap<String, String> = settings.unwrap_or_default();
        let is = |key, value| settings.get(key).is_some_and(|it| it == value);
        let is_synced = is("appendonly", "yes")
            && is("appendfsync", "always")
            && is("no-appendfsync-on-rewrite", "no");
        Ok(Self {
            name: if is_synced { "synced".into() } else { run },
            // The uptime is in whole seconds.
            trusted_since: now.min((seconds - uptime + 1) * 1_000_000),
        })
    }
}

/// `None` if an ACL forbids the command, or the server does not have it.
async fn permitted<T: FromRedisValue>(
    connection: &mut impl ConnectionLike,
    command: &str,
    arguments: &[&str],
) -> Result<Option<T>, Fault> {
    match cmd(command).arg(arguments).query_async(connection).await {
        Err(error) if matches!(error.code(), Some("NOPERM" | "ERR")) => Ok(None),
        reply => Ok(Some(reply?)),
    }
}
