//! Checks `[cluster]`, and names this replica.

use std::time::Duration;

use crate::config::{Config, Problem, Problems, Settings};
use crate::store::{self, Server};

pub(in crate::scheduler) const NO_TABLE: &str = "add a [cluster] table with `url` and `namespace`; \
    url = \"memory:\" serves a single process";

/// In bytes. PostgreSQL's index has room for about 2,700.
const LONGEST_NAME: usize = 512;
const SHORTEST_LEASE: Duration = Duration::from_millis(100);
const LONGEST_LEASE: Duration = Duration::from_secs(24 * 3600);

/// What `[cluster]` asks for.
pub(in crate::scheduler) struct Terms {
    pub(super) lease: Duration,
    /// `None` for `memory:`.
    pub(in crate::scheduler) server: Option<Box<dyn Server>>,
}

impl Terms {
    /// A test app has the store in memory, whatever the table says and without one too.
    pub(in crate::scheduler) fn check(
        config: &Config,
        settings: &Settings,
        is_test: bool,
        problems: &mut Problems,
    ) -> Option<Self> {
        if is_test {
            // Nothing can take a lease from it, so renewals need not slow the virtual clock down.
            let (lease, server) = (LONGEST_LEASE, None);
            return Some(Self { lease, server });
        }
        let table = settings.cluster.as_ref()?;
        let mut refuse = |key, reason: &str| {
            let message = format!("`{key}` in [cluster] cannot be used: {reason}");
            problems.push(Problem::new(config.place(&["cluster", key]), message));
        };
        if let Some(fault) = fault_in_name(&table.namespace) {
            refuse("namespace", &fault);
        }
        if !(SHORTEST_LEASE..=LONGEST_LEASE).contains(&table.lease) {
            refuse("lease", "it must be between 100ms and 24h");
        }
        let server = store::open(table.url.expose(), &table.namespace).map_err(|it| it.to_string());
        Some(Self {
            lease: table.lease,
            server: server.map_err(|reason| refuse("url", &reason)).ok()?,
        })
    }
}

/// One name that a store refuses would fail every batch that it is in.
pub(in crate::scheduler) fn fault_in_name(name: &str) -> Option<String> {
    (name.len() > LONGEST_NAME || name.contains('\0')).then(|| {
        format!("a name in the store must have at most {LONGEST_NAME} bytes, and no NUL character")
    })
}

/// The random part tells apart containers that share a host name and a process id.
pub(super) fn replica_name() -> String {
    #[cfg(any(feature = "postgres", feature = "redis"))]
    let host = gethostname::gethostname().to_string_lossy().into_owned();
    #[cfg(not(any(feature = "postgres", feature = "redis")))]
    let host = "localhost";
    let (process, random) = (std::process::id(), super::claim::draw() as u32);
    format!("{host}:{process}:{random:08x}")
}
