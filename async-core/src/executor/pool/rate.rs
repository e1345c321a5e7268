//! Keeps the starts in any window within `rate_limit`.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use crate::executor::rate_limit::RateLimit;
use crate::sync::Mutex;

pub(in crate::executor) struct Rate(Mutex<Window>);

struct Window {
    limit: Option<RateLimit>,
    /// The starts that a window ending now may hold, oldest first.
    starts: VecDeque<Instant>,
}

impl Window {
    fn time_to_wait(&mut self, now: Instant) -> Option<Duration> {
        let RateLimit { starts, window } = self.limit?;
        while self
            .starts
            .pop_front_if(|start| now - *start > window)
            .is_some()
        {}
        let deciding = self.starts[self.starts.len().checked_sub(starts.get() as usize)?];
        Some(window - (now - deciding) + Duration::from_nanos(1))
    }
}

impl Rate {
    pub(super) fn new(limit: Option<RateLimit>) -> Self {
        let starts = VecDeque::new();
        Self(Mutex::new(Window { limit, starts }))
    }

    /// The starts so far count against the new limit.
    pub(in crate::executor) fn set(&self, limit: Option<RateLimit>) {
        self.0.lock().limit = limit;
    }

    /// `None` if an attempt may start now.
    pub(in crate::executor) fn time_to_wait(&self) -> Option<Duration> {
        self.0.lock().time_to_wait(Instant::now())
    }

    /// As `time_to_wait`, and `None` counts a start.
    pub(in crate::executor) fn start(&self) -> Option<Duration> {
        let mut window = self.0.lock();
        let now = Instant::now();
        let wait = window.time_to_wait(now);
        if wait.is_none() && window.limit.is_some() {
            window.starts.push_back(now);
        }
        wait
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_window_has_more_starts_than_the_limit_and_none_is_wasted() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let (most, length) = (random.usize(1..6), Duration::from_millis(random.u64(1..50)));
            let limit = format!("{most}/{}ms", length.as_millis()).parse().ok();
            let mut window = Window {
                limit,
                starts: VecDeque::new(),
            };
            let (mut now, mut all) = (Instant::now(), Vec::new());
            for _ in 0..50 {
                now += Duration::from_millis(random.u64(..10));
                if let Some(wait) = window.time_to_wait(now) {
                    assert!(
                        window
                            .time_to_wait(now + wait - Duration::from_nanos(1))
                            .is_some()
                    );
                    now += wait;
                    assert_eq!(window.time_to_wait(now), None);
                }
                window.starts.push_back(now);
                all.push(now);
            }
            assert!(all.windows(most + 1).all(|run| run[most] - run[0] > length));
        }
    }
}
