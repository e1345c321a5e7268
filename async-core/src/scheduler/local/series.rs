//! Where one schedule stands, and what it does when its time comes.
//!
//! A series keeps its ticks on its own clock: the wall clock for cron, else the monotonic one.

use std::iter;

use crate::scheduler::job::Due;
use crate::scheduler::rules::{Cadence, Calendar, Schedule, misfire};
use crate::scheduler::tick::Tick;
use crate::time::{Nanos, Now, nanos, to_date};

/// What a series needs to work out a tick.
pub(super) struct Tools {
    pub(super) calendar: Calendar,
    pub(super) random: fastrand::Rng,
    /// Wall minus monotonic time, held steady so that a rate's ticks are exactly a period apart.
    pub(super) offset: Nanos,
}

#[derive(Clone, Copy)]
enum State {
    /// `due` is `tick` plus jitter.
    Armed {
        tick: Nanos,
        due: Nanos,
    },
    /// Handed out. The next tick is worked out once everything due has been dispatched.
    Fired {
        tick: Nanos,
    },
    /// A fixed delay, until the run ends.
    Awaiting,
    Spent,
}

pub(super) struct Series {
    pub(super) schedule: Schedule,
    /// The end of the initial delay, on the monotonic clock.
    not_before: Nanos,
    state: State,
}

impl Series {
    /// A series whose initial delay counts from `origin`. It is spent until started.
    pub(super) fn new(schedule: Schedule, origin: Nanos) -> Self {
        Self {
            not_before: origin + nanos(schedule.initial_delay),
            schedule,
            state: State::Spent,
        }
    }

    /// Arms the first tick, as at start-up.
    pub(super) fn start(&mut self, now: Now, tools: &mut Tools) {
        let first = match self.schedule.cadence {
            Cadence::Cron(_) => self.first_cron_tick(now, now.wall, tools),
            _ => Some(self.not_before.max(now.mono)),
        };
        self.arm(first, now, tools);
    }

    /// Arms a series that replaces another, so that the change alone causes no run. Cron ticks
    /// up to `seen` may have run already.
    pub(super) fn take_over(&mut self, now: Now, seen: Nanos, running: bool, tools: &mut Tools) {
        let first = match self.schedule.cadence {
            Cadence::Cron(_) => self.first_cron_tick(now, seen, tools),
            _ if self.not_before >= now.mono && !self.schedule.initial_delay.is_zero() => {
                Some(self.not_before)
            }
            Cadence::Delay(_) if running => return self.state = State::Awaiting,
            Cadence::Rate(span) | Cadence::Delay(span) => Some(now.mono + nanos(span)),
            Cadence::Once => Some(now.mono),
        };
        self.arm(first, now, tools);
    }

    /// Takes the options of a schedule with the same ticks.
    pub(super) fn adopt(&mut self, schedule: Schedule, now: Now, tools: &mut Tools) {
        let limit = nanos(schedule.jitter);
        self.schedule = schedule;
        if let State::Armed { tick, due } = self.state
            && due - tick > limit
        {
            self.arm(Some(tick), now, tools);
        }
    }

    /// When the next tick is due, on this series' clock.
    pub(super) fn due(&self) -> Option<Nanos> {
        match self.state {
            State::Armed { due, .. } => Some(due),
            _ => None,
        }
    }

    pub(super) fn is_spent_one_shot(&self) -> bool {
        self.schedule.is_one_shot() && self.due().is_none()
    }

    /// Run or miss? `None` unless the series is armed.
    pub(super) fn fire(&mut self, now: Now, tools: &mut Tools) -> Option<Due> {
        let State::Armed { tick: first, due } = self.state else {
            return None;
        };
        // Jitter is not lateness, so judge from where the clock would stand without it.
        let end = self.read(now) - (due - first);
        let (tick, overtaken) = tools.calendar.latest_of(&self.schedule, first, end);
        let late = end - tick;
        let runs = misfire::runs(self.schedule.misfire, end - first, late);
        self.state = match self.schedule.cadence {
            Cadence::Delay(_) if runs => State::Awaiting,
            _ => State::Fired { tick },
        };
        let missed = overtaken + u64::from(!runs);
        let wall = to_date(now.wall.min(tick + self.offset(tools)));
        let tick = Tick::new(wall).with_zone(self.schedule.zone);
        Some(Due {
            tick: runs.then_some(tick.with_missed(missed)),
            at: now.mono - late,
            missed,
            awaits_end: matches!(self.state, State::Awaiting),
            is_one_shot: self.schedule.is_one_shot(),
        })
    }

