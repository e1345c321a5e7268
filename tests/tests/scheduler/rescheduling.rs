//! What a change of schedule, a pause or a removal leaves as it was.

use async_core::{Misfire, Overlap, TaskErrorKind, Trigger};

use crate::*;

#[test]
fn an_unchanged_schedule_keeps_its_ticks() {
    let rate = || Trigger::fixed_rate(MINUTE);
    let triggers = [
        rate(),
        rate().initial_delay(45 * SECOND),
        rate().jitter(50 * SECOND),
        rate().and(Trigger::cron("10 */2 * * * *")),
        Trigger::fixed_delay(MINUTE),
        Trigger::cron("0 * * * * *").jitter(50 * SECOND),
        Trigger::cron("0 * * * * *").initial_delay(90 * SECOND),
    ];
    for trigger in triggers
        .into_iter()
        .flat_map(|it| [it.clone(), it.cluster()])
    {
        let [undisturbed, rescheduled] = [false, true].map(|reschedules| {
            let (app, kit) = start(&[], "");
            let log = kit.log.clone();
            let job = app.schedule("job", trigger.clone(), move |tick: Tick| log.tick(tick));
            for step in 0..20 {
                app.advance_blocking(30 * SECOND);
                // Options that move no tick make no new schedule.
                let same = trigger
                    .clone()
                    .misfire([Misfire::Skip, Misfire::Once][step % 2]);
                if reschedules {
                    job.as_ref().unwrap().reschedule(same).unwrap();
                }
            }
            kit.log.take()
        });
        assert!(undisturbed.len() >= 9, "{trigger:?}");
        assert_eq!(rescheduled, undisturbed, "{trigger:?}");
    }
}

#[test]
fn a_schedule_keeps_its_ticks_when_another_of_the_job_changes() {
    let (app, kit) = start(&[], "");
    let with = |hours| Trigger::fixed_rate(MINUTE).and(Trigger::once(hours * HOUR));
    let log = kit.log.clone();
    let job = app
        .schedule("job", with(1), move |tick: Tick| log.tick(tick))
        .unwrap();
    for hours in 2..6 {
        app.advance_blocking(30 * SECOND);
        job.reschedule(with(hours)).unwrap();
    }
    assert_eq!(kit.log.take(), ["00:00:00", "00:01:00", "00:02:00"]);
}

#[test]
fn a_one_shot_counts_from_each_reschedule() {
    let (app, _) = start(&[], "");
    let job = app.schedule("job", Trigger::once(MINUTE), || ()).unwrap();
    app.advance_blocking(30 * SECOND);
    job.reschedule(Trigger::once(MINUTE)).unwrap();
    assert_eq!(job.status().next_fires, [at("2024-01-01T00:01:30Z")]);
}

#[test]
fn the_overlap_rule_follows_the_name() {
    for (overlap, meanwhile, after) in [
        (Overlap::Queue, 0, 1),
        (Overlap::Skip, 0, 0),
        (Overlap::Allow, 1, 1),
    ] {
        let (app, kit) = start(&[], "");
        let gate = kit.gate.clone();
        let old = app
            .schedule("job", Trigger::never(), move || gate.pass_blocking())
            .unwrap();
        old.run_now();
        kit.gate.await_arrivals(1);
        old.remove();
        // A job that comes and goes in between changes nothing.
        app.schedule("job", Trigger::never(), || ())
            .unwrap()
            .remove();

        let trigger = Trigger::fixed_delay(HOUR).overlap(overlap);
        let new = app.schedule("job", trigger, || ()).unwrap();
        app.advance_blocking(SECOND);
        assert_eq!(new.status().runs, meanwhile, "{overlap}");
        kit.gate.open();
        app.idle_blocking();
        assert_eq!(
            (new.status().runs, new.status().running),
            (after, 0),
            "{overlap}"
        );
        app.advance_blocking(HOUR);
        assert_eq!(new.status().runs, after + 1, "{overlap}");
    }
}

/// Has an executor `tiny`, whose only slot is taken until the gate opens.
fn busy() -> (TestApp, Kit) {
    let (app, kit) = start(
        &[],
        "executors.tiny.core_size = 1\nscheduler.executor = 'tiny'",
    );
    let gate = kit.gate.clone();
    app.executor("tiny")
        .spawn_blocking(move || gate.pass_blocking());
    kit.gate.await_arrivals(1);
    (app, kit)
}

#[tokio::test]
async fn a_tick_that_waits_for_a_slot_is_withdrawn() {
    let disable = |job: &Job| job.reschedule(Trigger::never()).unwrap();
    for withdraw in [Job::remove, Job::pause, disable] {
        let (app, kit) = busy();
        let job = app
            .schedule("job", Trigger::fixed_rate(HOUR), || ())
            .unwrap();
        let mut advance = std::pin::pin!(app.advance(SECOND));
        assert!(futures_util::poll!(&mut advance).is_pending());
        withdraw(&job);
        kit.gate.open();
        advance.await;
        app.idle().await;
        assert_eq!((counts(&job), kit.reports.all()), ([0; 4], vec![]));
    }
}

#[test]
fn a_removal_cancels_a_run_now_that_waits_for_a_slot() {
    let (app, kit) = busy();
    let job = app.schedule("job", Trigger::never(), || ()).unwrap();
    let handles = [job.run_now(), job.run_now()];
    job.remove();
    kit.gate.open();
    for handle in handles {
        assert_eq!(handle.wait().unwrap_err().kind(), TaskErrorKind::Cancelled);
    }
    app.idle_blocking();
    assert_eq!((counts(&job), kit.reports.all()), ([0; 4], vec![]));
}
