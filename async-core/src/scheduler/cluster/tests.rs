//! Claimants on one store in memory, in simulated time.

use std::sync::Arc;

use async_calendar::{Misfire, Zone};

use super::claim::{Claim, Replica};
use super::claimant::{Claimant, Event, Step, Wants};
use super::timing::Timing;
use crate::scheduler::rules::{Cadence, Calendar, Schedule};
use crate::store::{Answer, Ask, Memory};
use crate::task::RetryPolicy;
use crate::time::{Nanos, Now, SECOND, duration};

const STEP: Nanos = SECOND / 20;
const PERIOD: Nanos = 4 * STEP;
const HOUR: Nanos = 3600 * SECOND;
/// A midnight in UTC.
const ORIGIN: Nanos = 20_000 * 24 * HOUR;

fn at(mono: Nanos) -> Now {
    let wall = ORIGIN + mono;
    Now { mono, wall }
}

fn replica() -> Replica {
    Replica {
        name: "any".into(),
        lease: SECOND,
        refresh: SECOND,
        last_start: 0,
    }
}

fn schedule(cadence: Cadence) -> Schedule {
    Schedule {
        cadence,
        zone: Zone::UTC,
        initial_delay: duration(0),
        jitter: duration(0),
        misfire: Misfire::Once,
    }
}

struct Node {
    claimant: Claimant,
    timing: Timing,
    /// The claim of its run, and when that ends.
    run: Option<(i64, Nanos)>,
}

impl Node {
    fn start(schedules: &[Schedule], mono: Nanos) -> Self {
        let mut timing = Timing::default();
        timing.set_schedules(schedules, false, at(mono).wall);
        timing.set_paused(false, at(mono).wall);
        let (claimant, run) = (Claimant::default(), None);
        Self {
            claimant,
            timing,
            run,
        }
    }

    fn ask(&mut self, now: Now) -> Option<Ask> {
        let wants = Wants {
            ticks: self.timing.off_since.is_none(),
            manual: None,
            watches: true,
            describes: true,
            has_news: false,
            refresh: Some(SECOND),
        };
        let (job, calendar) = (Arc::from("job"), &mut Calendar::default());
        match (self.claimant).step(&replica(), &self.timing, wants, now, calendar) {
            Step::Ask(write) => Some(Ask { job, write }),
            Step::Wait(_) => None,
        }
    }

    fn hear(&mut self, answer: Answer, mono: Nanos) -> Vec<Event> {
        self.claimant.hear(&replica(), answer, mono, at(mono))
    }

    fn end(&mut self, run: i64, is_cancelled: bool) {
        let hold = self.claimant.hold(run).unwrap();
        hold.start(hold.claim.attempt.number);
        hold.resolve(is_cancelled, false);
        hold.end();
    }

    /// Does all that it wants at one moment, with runs that end at once. Gives their ticks, and
    /// how many it passed over as forgotten.
    fn settle(&mut self, store: &mut Memory, mono: Nanos) -> (Vec<Nanos>, u64) {
        let (mut ticks, mut forgotten) = (Vec::new(), 0);
        self.claimant.look_again();
        while let Some(ask) = self.ask(at(mono)) {
            let answer = store.exchange(&[ask], at(mono).wall).answers.remove(0);
            for event in self.hear(answer, mono) {
                match event {
                    Event::Won(claim, _) => {
                        self.end(claim.run, false);
                        ticks.push(claim.attempt.tick - ORIGIN);
                    }
                    Event::Forgotten(count) => forgotten += count,
                    _ => {}
                }
            }
        }
        (ticks, forgotten)
    }
}

