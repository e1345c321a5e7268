//! Cluster jobs in a test app, whose store is in memory and follows its clock.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_core::{
    App, Job, Misfire, Outcome, Overlap, TaskErrorKind, TestApp, Tick, Trigger, scheduled,
};
use tests::Gate;

const MINUTE: Duration = Duration::from_secs(60);
const HOUR: Duration = Duration::from_secs(3600);

#[scheduled(name = "nightly", cron = "@daily", cluster)]
fn nightly(tick: Tick) {
    assert!(tick.fencing_token().is_some());
}

struct Rig {
    app: TestApp,
    job: Job,
    ticks: Arc<Mutex<Vec<Tick>>>,
}

impl Rig {
    /// It is 00:07.
    fn new(trigger: Trigger) -> Self {
        let start = "2030-01-01T00:07:00Z".parse().unwrap();
        let app = App::builder().start_test_at(start).unwrap();
        let ticks = Arc::new(Mutex::new(Vec::new()));
        let log = Arc::clone(&ticks);
        let note = move |tick: Tick| log.lock().unwrap().push(tick);
        let job = app.schedule("job", trigger.cluster(), note).unwrap();
        Self { app, job, ticks }
    }

    /// The ticks that then run, with `+n` if one stands in for others.
    fn advance(&self, minutes: u32) -> String {
        self.app.advance_blocking(minutes * MINUTE);
        let ticks = std::mem::take(&mut *self.ticks.lock().unwrap());
        assert!(ticks.is_sorted_by(|a, b| a.fencing_token() < b.fencing_token()));
        let text = |tick: &Tick| match (tick.scheduled_at().format("%R"), tick.missed()) {
            (time, 0) => time.to_string(),
            (time, missed) => format!("{time}+{missed}"),
        };
        Vec::from_iter(ticks.iter().map(text)).join(" ")
    }
}

#[test]
fn a_test_app_ignores_the_url() {
    let config = "[cluster]\nurl = 'other://db.invalid'\nnamespace = 'shop'";
    let app = App::builder()
        .config_str(config)
        .only_jobs(["nightly"])
        .start_test()
        .unwrap();
    app.advance_blocking(72 * HOUR);
    let status = app.job("nightly").status();
    assert_eq!((status.runs, status.failures), (3, 0));
    assert!(
        status
            .last_replica
            .unwrap()
            .contains(&format!(":{}:", std::process::id()))
    );
}

#[test]
fn each_kind_of_schedule() {
    let rate = || Trigger::fixed_rate(20 * MINUTE);
    let delay = || Trigger::fixed_delay(25 * MINUTE);
    for (trigger, expected) in [
        (rate(), "00:20 00:40 01:00"),
        (rate().jitter(5 * MINUTE), "00:20 00:40 01:00"),
        (rate().overlap(Overlap::Allow), "00:20 00:40 01:00"),
        (rate().initial_delay(33 * MINUTE), "00:40 01:00"),
        (Trigger::cron("0 7,30 * * * *"), "00:30 01:07"),
        (delay(), "00:07 00:32 00:57"),
        (delay().initial_delay(MINUTE), "00:08 00:33 00:58"),
        (delay().and(rate()), "00:07 00:20 00:32 00:40 00:57 01:00"),
        (Trigger::once(3 * MINUTE), "00:10"),
        (Trigger::once(Duration::ZERO), "00:07"),
        (Trigger::never(), ""),
    ] {
        assert_eq!(
            Rig::new(trigger.clone()).advance(60),
            expected,
            "{trigger:?}"
        );
    }
}

#[test]
fn the_misfire_rule_decides_after_a_jump() {
    for (rule, expected, misses) in [(Misfire::Once, "03:00+2", 2), (Misfire::Skip, "", 3)] {
        let rig = Rig::new(Trigger::fixed_rate(HOUR).misfire(rule));
        rig.advance(0);
        rig.app
            .set_wall_clock("2030-01-01T03:30:00Z".parse().unwrap());
        assert_eq!(rig.advance(0), expected);
        assert_eq!(rig.job.status().misses, misses);
        assert_eq!(rig.advance(30), "04:00");
    }
}

#[test]
fn a_pause_and_a_new_schedule_make_up_nothing() {
    let rig = Rig::new(Trigger::fixed_rate(HOUR));
    let next = || {
        rig.job
            .status()
            .next_fire()
            .map(|it| it.format("%R").to_string())
    };
    assert_eq!(next().unwrap(), "01:00");
    rig.job.pause();
    assert_eq!((rig.advance(120), next()), (String::new(), None));
    rig.job.resume();
    assert_eq!(rig.advance(90), "03:00");
    rig.job
        .reschedule(Trigger::fixed_rate(10 * MINUTE))
        .unwrap();
    assert_eq!(rig.advance(10), "03:40");
    rig.job.remove();
    assert_eq!(rig.advance(60), "");
}

