//! The agenda on an injected clock, driven as the timer drives it.

use std::time::Duration;

use async_calendar::{Misfire, Zone, parse_duration};

use super::agenda::Agenda;
use crate::scheduler::rules::{Cadence, Schedule};
use crate::scheduler::spec::Change;
use crate::scheduler::tick::Tick;
use crate::time::{Nanos, Now, SECOND, duration, from_date, nanos};

fn span(text: &str) -> Nanos {
    nanos(parse_duration(text).unwrap())
}

fn schedule(cadence: Cadence) -> Schedule {
    Schedule {
        cadence,
        zone: Zone::UTC,
        initial_delay: Duration::ZERO,
        jitter: Duration::ZERO,
        misfire: Misfire::Once,
    }
}

fn cron(text: &str) -> Schedule {
    schedule(Cadence::Cron(text.parse().unwrap()))
}

fn rate(text: &str) -> Schedule {
    schedule(Cadence::Rate(duration(span(text))))
}

fn delay(text: &str) -> Schedule {
    schedule(Cadence::Delay(duration(span(text))))
}

fn once(text: &str) -> Schedule {
    Schedule {
        initial_delay: duration(span(text)),
        ..schedule(Cadence::Once)
    }
}

fn skipping(schedule: Schedule) -> Schedule {
    Schedule {
        misfire: Misfire::Skip,
        ..schedule
    }
}

/// One job, whose runs take no time, from 2024-03-01 00:00 UTC.
struct Bench {
    agenda: Agenda<()>,
    now: Now,
    /// How far the wall clock moves in 100 monotonic units.
    wall_speed: Nanos,
    wake_ups: usize,
    missed: u64,
}

impl Bench {
    fn new(schedule: Schedule) -> Self {
        let now = Now::starting_at("2024-03-01T00:00:00Z".parse().unwrap());
        let mut agenda = Agenda::new(now, fastrand::Rng::with_seed(1));
        agenda.insert((), &[schedule], now);
        Self {
            agenda,
            now,
            wall_speed: 100,
            wake_ups: 0,
            missed: 0,
        }
    }

    fn ticks(&mut self, time: &str) -> Vec<Tick> {
        let end = self.now.mono + span(time);
        let mut ticks = Vec::new();
        loop {
            while let Some(((), due)) = self.agenda.take_due(self.now) {
                self.missed += due.missed;
                if let Some(tick) = due.tick {
                    assert!(from_date(tick.scheduled_at()) <= self.now.wall, "early");
                    ticks.push(tick);
                }
                if due.awaits_end {
                    self.agenda.rest(0, self.now);
                }
            }
            self.agenda.follow_up(self.now);
            let wait = self.agenda.next_check(self.now).unwrap_or(Nanos::MAX);
            if wait > 0 && self.now.mono == end {
                return ticks;
            }
            let wait = wait.min(end - self.now.mono);
            self.now.mono += wait;
            self.now.wall += wait - wait * (100 - self.wall_speed) / 100;
            self.wake_ups += 1;
        }
    }

    /// The times of day that ran, each with `+n` if it stands in for others.
    fn run(&mut self, time: &str) -> String {
        let show = |tick: &Tick| match (tick.scheduled_at().time(), tick.missed()) {
            (time, 0) => time.to_string(),
            (time, missed) => format!("{time}+{missed}"),
        };
        self.ticks(time)
            .iter()
            .map(show)
            .collect::<Vec<_>>()
            .join(" ")
    }

    fn replace(&mut self, schedule: Schedule, change: Change) {
        self.agenda.replace(0, &[schedule], change, false, self.now);
    }
}

#[test]
fn undisturbed() {
    let after = |schedule, text| Schedule {
        initial_delay: duration(span(text)),
        ..schedule
    };
    for (schedule, expected) in [
        (cron("*/2 * * * * *"), "00:00:02 00:00:04"),
        (after(cron("* * * * * *"), "3s"), "00:00:03 00:00:04"),
        (rate("1500ms"), "00:00:00 00:00:01.500 00:00:03"),
        (after(rate("2s"), "1s"), "00:00:01 00:00:03"),
        (delay("2s"), "00:00:00 00:00:02 00:00:04"),
        (once("1s"), "00:00:01"),
        (once("0"), "00:00:00"),
    ] {
        assert_eq!(
            Bench::new(schedule.clone()).run("4s"),
            expected,
            "{schedule}"
        );
    }
}

#[test]
fn after_a_stall() {
    let ten = || cron("*/10 * * * * *");
    for (schedule, stall, expected, missed) in [
        (ten(), "35s", "00:00:30+2 00:00:40", 2),
        (skipping(ten()), "35s", "00:00:40", 3),
        (skipping(ten()), "15s", "00:00:20", 1),
        (skipping(ten()), "10900ms", "00:00:10 00:00:20", 0),
        (skipping(ten()), "30s", "00:00:30+2 00:00:40", 2),
        (rate("10s"), "35s", "00:00:30+2 00:00:40", 2),
        (skipping(rate("10s")), "35s", "00:00:40", 3),
        (delay("10s"), "35s", "00:00:10 00:00:45", 0),
        (skipping(delay("10s")), "35s", "00:00:45", 1),
        (once("10s"), "35s", "00:00:10", 0),
        (skipping(once("10s")), "35s", "", 1),
    ] {
        let mut bench = Bench::new(schedule.clone());
        bench.run("0");
        bench.now = bench.now.after(span(stall));
        let found = (bench.run("10s"), bench.missed);
        assert_eq!(found, (expected.into(), missed), "{schedule:?} for {stall}");
    }
}

