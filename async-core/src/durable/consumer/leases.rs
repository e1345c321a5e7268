//! Keeps the calls that a consumer holds: renews their leases, and stops those that are no longer its own.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::claim::Claim;
use super::inbox::Inbox;
use crate::log;

/// The claims whose leases are a third over.
pub(super) fn due_for_renewal(claims: &[Arc<Claim>], lease: Duration) -> Vec<Arc<Claim>> {
    let soon = Instant::now() + lease * 2 / 3;
    let is_due = |claim: &&Arc<Claim>| {
        let state = claim.state.lock();
        state.lease_ends <= soon && !state.is_acknowledged
    };
    claims.iter().filter(is_due).cloned().collect()
}

pub(super) fn ids(claims: &[Arc<Claim>]) -> Vec<(i64, i64)> {
    claims.iter().map(|it| (it.id(), it.number)).collect()
}

/// The progress that the store has not heard of.
pub(super) fn new_progress(claims: &[Arc<Claim>]) -> Vec<(i64, i64, (u64, u64))> {
    let new = claims.iter().filter_map(|claim| {
        let mut state = claim.state.lock();
        let is_new = !std::mem::replace(&mut state.is_progress_stored, true);
        Some((claim.id(), claim.number, state.progress.filter(|_| is_new)?))
    });
    new.collect()
}

/// Acts on what the store says of the claims that it was `asked` about: which are `ours`, and whether
/// each has been cancelled.
pub(super) fn hear(asked: &[Arc<Claim>], ours: Vec<(i64, bool)>, renewed_until: Option<Instant>) {
    let (ours, mut lost) = (HashMap::<_, _>::from_iter(ours), Vec::new());
    for claim in asked {
        let Some(&is_cancelled) = ours.get(&claim.id()) else {
            lost.push(claim);
            continue;
        };
        renewed_until.inspect(|&until| claim.state.lock().lease_ends = until);
        if is_cancelled {
            claim.cancel();
        }
    }
    lost.retain(|claim| claim.run().is_some_and(|run| !run.is_resolved()));
    if let Some(first) = lost.first() {
        let (count, name) = (lost.len(), first.function.task.name());
        log::warn!(
            "this process has lost the lease of {count} durable calls, `{name}` among them; it stops them, and they run again"
        );
    }
    lost.iter().for_each(|claim| claim.give_back());
}

/// Stops each ordered call just before its lease ends, since another process may then start it or the
/// next. Any other goes on: its result counts if nobody has taken the call by then.
pub(super) async fn keep_order(inbox: &Inbox, lease: Duration) {
    loop {
        tokio::time::sleep(lease / 20).await;
        let soon = Instant::now() + lease / 10;
        let ordered = inbox
            .claims()
            .into_iter()
            .filter(|it| it.call.line.is_some());
        (ordered.filter(|it| it.state.lock().lease_ends <= soon)).for_each(|it| it.give_back());
    }
}