/// Three replicas, over a network that delays and loses. Gives each start's claim and token.
/// `faults` is the chance in a hundred that an exchange fails.
fn simulate(seed: u64, faults: u8, retry: Option<RetryPolicy>) -> Vec<(Box<Claim>, u64)> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut store = Memory::default();
    let start = |mono| {
        let mut node = Node::start(&[schedule(Cadence::Rate(duration(PERIOD)))], mono);
        node.timing.retry.clone_from(&retry);
        node
    };
    let mut nodes = [0; 3].map(start);
    let (mut starts, mut delayed) = (Vec::new(), Vec::new());
    for mono in (0..2000).map(|step| step * STEP) {
        let now = at(mono);
        for ask in delayed.extract_if(.., |_| random.u8(..4) == 0) {
            store.exchange(&[ask], now.wall);
        }
        for node in &mut nodes {
            let is_lost = node.claimant.expire(mono).is_some();
            if let Some((run, _)) = node.run.take_if(|(_, end)| is_lost || *end <= mono) {
                node.end(run, is_lost);
            } else if random.u8(..) == 0 {
                // It is killed, and started again.
                *node = start(mono);
            }
        }
        let others_run = nodes.iter().any(|node| node.run.is_some());
        let node = &mut nodes[random.usize(..3)];
        // Its estimate of the store's clock may be ahead.
        let wall = now.wall + random.i128(0..STEP * 2);
        let Some(ask) = node.ask(Now { wall, ..now }) else {
            continue;
        };
        if random.u8(..100) < faults {
            delayed.extend(random.bool().then_some(ask));
            node.claimant.fail();
            continue;
        }
        let answer = store.exchange(&[ask], now.wall).answers.remove(0);
        for event in node.hear(answer, mono) {
            match event {
                Event::Won(claim, _) if random.u8(..10) == 0 => node.claimant.give_back(claim),
                Event::Won(claim, token) => {
                    assert!(!others_run, "seed {seed}: two runs at once");
                    assert!(claim.due <= now.wall, "seed {seed}: an early start");
                    node.run = Some((claim.run, mono + random.i128(0..2 * SECOND)));
                    starts.push((claim, token));
                }
                Event::Lost => panic!("seed {seed}: a lease went before its holder's deadline"),
                _ => {}
            }
        }
    }
    starts
}

#[test]
fn no_fault_overlaps_a_run_or_repeats_a_tick_beyond_its_attempts() {
    let mut repeats = 0;
    for seed in 0..120 {
        let attempts = [1, 3][seed as usize % 2];
        let retry = (attempts > 1).then(|| {
            RetryPolicy::new()
                .attempts(attempts)
                .backoff(duration(STEP))
        });
        let starts = simulate(seed, [0, 10, 40][seed as usize % 3], retry);
        assert!(starts.len() > 15, "seed {seed}: {} starts", starts.len());
        for pair in starts.windows(2) {
            let (last, next) = (pair[0].0.attempt, pair[1].0.attempt);
            let is_later = last.tick + Nanos::from(next.missed) * PERIOD < next.tick;
            let is_repeat = last.tick == next.tick && last.number < next.number;
            assert!(is_later || is_repeat, "seed {seed}: {pair:?}");
            assert!(next.number <= attempts && pair[0].1 < pair[1].1);
            repeats += u32::from(is_repeat);
        }
    }
    assert!(repeats > 100, "{repeats}");
}

#[test]
fn a_replica_does_not_repeat_a_tick_that_the_store_has_forgotten() {
    let start = || Node::start(&[schedule(Cadence::Rate(duration(PERIOD)))], 0);
    for is_empty in [false, true] {
        let (mut store, mut backup) = (Memory::default(), Memory::default());
        if !is_empty {
            start().settle(&mut backup, 0);
        }
        let mut node = start();
        assert_eq!(node.settle(&mut store, PERIOD), (vec![PERIOD], 0));
        assert_eq!(node.settle(&mut backup, 3 * PERIOD + STEP), (vec![], 2));
        assert_eq!(start().settle(&mut backup, 3 * PERIOD + STEP), (vec![], 0));
        assert_eq!(node.settle(&mut backup, 4 * PERIOD), (vec![4 * PERIOD], 0));
    }
}

#[test]
fn an_empty_store_gives_a_replica_that_was_cut_off_only_ticks_of_its_own() {
    let mut once = schedule(Cadence::Once);
    once.initial_delay = duration(PERIOD);
    let hourly = schedule(Cadence::Delay(duration(HOUR)));
    let rate = schedule(Cadence::Rate(duration(PERIOD)));
    for (schedule, own) in [(once, &[STEP + PERIOD][..]), (hourly, &[STEP]), (rate, &[])] {
        // It reaches the store before or after the first tick of its own.
        for back in [PERIOD, PERIOD + STEP] {
            let mut first = Node::start(std::slice::from_ref(&schedule), 0);
            let mut cut_off = Node::start(std::slice::from_ref(&schedule), STEP);
            assert_eq!(first.settle(&mut Memory::default(), PERIOD).0.len(), 1);
            cut_off.claimant.fail();
            let mut empty = Memory::default();
            let mut ticks = cut_off.settle(&mut empty, back).0;
            ticks.extend(first.settle(&mut empty, PERIOD + STEP).0);
            ticks.extend(cut_off.settle(&mut empty, PERIOD + STEP).0);
            assert_eq!(ticks, own, "{schedule}");
        }
    }
}

