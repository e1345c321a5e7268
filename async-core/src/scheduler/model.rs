//! Runs the real table and jobs under `shuttle`, on the pool of the executor's model.

use std::sync::Arc;
use std::time::Duration;

use async_calendar::Overlap;
use shuttle::thread;

use super::{Plan, Scheduler, Trigger};
use crate::executor::model::{check, drain, sized};
use crate::executor::{Executors, Stage};
use crate::sync::Mutex;

/// Whether a body is running, and how many have run.
type Bodies = Arc<Mutex<(bool, u64)>>;

fn trigger(hours: u64) -> Trigger {
    let trigger = Trigger::fixed_rate(Duration::from_secs(hours * 3600));
    trigger.executor("pool").overlap(Overlap::Queue)
}

fn body(bodies: &Bodies) -> impl Fn() + Send + Sync + use<> {
    let bodies = Arc::clone(bodies);
    move || {
        let was_running = std::mem::replace(&mut bodies.lock().0, true);
        let mut bodies = bodies.lock();
        // A run that overlaps is left out, so that the books do not balance.
        *bodies = (false, bodies.1 + u64::from(!was_running));
    }
}

/// As an app does, for a signal and for its shutdown.
fn begin_stopping(scheduler: &Scheduler, app: &Executors) {
    scheduler.table.stop();
    app.advance(Stage::Stopping);
}

#[test]
fn every_run_ends_once_when_controls_and_a_signal_race_the_drain() {
    check(sized(2, 2, 9), |app, _| {
        let plan = Plan {
            jobs: Vec::new(),
            known: Vec::new(),
            defaults: Default::default(),
            cluster: None,
        };
        let (scheduler, bodies) = (Scheduler::new(&plan, Arc::clone(app)), Bodies::default());
        let job = (scheduler.schedule("job", trigger(1), body(&bodies))).unwrap();
        let first = job.run_now();

        let own = job.clone();
        let caller = thread::spawn(move || {
            _ = own.reschedule(trigger(2));
            own.run_now()
        });
        let (own, jobs, next) = (job.clone(), scheduler.clone(), body(&bodies));
        let replacer = thread::spawn(move || {
            own.remove();
            let namesake = jobs.schedule("job", trigger(1), next).ok()?;
            Some((namesake.run_now(), namesake))
        });
        let (jobs, executors) = (scheduler.clone(), Arc::clone(app));
        let signal = thread::spawn(move || {
            executors.note_signal();
            begin_stopping(&jobs, &executors);
        });
        begin_stopping(&scheduler, app);
        drain(app);
        let ran = bodies.lock().1;

        signal.join().unwrap();
        let (third, namesake) = replacer.join().unwrap().unzip();
        let handles = [first, caller.join().unwrap()].into_iter().chain(third);
        let succeeded = handles.filter_map(|handle| handle.wait().ok()).count() as u64;
        let statuses = Vec::from_iter(namesake.iter().chain([&job]).map(|job| job.status()));
        assert!(statuses.iter().all(|it| it.running == 0 && !it.queued));
        let runs = statuses.iter().map(|status| status.runs).sum();
        assert_eq!([runs, bodies.lock().1], [ran; 2]);
        // Callers may share a queued run.
        assert!(succeeded >= ran && (ran > 0 || succeeded == 0));
        scheduler.table.close();
    });
}
