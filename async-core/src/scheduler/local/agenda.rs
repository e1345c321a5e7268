//! What fires next? The agenda is told the time, and reads no clock.
//!
//! Its driver loops: [`take_due`](Agenda::take_due) until nothing is left, dispatching each;
//! then [`follow_up`](Agenda::follow_up); then lets [`next_check`](Agenda::next_check) pass.

use std::mem;

use async_calendar::display_duration;
use slab::Slab;

use super::queues::{Place, Queues};
use super::series::{Series, Tools};
use crate::scheduler::job::Due;
use crate::scheduler::rules::{Calendar, Schedule};
use crate::scheduler::spec::Change;
use crate::time::{Nanos, Now, SECOND, duration};

/// A step back this long is a corrected clock, not a drift to sit out.
const RE_ANCHOR: Nanos = 3 * 3600 * SECOND;
/// The wall clock is read this often while a cron schedule is armed.
const WALL_CHECK: Nanos = SECOND;
/// Two clocks are never read at the same instant. A smaller change between them is taken for that.
const READING_ERROR: Nanos = SECOND / 10;

struct Entry<J> {
    job: J,
    series: Vec<Series>,
    /// What initial delays count from.
    origin: Nanos,
    paused: bool,
}

/// Invariant: a series is in `queues` exactly when it is armed and its job is not paused.
pub(in crate::scheduler) struct Agenda<J> {
    entries: Slab<Entry<J>>,
    queues: Queues,
    /// Series that have fired since the last follow-up.
    fired: Vec<Place>,
    tools: Tools,
    /// The furthest that the wall clock has been since it was last re-anchored.
    seen: Nanos,
}

impl<J> Agenda<J> {
    pub(super) fn new(now: Now, random: fastrand::Rng) -> Self {
        Self {
            entries: Slab::new(),
            queues: Queues::default(),
            fired: Vec::new(),
            tools: Tools {
                calendar: Calendar::default(),
                random,
                offset: now.wall - now.mono,
            },
            seen: now.wall,
        }
    }

    /// The key that the next job will get. Keys are reused after a removal.
    pub(super) fn next_key(&self) -> usize {
        self.entries.vacant_key()
    }

    pub(super) fn get(&self, key: usize) -> Option<&J> {
        self.entries.get(key).map(|entry| &entry.job)
    }

    pub(super) fn insert(&mut self, job: J, schedules: &[Schedule], now: Now) -> usize {
        self.observe(now);
        let key = self.entries.insert(Entry {
            job,
            series: (schedules.iter().cloned())
                .map(|schedule| Series::new(schedule, now.mono))
                .collect(),
            origin: now.mono,
            paused: false,
        });
        self.each_series(key, |series, tools| series.start(now, tools));
        key
    }

    pub(in crate::scheduler) fn remove(&mut self, key: usize) -> J {
        self.edit(key, |entry, _| entry.series.clear());
        self.entries.remove(key).job
    }

    pub(in crate::scheduler) fn pause(&mut self, key: usize) {
        self.edit(key, |entry, _| entry.paused = true);
    }

    pub(in crate::scheduler) fn resume(&mut self, key: usize, now: Now) {
        self.observe(now);
        if mem::take(&mut self.entries[key].paused) {
            self.each_series(key, |series, tools| series.resume(now, tools));
        }
    }

    /// A schedule whose ticks are unchanged keeps its next one. If the job is `running`,
    /// a new fixed delay stands still until [`rest`](Self::rest).
    pub(in crate::scheduler) fn replace(
        &mut self,
        key: usize,
        schedules: &[Schedule],
        change: Change,
        running: bool,
        now: Now,
    ) {
        self.observe(now);
        let seen = self.seen;
        self.edit(key, |entry, tools| {
            let mut old = mem::take(&mut entry.series);
            let switched_on = old.is_empty() && change == Change::Reloaded;
            if switched_on || change == Change::Rescheduled {
                entry.origin = now.mono;
                // A one-shot names a time from now, so it is never unchanged.
                old.retain(|series| !series.schedule.is_one_shot());
            }
            let has_run_once = old.iter().any(Series::is_spent_one_shot);
            for schedule in schedules.iter().cloned() {
                if let Some(same) = old
                    .iter()
                    .position(|old| old.schedule.has_ticks_of(&schedule))
                {
                    let mut series = old.swap_remove(same);
                    series.adopt(schedule, now, tools);
                    entry.series.push(series);
                    continue;
                }
                let mut series = Series::new(schedule, entry.origin);
                if switched_on && !running {
                    series.start(now, tools);
                } else if !(has_run_once && series.schedule.is_one_shot()) {
                    series.take_over(now, seen, running, tools);
                }
                entry.series.push(series);
            }
            // A kept series may have moved from the place that `fired` knows it by.
            (entry.series.iter_mut()).for_each(|series| series.follow(now, tools));
        });
    }