    /// Arms the tick after the one that fired.
    pub(super) fn follow(&mut self, now: Now, tools: &mut Tools) {
        if let State::Fired { tick } = self.state {
            let next = match self.schedule.cadence {
                Cadence::Delay(gap) => Some(now.mono + nanos(gap)),
                _ => self.tick_after(tick, tools),
            };
            self.arm(next, now, tools);
        }
    }

    /// The job's runs have ended, so a fixed delay begins.
    pub(super) fn rest(&mut self, now: Now, tools: &mut Tools) {
        if let (State::Awaiting, Cadence::Delay(gap)) = (self.state, &self.schedule.cadence) {
            self.arm(Some(now.mono + nanos(*gap)), now, tools);
        }
    }

    /// Passes over the ticks of a pause. A fixed delay or a one-shot has no later tick to wait
    /// for, so it is due at once.
    pub(super) fn resume(&mut self, now: Now, tools: &mut Tools) {
        let State::Armed { tick, due } = self.state else {
            return;
        };
        if due > self.read(now) {
            return;
        }
        let next = match &self.schedule.cadence {
            Cadence::Cron(_) => self.tick_after(now.wall, tools),
            Cadence::Rate(period) => {
                let period = nanos(*period);
                Some(now.mono + period - (now.mono - tick) % period)
            }
            Cadence::Delay(_) | Cadence::Once => Some(now.mono),
        };
        self.arm(next, now, tools);
    }

    /// The coming fires that are known, on the wall clock. Only the first has its jitter.
    pub(super) fn upcoming(&self, tools: &mut Tools) -> impl Iterator<Item = Nanos> {
        let mut last = match self.state {
            State::Armed { tick, .. } | State::Fired { tick } => Some(tick),
            State::Awaiting | State::Spent => None,
        };
        let offset = self.offset(tools);
        let later = iter::from_fn(move || {
            last = self.tick_after(last?, tools);
            last
        });
        (self.due().into_iter().chain(later)).map(move |at| at + offset)
    }

    /// From this series' clock to the wall clock.
    fn offset(&self, tools: &Tools) -> Nanos {
        Nanos::from(!self.schedule.follows_wall_clock()) * tools.offset
    }

    fn read(&self, now: Now) -> Nanos {
        if self.schedule.follows_wall_clock() {
            now.wall
        } else {
            now.mono
        }
    }

    fn first_cron_tick(&self, now: Now, after: Nanos, tools: &mut Tools) -> Option<Nanos> {
        // A tick at the very end of the initial delay counts.
        let delayed = now.wall + (self.not_before - now.mono) - 1;
        self.tick_after(after.max(delayed), tools)
    }

    fn tick_after(&self, tick: Nanos, tools: &mut Tools) -> Option<Nanos> {
        match &self.schedule.cadence {
            Cadence::Cron(cron) => tools.calendar.next(cron, self.schedule.zone, tick),
            Cadence::Rate(period) => Some(tick + nanos(*period)),
            Cadence::Delay(_) | Cadence::Once => None,
        }
    }

    fn arm(&mut self, tick: Option<Nanos>, now: Now, tools: &mut Tools) {
        self.state = tick.map_or(State::Spent, |tick| {
            let due = match nanos(self.schedule.jitter) {
                0 => tick,
                // Jitter longer than the period lets one tick hold up the next, which is then
                // delayed rather than missed.
                jitter => {
                    (tick + tools.random.i128(0..=jitter)).max(self.read(now).min(tick + jitter))
                }
            };
            State::Armed { tick, due }
        });
    }
}
