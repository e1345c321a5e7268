//! What a signal means to an app, given those that came before.

use std::time::{Duration, Instant};

/// A wrapper script and its process group both pass on the same signal, well within this.
const REPEAT: Duration = Duration::from_secs(1);
/// Nearly always within this, which is short enough for a shutdown to sit out.
const QUICK_REPEAT: Duration = Duration::from_millis(100);

#[derive(Clone, Copy)]
pub(super) struct Signal {
    pub(super) number: i32,
    pub(super) at: Instant,
    pub(super) effect: Effect,
}

/// What would become of a signal without the app.
#[derive(Clone, Copy, PartialEq)]
#[cfg_attr(windows, allow(dead_code))]
pub(super) enum Effect {
    /// The program has a handler of its own.
    Handled,
    /// It would end the process, but `stopping()` captures it.
    Capturable,
    /// It would end the process.
    Fatal,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Response {
    Nothing,
    /// The program will begin the drain.
    Stop,
    Drain,
    DrainAndEnd,
}

#[derive(Clone, Copy, Default)]
pub(super) struct State {
    pub(super) is_captured: bool,
    /// Since the signal that stops the app, which is a moment before the app says so.
    stopping_since: Option<Instant>,
    /// Whether the app has said so.
    pub(super) is_stopping: bool,
    pub(super) count: u32,
    last_counted: Option<Instant>,
    /// The signal that ends the process after the drain.
    pub(super) fatal: Option<i32>,
    /// A second signal, which ends the process unless the program awaits the drain.
    pub(super) second: Option<i32>,
}

impl State {
    pub(super) fn announce_stopping(&mut self) {
        self.stopping_since.get_or_insert_with(Instant::now);
        self.is_stopping = true;
    }

    /// How long the last signal's repeat may still take to come.
    pub(super) fn repeat_due_within(&self) -> Duration {
        let left = |last: Instant| QUICK_REPEAT.saturating_sub(last.elapsed());
        self.last_counted.map(left).unwrap_or_default()
    }

    pub(super) fn receive(&mut self, Signal { number, at, effect }: Signal) -> Response {
        if self.stopping_since.is_none_or(|since| at < since) {
            // Any before this one went to the program's handler, and the program went on.
            (self.count, self.last_counted) = (1, Some(at));
        } else if self.last_counted.is_none_or(|last| at - last >= REPEAT) {
            (self.count, self.last_counted) = (self.count + 1, Some(at));
        }
        match (effect, self.is_captured) {
            (Effect::Handled, false) => return Response::Nothing,
            (Effect::Fatal, _) | (Effect::Capturable, false) => {
                _ = self.fatal.get_or_insert(number)
            }
            (Effect::Capturable, true) if self.count > 1 => self.second = Some(number),
            _ => {}
        }
        self.stopping_since.get_or_insert(at);
        match self.fatal {
            _ if self.is_captured && self.count == 1 => Response::Stop,
            None => Response::Drain,
            Some(_) => Response::DrainAndEnd,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Effect::*;
    use super::Response::*;
    use super::*;

    #[test]
    fn a_signal_is_a_second_one_only_a_second_into_the_stop() {
        // Whether captured, when the program itself stops, the signals, and what the last one does.
        let cases: [(_, _, &[_], _); 8] = [
            (false, None, &[(0, Capturable)], (DrainAndEnd, 1)),
            (true, None, &[(0, Fatal), (999, Capturable)], (Stop, 1)),
            (true, None, &[(0, Handled), (1000, Handled)], (Drain, 2)),
            (false, None, &[(0, Handled), (5000, Handled)], (Nothing, 1)),
            (
                false,
                None,
                &[(0, Handled), (5000, Fatal)],
                (DrainAndEnd, 1),
            ),
            (
                false,
                Some(1),
                &[(0, Handled), (5000, Handled)],
                (Nothing, 2),
            ),
            (
                false,
                Some(5001),
                &[(0, Handled), (5000, Handled)],
                (Nothing, 1),
            ),
            (true, Some(0), &[(5000, Capturable)], (Stop, 1)),
        ];
        let began = Instant::now();
        let after = |millis| began + Duration::from_millis(millis);
        for (case, (is_captured, stop, signals, expected)) in cases.into_iter().enumerate() {
            let mut state = State {
                is_captured,
                stopping_since: stop.map(after),
                ..State::default()
            };
            let mut response = Nothing;
            for &(millis, effect) in signals {
                let (number, at) = (15, after(millis));
                response = state.receive(Signal { number, at, effect });
            }
            assert_eq!((response, state.count), expected, "case {case}");
        }
    }
}