#[test]
fn after_a_step_of_the_wall_clock() {
    let hourly = || cron("0 0 * * * *");
    // Each has run up to 04:00:05 before the step, and runs for two hours after it.
    for (schedule, step, expected) in [
        (hourly(), span("8h"), "12:00:00+7 13:00:00 14:00:00"),
        (skipping(hourly()), span("8h"), "13:00:00 14:00:00"),
        (hourly(), -span("10s"), "05:00:00"),
        (hourly(), -span("2h59m"), ""),
        (hourly(), -span("3h"), "02:00:00 03:00:00"),
        (hourly(), -span("720h"), "05:00:00 06:00:00"),
        (rate("1h"), span("8h"), "13:00:00 14:00:00"),
        (rate("1h"), -span("10s"), "04:59:50 05:59:50"),
        (rate("1h"), -span("720h"), "05:00:00 06:00:00"),
    ] {
        let mut bench = Bench::new(schedule.clone());
        bench.run("4h5s");
        bench.now.wall += step;
        assert_eq!(bench.run("2h"), expected, "{schedule:?} by {step}");
    }
}

#[test]
fn small_steps_back_add_up() {
    let mut bench = Bench::new(cron("0 0 * * * *"));
    for expected in ["", "21:00:00"] {
        bench.now.wall -= span("2h15m");
        assert_eq!(bench.run("50m"), expected);
    }
}

#[test]
fn a_slow_wall_clock_neither_repeats_nor_hurries_cron() {
    for (schedule, runs) in [(cron("* * * * * *"), 990), (rate("1s"), 1001)] {
        let mut bench = Bench::new(schedule);
        bench.wall_speed = 99;
        let ticks = bench.ticks("1000s");
        assert_eq!((ticks.len(), bench.missed), (runs, 0));
        assert!(ticks.is_sorted_by(|a, b| a.scheduled_at() < b.scheduled_at()));
    }
}

#[test]
fn a_jump_of_decades_finds_the_latest_tick_without_visiting_each() {
    let mut bench = Bench::new(cron("*/2 * * * * *"));
    bench.now.wall += 1_000_000_001 * SECOND;
    assert_eq!(bench.run("1s"), "01:46:40+499999999 01:46:42");
}

#[test]
fn only_cron_wakes_the_timer_each_second() {
    for (schedule, wake_ups) in [(cron("@daily"), 60), (rate("1h"), 1)] {
        let mut bench = Bench::new(schedule);
        bench.run("1m");
        assert_eq!(bench.wake_ups, wake_ups);
    }
}

#[test]
fn jitter_loses_no_tick_even_when_longer_than_the_period() {
    for schedule in [rate("1s"), cron("* * * * * *")] {
        let jitter = Duration::from_secs(5);
        let mut bench = Bench::new(skipping(Schedule { jitter, ..schedule }));
        let ticks = bench.ticks("1000s");
        assert!((995..=1001).contains(&ticks.len()), "{}", ticks.len());
        assert_eq!(bench.missed, 0);
    }
}

#[test]
fn a_pause_misses_nothing() {
    for (schedule, expected) in [
        (cron("*/10 * * * * *"), "00:00:40"),
        (rate("10s"), "00:00:40"),
        (delay("10s"), "00:00:35 00:00:45"),
        (once("10s"), "00:00:35"),
    ] {
        let mut bench = Bench::new(skipping(schedule));
        bench.run("0");
        bench.agenda.pause(0);
        assert_eq!(bench.run("35s"), "");
        bench.agenda.resume(0, bench.now);
        assert_eq!((bench.run("10s"), bench.missed), (expected.into(), 0));
    }
}

#[test]
fn a_change_causes_no_run_of_its_own() {
    use Change::*;
    // Each has run for 15 s before the change.
    for (old, new, change, expected) in [
        (rate("10s"), rate("10s"), Reloaded, "00:00:20"),
        (rate("10s"), rate("10s"), Rescheduled, "00:00:20"),
        (rate("10s"), delay("7s"), Reloaded, "00:00:22"),
        (
            rate("10s"),
            cron("*/5 * * * * *"),
            Reloaded,
            "00:00:20 00:00:25",
        ),
        (once("10s"), once("20s"), Reloaded, ""),
        (once("1h"), once("20s"), Reloaded, "00:00:20"),
        (once("10s"), once("10s"), Rescheduled, "00:00:25"),
    ] {
        let mut bench = Bench::new(old);
        bench.run("15s");
        bench.replace(new.clone(), change);
        assert_eq!(bench.run("10s"), expected, "{new}");
    }
}

#[test]
fn a_change_between_firing_and_follow_up_is_kept() {
    let mut bench = Bench::new(rate("10s"));
    assert!(bench.agenda.take_due(bench.now).is_some());
    bench.replace(rate("3s"), Change::Rescheduled);
    assert_eq!(bench.run("6s"), "00:00:03 00:00:06");
}

#[test]
fn a_removed_job_leaves_nothing() {
    let mut bench = Bench::new(cron("* * * * * *"));
    bench.run("3s");
    bench.agenda.remove(0);
    assert!(bench.agenda.get(0).is_none());
    assert_eq!(bench.agenda.next_check(bench.now), None);
}