#[test]
fn run_now_leaves_a_fixed_delay_where_it_is() {
    let rig = Rig::new(Trigger::fixed_delay(HOUR));
    assert_eq!(rig.advance(30), "00:07");
    drop(rig.job.run_now());
    rig.app.idle_blocking();
    assert_eq!(rig.advance(30), "00:37 01:07");
}

#[test]
fn ticks_wait_for_a_manual_run_as_the_overlap_rule_says() {
    for (overlap, runs, skips) in [(Overlap::Queue, 2, 2), (Overlap::Skip, 1, 3)] {
        let app = App::builder()
            .start_test_at("2030-01-01T00:07:00Z".parse().unwrap())
            .unwrap();
        let gate = Gate::default();
        let held = gate.clone();
        let trigger = Trigger::fixed_rate(HOUR).overlap(overlap).cluster();
        let job = app
            .schedule("job", trigger, move || held.pass_blocking())
            .unwrap();
        let manual = job.run_now();
        gate.await_arrivals(1);
        app.advance_blocking(3 * HOUR);
        if overlap == Overlap::Skip {
            assert_eq!(
                job.run_now().wait().unwrap_err().kind(),
                TaskErrorKind::Rejected
            );
        }
        let refused = job.status().skips;
        gate.open();
        manual.wait().unwrap().unwrap();
        app.advance_blocking(Duration::ZERO);
        let status = job.status();
        assert_eq!(
            (status.runs, status.skips - refused, status.misses),
            (runs, skips, 0)
        );
    }
}

#[test]
fn a_one_shot_with_no_delay_survives_the_stores_rounding() {
    let start = "2030-01-01T00:07:00.000000500Z".parse().unwrap();
    let app = App::builder().start_test_at(start).unwrap();
    let trigger = Trigger::once(Duration::ZERO).cluster();
    let job = app.schedule("job", trigger, || {}).unwrap();
    app.advance_blocking(MINUTE);
    assert_eq!(job.status().runs, 1);
}

#[test]
fn run_now_leaves_a_one_shot_where_it_is() {
    let rig = Rig::new(Trigger::once(3 * MINUTE));
    rig.job.run_now().wait().unwrap().unwrap();
    assert_eq!(rig.advance(60), "00:07 00:10");
}

#[test]
fn a_tick_that_another_schedule_overtakes_in_its_jitter_is_counted() {
    let jittered = Trigger::cron("0 10 * * * *").jitter(40 * MINUTE);
    let rig = Rig::new(jittered.and(Trigger::cron("1 10 * * * *")));
    rig.advance(5 * 60 - 10);
    let status = rig.job.status();
    assert_eq!((status.runs, status.skips, status.misses), (5, 5, 0));
}

#[test]
fn a_job_that_joins_the_cluster_during_a_run_does_not_overlap_it() {
    let app = App::builder()
        .start_test_at("2030-01-01T00:07:00Z".parse().unwrap())
        .unwrap();
    let gate = Gate::default();
    let held = gate.clone();
    let work = move |tick: Tick| {
        if tick.fencing_token().is_none() {
            held.pass_blocking();
        }
    };
    let job = app.schedule("job", Trigger::never(), work).unwrap();
    let local = job.run_now();
    gate.await_arrivals(1);
    job.reschedule(Trigger::fixed_rate(HOUR).cluster()).unwrap();
    app.advance_blocking(HOUR);
    let during = job.status().runs;
    gate.open();
    local.wait().unwrap().unwrap();
    app.advance_blocking(Duration::ZERO);
    assert_eq!((during, job.status().runs), (1, 2));
}

#[test]
fn a_job_that_is_added_again_makes_up_nothing() {
    let rig = Rig::new(Trigger::fixed_rate(HOUR));
    assert_eq!(rig.advance(60), "01:00");
    rig.job.remove();
    rig.advance(120);
    let trigger = Trigger::fixed_rate(HOUR).cluster();
    let job = rig.app.schedule("job", trigger, || {}).unwrap();
    rig.advance(50);
    assert_eq!(job.status().runs, 0);
    rig.advance(5);
    assert_eq!((job.status().runs, job.status().misses), (1, 0));
}

