//! Checks `[cluster]`, and names this replica.

use std::time::Duration;

use crate::config::{Config, Problem, Problems, Settings};
use crate::store::{self, LONGEST_LEASE, Server, fault_in_lease, fault_in_name};

pub(in crate::scheduler) const NO_TABLE: &str = "add a [cluster] table with `url` and `namespace`; \
    url = \"memory:\" serves a single process";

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
        if let Some(fault) = fault_in_lease(table.lease) {
            refuse("lease", fault);
        }
        let server = store::open(table.url.expose(), &table.namespace).map_err(|it| it.to_string());
        Some(Self {
            lease: table.lease,
            server: server.map_err(|reason| refuse("url", &reason)).ok()?,
        })
    }
}

/// The random part tells apart containers that share a host name and a process id.
pub(super) fn replica_name() -> String {
    #[cfg(any(feature = "durable", feature = "postgres", feature = "redis"))]
    let host = gethostname::gethostname().to_string_lossy().into_owned();
    #[cfg(not(any(feature = "durable", feature = "postgres", feature = "redis")))]
    let host = "localhost";
    let (process, random) = (std::process::id(), super::claim::draw() as u32);
    format!("{host}:{process}:{random:08x}")
}