/// Each replica lives from one hour to another, and looks at the row every half hour. Gives the
/// hours of the ticks that run.
fn deploy(replicas: &[(Nanos, Nanos, &[Schedule])]) -> Vec<Nanos> {
    let (mut store, mut hours) = (Memory::default(), Vec::new());
    let mut nodes = Vec::from_iter(
        replicas
            .iter()
            .map(|it| Node::start(it.2, it.0 * HOUR + STEP)),
    );
    for mono in (0..200).map(|half| half * HOUR / 2 + STEP) {
        for (node, &(from, to, _)) in nodes.iter_mut().zip(replicas) {
            if (from * HOUR..to * HOUR).contains(&mono) {
                hours.extend(node.settle(&mut store, mono).0.iter().map(|it| it / HOUR));
            }
        }
    }
    hours
}

#[test]
fn only_ticks_that_were_in_force_are_made_up() {
    let daily = |hour| schedule(Cadence::Cron(format!("0 0 {hour} * * *").parse().unwrap()));
    let (two, three, off) = (&[daily(2)][..], &[daily(3)][..], &[][..]);
    let (mut west, mut jittered, mut delayed) = (daily(2), daily(2), daily(2));
    west.zone = "-01:00".parse().unwrap();
    jittered.jitter = duration(SECOND);
    delayed.initial_delay = duration(3 * HOUR);
    let (west, jittered, delayed) = (&[west][..], &[jittered][..], &[delayed][..]);
    let rate = |hours| [schedule(Cadence::Rate(duration(hours * HOUR)))];
    let (both, other) = (&[daily(2), daily(5)][..], &[daily(2), daily(6)][..]);
    let cases: &[(&str, &[_], &[Nanos])] = &[
        ("a restart", &[(0, 12, two), (30, 31, two)], &[2, 26]),
        ("new jitter", &[(0, 12, two), (30, 31, jittered)], &[2, 26]),
        ("a new hour", &[(0, 12, two), (12, 28, three)], &[2, 27]),
        ("a new zone", &[(0, 12, two), (12, 28, west)], &[2, 27]),
        (
            "a new rate",
            &[(0, 12, &rate(8)), (12, 16, &rate(5))],
            &[8, 15],
        ),
        (
            "one of two is new",
            &[(0, 12, both), (31, 32, other)],
            &[2, 5, 26],
        ),
        (
            "a new hour, then a restart",
            &[(0, 12, two), (12, 13, three), (14, 15, three)],
            &[2],
        ),
        (
            "a new hour, then down",
            &[(0, 12, two), (12, 13, three), (30, 31, three)],
            &[2, 27],
        ),
        ("an overlap", &[(0, 14, two), (12, 28, three)], &[2, 27]),
        (
            "an overlap, then down",
            &[(0, 27, two), (12, 40, three), (60, 61, three)],
            &[2, 26, 27, 51],
        ),
        (
            "a rollback",
            &[(0, 14, two), (12, 30, three), (29, 40, two)],
            &[2, 27],
        ),
        (
            "a canary that goes",
            &[(0, 20, two), (12, 14, three), (30, 31, two)],
            &[2, 26],
        ),
        (
            "disabled",
            &[(0, 12, two), (12, 30, off), (30, 40, two)],
            &[2],
        ),
        (
            "disabled in an overlap",
            &[(0, 14, two), (12, 15, off), (30, 40, two)],
            &[2],
        ),
        (
            "disabled between ticks",
            &[(0, 12, two), (28, 29, off), (30, 31, two)],
            &[2, 26],
        ),
        (
            "disabled from the first",
            &[(0, 12, off), (12, 20, two)],
            &[],
        ),
        (
            "the first initial delay",
            &[(0, 1, delayed), (1, 12, delayed)],
            &[],
        ),
        (
            "a later initial delay",
            &[(0, 12, delayed), (25, 30, delayed)],
            &[26],
        ),
    ];
    for (case, replicas, expected) in cases {
        assert_eq!(deploy(replicas), *expected, "{case}");
    }
}
