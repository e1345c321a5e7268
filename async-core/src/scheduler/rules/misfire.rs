//! Run or miss?

use async_calendar::Misfire;

use crate::time::{Nanos, SECOND};

/// A tick that is noticed this late was missed.
const GRACE: Nanos = SECOND;

/// Whether the latest of the ticks that are due gets a run. `oldest` and `latest` are how late the
/// first and the last of them were noticed, jitter aside.
///
/// The oldest tells of the stall, since the latest tick of a fast schedule is always recent.
pub(in crate::scheduler) fn runs(rule: Misfire, oldest: Nanos, latest: Nanos) -> bool {
    rule == Misfire::Once || oldest < GRACE || latest <= 0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_skip_drops_a_run_and_only_after_a_stall() {
        for (oldest, latest, under_skip) in [
            (0, 0, true),
            (SECOND - 1, SECOND - 1, true),
            (SECOND - 1, 1, true),
            (SECOND, SECOND, false),
            (60 * SECOND, SECOND / 2, false),
            (60 * SECOND, 0, true),
        ] {
            assert!(runs(Misfire::Once, oldest, latest));
            let found = runs(Misfire::Skip, oldest, latest);
            assert_eq!(found, under_skip, "{oldest} and {latest}");
        }
    }
}