    /// The job's runs have ended: its fixed delays begin.
    pub(in crate::scheduler) fn rest(&mut self, key: usize, now: Now) {
        self.each_series(key, |series, tools| series.rest(now, tools));
    }

    /// Makes a one-shot due again, whose tick was handed out and did not run.
    pub(in crate::scheduler) fn give_back(&mut self, key: usize, now: Now) {
        self.edit(key, |entry, tools| {
            if let Some(series) = entry.series.iter_mut().find(|it| it.is_spent_one_shot()) {
                series.start(now, tools);
            }
        });
    }

    /// Whether the job has a one-shot that is yet to fire, paused or not.
    pub(in crate::scheduler) fn has_one_shot_left(&self, key: usize) -> bool {
        let is_left = |series: &Series| series.schedule.is_one_shot() && series.due().is_some();
        self.entries[key].series.iter().any(is_left)
    }

    /// The job's next fires on the wall clock, in order.
    pub(in crate::scheduler) fn upcoming(
        &mut self,
        key: usize,
        count: usize,
        now: Now,
    ) -> Vec<Nanos> {
        self.observe(now);
        let entry = &self.entries[key];
        let mut fires = Vec::new();
        for series in entry.series.iter().filter(|_| !entry.paused) {
            fires.extend(series.upcoming(&mut self.tools).take(count));
        }
        self.tools.calendar.forget();
        fires.sort_unstable();
        fires.truncate(count);
        fires
    }

    /// Hands out the schedule that has been due for longest.
    pub(super) fn take_due(&mut self, now: Now) -> Option<(&J, Due)> {
        self.observe(now);
        let place @ (key, index) = self.queues.pop_due(now)?;
        let entry = &mut self.entries[key];
        let due = entry.series[index].fire(now, &mut self.tools)?;
        self.fired.push(place);
        Some((&entry.job, due))
    }

    /// Arms the next tick of everything that has fired.
    pub(super) fn follow_up(&mut self, now: Now) {
        for place @ (key, index) in self.fired.drain(..) {
            // The job may have been changed or removed meanwhile.
            if let Some(entry) = self.entries.get_mut(key)
                && let Some(series) = entry.series.get_mut(index)
            {
                series.follow(now, &mut self.tools);
                if !entry.paused {
                    self.queues.insert(place, series);
                }
            }
        }
        self.tools.calendar.forget();
    }

    /// How long until something is due, if neither clock steps.
    pub(super) fn wait(&self, now: Now) -> Option<Nanos> {
        self.queues.wait(now)
    }

    /// How long a real timer may sleep.
    pub(super) fn next_check(&self, now: Now) -> Option<Nanos> {
        let limit = self.queues.watches_wall_clock().then_some(WALL_CHECK);
        Some(self.wait(now)?.min(limit.unwrap_or(Nanos::MAX)))
    }

    fn observe(&mut self, now: Now) {
        if (now.wall - now.mono - self.tools.offset).abs() > READING_ERROR {
            self.tools.offset = now.wall - now.mono;
        }
        let back = self.seen - now.wall;
        if back < RE_ANCHOR {
            self.seen = self.seen.max(now.wall);
            return;
        }
        self.seen = now.wall;
        if self.queues.watches_wall_clock() {
            crate::log::warn!(
                "the wall clock went back by {}; cron jobs carry on from the new time, and may repeat ticks",
                display_duration(duration(back - back % SECOND))
            );
        }
        for key in self.entries.iter().map(|(key, _)| key).collect::<Vec<_>>() {
            self.each_series(key, |series, tools| {
                if series.schedule.follows_wall_clock() {
                    series.start(now, tools);
                }
            });
        }
    }

    fn each_series(&mut self, key: usize, mut change: impl FnMut(&mut Series, &mut Tools)) {
        self.edit(key, |entry, tools| {
            (entry.series.iter_mut()).for_each(|series| change(series, tools));
        });
    }

    /// Changes a job while keeping the invariant.
    fn edit(&mut self, key: usize, change: impl FnOnce(&mut Entry<J>, &mut Tools)) {
        let entry = &mut self.entries[key];
        for (index, series) in entry.series.iter().enumerate() {
            self.queues.remove((key, index), series);
        }
        change(entry, &mut self.tools);
        for (index, series) in entry.series.iter().enumerate().filter(|_| !entry.paused) {
            self.queues.insert((key, index), series);
        }
        if self.fired.is_empty() {
            self.tools.calendar.forget();
        }
    }
}
