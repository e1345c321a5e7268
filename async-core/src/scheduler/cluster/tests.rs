//! Three seats on one store in memory, over a network that delays and loses, in simulated time.

use async_calendar::{Misfire, Overlap, Zone};

use super::seat::{Event, Replica, Seat, Step, Wants};
use super::ticks::Rules;
use crate::scheduler::rules::{Cadence, Calendar, Schedule};
use crate::store::{Ask, Memory};
use crate::time::{Nanos, Now, SECOND, duration};

const STEP: Nanos = SECOND / 20;
const PERIOD: Nanos = 4 * STEP;
const ORIGIN: Nanos = 1000 * SECOND;

#[derive(Default)]
struct Node {
    seat: Seat,
    /// The claim of its run, and when that ends.
    run: Option<(i64, Nanos)>,
}

fn replica() -> Replica {
    Replica {
        name: "any".into(),
        lease: SECOND,
        refresh: SECOND,
    }
}

fn ask(seat: &mut Seat, now: Now) -> Option<Ask> {
    let schedules = [Schedule {
        cadence: Cadence::Rate(duration(PERIOD)),
        zone: Zone::UTC,
        initial_delay: duration(0),
        jitter: duration(0),
        misfire: Misfire::Once,
    }];
    let rules = Rules {
        name: "job",
        schedules: &schedules,
        overlap: Overlap::Queue,
        origin: ORIGIN,
        floor: 0,
    };
    let wants = Wants {
        ticks: true,
        manual: false,
        news: true,
    };
    match seat.step(&replica(), rules, wants, now, &mut Calendar::default()) {
        Step::Ask(write) => Some(Ask {
            job: "job".into(),
            write,
        }),
        Step::Wait(_) => None,
    }
}

/// Gives each start's tick, the ticks that it stands in for, and its token. `faults` is the chance
/// in a hundred that an exchange fails.
fn simulate(seed: u64, faults: u8) -> Vec<(Nanos, u64, u64)> {
    let mut dice = fastrand::Rng::with_seed(seed);
    let replica = replica();
    let mut store = Memory::default();
    let mut nodes: [Node; 3] = Default::default();
    let (mut starts, mut delayed) = (Vec::new(), Vec::new());
    for mono in (0..2000).map(|step| step * STEP) {
        let now = Now {
            mono,
            wall: ORIGIN + mono,
        };
        for ask in delayed.extract_if(.., |_| dice.u8(..4) == 0) {
            store.exchange(&[ask], now.wall);
        }
        for Node { seat, run } in &mut nodes {
            let is_lost = seat.deadline() <= mono && seat.lose().is_some();
            if let Some((claim, _)) = run.take_if(|(_, end)| is_lost || *end <= mono) {
                seat.end(claim);
            }
        }
        let others_run = nodes.iter().any(|node| node.run.is_some());
        let Node { seat, run } = &mut nodes[dice.usize(..3)];
        // Its estimate of the store's clock may be ahead.
        let guess = Now {
            wall: now.wall + dice.i128(0..STEP * 2),
            ..now
        };
        let Some(ask) = ask(seat, guess) else {
            continue;
        };
        if dice.u8(..100) < faults {
            delayed.extend(dice.bool().then_some(ask));
            seat.fail();
            continue;
        }
        let answer = store.exchange(&[ask], now.wall).answers.remove(0);
        for event in seat.hear(&replica, answer, mono, now) {
            match event {
                Event::Won { claim, .. } if dice.u8(..10) == 0 => seat.give_back(claim),
                Event::Won { claim, token } => {
                    let turn = claim.turn.unwrap();
                    assert!(!others_run, "seed {seed}: two runs at once");
                    assert!(turn.tick <= now.wall, "seed {seed}: an early start");
                    starts.push((turn.tick, turn.skips + turn.misses, token));
                    *run = Some((claim.run, mono + dice.i128(0..2 * SECOND)));
                }
                Event::Lost => panic!("seed {seed}: a lease went before its holder's deadline"),
                Event::Passed(_) | Event::CutShort { .. } => {}
            }
        }
    }
    starts
}

#[test]
fn no_fault_repeats_a_tick_or_overlaps_a_run() {
    for seed in 0..60 {
        let starts = simulate(seed, [0, 10, 40][seed as usize % 3]);
        assert!(starts.len() > 20, "seed {seed}: {} starts", starts.len());
        for pair in starts.windows(2) {
            let [(before, _, old), (tick, missed, new)] = [pair[0], pair[1]];
            assert!(
                before + Nanos::from(missed) * PERIOD < tick && old < new,
                "seed {seed}: {pair:?}"
            );
        }
    }
}

/// Has the seat do all that it wants at one moment, with runs that end at once. Gives their ticks.
fn settle(seat: &mut Seat, store: &mut Memory, mono: Nanos) -> Vec<Nanos> {
    let (now, mut ticks) = (
        Now {
            mono,
            wall: ORIGIN + mono,
        },
        Vec::new(),
    );
    while let Some(ask) = ask(seat, now) {
        let answer = store.exchange(&[ask], now.wall).answers.remove(0);
        for event in seat.hear(&replica(), answer, mono, now) {
            if let Event::Won { claim, .. } = event {
                seat.end(claim.run);
                ticks.extend(claim.turn.map(|turn| turn.tick - ORIGIN));
            }
        }
    }
    ticks
}

#[test]
fn a_replica_does_not_repeat_a_tick_that_the_store_has_forgotten() {
    let (mut store, mut backup) = (Memory::default(), Memory::default());
    settle(&mut Seat::default(), &mut backup, 0);
    let mut seat = Seat::default();
    assert_eq!(settle(&mut seat, &mut store, PERIOD), [PERIOD]);
    seat.look_again();
    assert!(settle(&mut seat, &mut backup, PERIOD + STEP).is_empty());
    assert_eq!(settle(&mut seat, &mut backup, 2 * PERIOD), [2 * PERIOD]);
}