#[test]
fn run_now_does_not_shorten_the_initial_delay() {
    let rig = Rig::new(Trigger::fixed_rate(20 * MINUTE).initial_delay(40 * MINUTE));
    rig.job.run_now().wait().unwrap().unwrap();
    assert_eq!(rig.advance(60), "00:07 01:00");
}

#[test]
fn dropping_the_initial_delay_makes_up_none_of_its_ticks() {
    for trigger in [Trigger::cron("@hourly"), Trigger::fixed_rate(HOUR)] {
        let rig = Rig::new(trigger.clone().initial_delay(3 * HOUR));
        assert_eq!(rig.advance(120), "");
        rig.job.reschedule(trigger).unwrap();
        assert_eq!(rig.advance(60), "03:00");
    }
}

#[test]
fn an_unchanged_reschedule_keeps_the_next_tick() {
    for (trigger, expected) in [
        (Trigger::fixed_rate(HOUR), "01:00"),
        (Trigger::fixed_rate(HOUR).jitter(15 * MINUTE), "01:00"),
        (
            Trigger::fixed_rate(HOUR).initial_delay(30 * MINUTE),
            "01:00",
        ),
        (
            Trigger::fixed_delay(HOUR).initial_delay(30 * MINUTE),
            "00:37",
        ),
    ] {
        let rig = Rig::new(trigger.clone());
        let ticks = (0..80).map(|_| {
            rig.job.reschedule(trigger.clone()).unwrap();
            rig.advance(1)
        });
        assert_eq!(String::from_iter(ticks), expected, "{trigger:?}");
    }
}

#[test]
fn a_change_to_a_fixed_delay_causes_no_run() {
    let rig = Rig::new(Trigger::fixed_rate(HOUR));
    assert_eq!(rig.advance(60), "01:00");
    let delay = Trigger::fixed_delay(20 * MINUTE);
    rig.job.reschedule(delay).unwrap();
    assert_eq!(rig.advance(45), "01:27 01:47");
}

#[test]
fn a_one_shot_that_is_not_due_at_shutdown_is_reported() {
    for (minutes, outcome) in [(5, Outcome::Cancelled), (15, Outcome::Succeeded)] {
        let rig = Rig::new(Trigger::once(10 * MINUTE));
        rig.advance(minutes);
        let Rig { app, job, .. } = rig;
        drop(app);
        assert_eq!(job.status().last_outcome, Some(outcome));
    }
}

#[test]
fn a_reload_makes_up_nothing() {
    let file = tempfile::Builder::new().suffix(".toml").tempfile().unwrap();
    let builder = App::builder().config_file(file.path());
    let start = "2029-12-31T23:00:00Z".parse().unwrap();
    let app = builder.only_jobs(["nightly"]).start_test_at(start).unwrap();
    for (keys, hours, runs) in [
        ("cron = '0 0 2 * * *'", 13, 1),
        ("cron = '0 0 3 * * *'", 1, 1),
        ("cron = '0 0 3 * * *'\nenabled = false", 24, 1),
        ("cron = '0 0 3 * * *'", 13, 1),
        ("cron = '0 0 3 * * *'\njitter = '1s'", 2, 2),
    ] {
        std::fs::write(&file, format!("[jobs.nightly]\nzone = 'UTC'\n{keys}")).unwrap();
        app.reload().unwrap();
        app.advance_blocking(hours * HOUR);
        assert_eq!(app.job("nightly").status().runs, runs, "{keys}");
    }
}

#[test]
fn a_claimed_run_that_never_starts_gives_its_tick_back() {
    let config = "[executors.one]\ncore_size = 1";
    let start = "2030-01-01T00:07:00Z".parse().unwrap();
    let app = App::builder().config_str(config);
    let app = app.start_test_at(start).unwrap();
    let gate = Gate::default();
    let held = gate.clone();
    let busy = Trigger::never().executor("one");
    let busy = app.schedule("busy", busy, move || held.pass_blocking());
    drop(busy.unwrap().run_now());
    gate.await_arrivals(1);
    let trigger = || Trigger::fixed_delay(HOUR).executor("one").cluster();
    let first = app.schedule("job", trigger(), || {}).unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| app.advance_blocking(Duration::ZERO));
        tests::eventually("the claim", || first.status().running == 1);
        first.remove();
    });
    gate.open();
    let second = app.schedule("job", trigger(), || {}).unwrap();
    app.advance_blocking(MINUTE);
    assert_eq!((first.status().runs, second.status().runs), (0, 1));
}
