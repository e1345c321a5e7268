//! Run, queue or skip?

use async_calendar::Overlap;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::scheduler) enum Admission {
    Start,
    /// It starts when the runs that are going have ended.
    Queue,
    /// One run is queued already, and will stand for this one too.
    Join,
    Skip,
}

pub(in crate::scheduler) fn admit(overlap: Overlap, running: usize, queued: bool) -> Admission {
    match overlap {
        Overlap::Allow => Admission::Start,
        _ if running == 0 => Admission::Start,
        Overlap::Skip => Admission::Skip,
        Overlap::Queue if queued => Admission::Join,
        Overlap::Queue => Admission::Queue,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_rule_in_every_state() {
        use Admission::*;
        let states = [(0, false), (1, false), (1, true), (3, false)];
        for (overlap, expected) in [
            (Overlap::Queue, [Start, Queue, Join, Queue]),
            (Overlap::Skip, [Start, Skip, Skip, Skip]),
            (Overlap::Allow, [Start; 4]),
        ] {
            let found = states.map(|(running, queued)| admit(overlap, running, queued));
            assert_eq!(found, expected, "{overlap}");
        }
    }
}
