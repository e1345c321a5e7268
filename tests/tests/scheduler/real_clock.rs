//! The timer thread, in a process of its own. A busy machine may make any run late, so these
//! tests assert only what lateness cannot change.

use std::process::Command;

use tests::Process;

use crate::*;

/// A line of the program's output. Times are in microseconds.
#[derive(Debug)]
struct Run {
    scheduled: i64,
    missed: i64,
    started: i64,
    ended: i64,
}

fn spawn(variables: &[(&str, &str)]) -> Process {
    let mut command = Command::new(env!("CARGO_BIN_EXE_jobs"));
    command.envs(
        variables
            .iter()
            .map(|(key, value)| (format!("APP__{key}"), value)),
    );
    Process::spawn(&mut command)
}

fn next_run(process: &mut Process, job: &str) -> Run {
    let line = process.await_line(&format!("ran {job} "));
    let numbers = Vec::from_iter(
        line.split(' ')
            .skip(2)
            .map(|number| number.parse().unwrap()),
    );
    let [scheduled, missed, started, ended] = numbers[..] else {
        panic!("{line}")
    };
    assert!(started >= scheduled, "early: {line}");
    Run {
        scheduled,
        missed,
        started,
        ended,
    }
}

/// Asserts that each tick between the first run and the last was run or counted, once.
#[track_caller]
fn assert_on_grid(runs: &[Run], period: i64) {
    for pair in runs.windows(2) {
        let ticks = (pair[1].scheduled - pair[0].scheduled + period / 2) / period;
        assert_eq!(ticks, 1 + pair[1].missed, "{runs:#?}");
    }
}

#[test]
fn a_fixed_rate_keeps_its_grid_beside_jobs_that_block_and_panic() {
    let mut process = spawn(&[
        ("JOBS__WORK__FIXED_RATE", "500ms"),
        ("JOBS__BLOCKS__FIXED_RATE", "1ms"),
        ("JOBS__PANICS__FIXED_RATE", "100ms"),
    ]);
    assert_on_grid(&[(); 4].map(|()| next_run(&mut process, "work")), 500_000);
    process.await_line("`panics` failed on scheduler-");
    process.await_line("`panics` failed on scheduler-");
    let output = process.lines().join("\n");
    assert_mentions(
        &output,
        &["job `work`: every 500ms, on executor `scheduler`; next fire at 2"],
    );
    assert_eq!(output.matches("is overdue").count(), 1, "{output}");
}

#[test]
fn a_fixed_delay_counts_from_the_end_of_the_run() {
    let mut process = spawn(&[("JOBS__WORK__FIXED_DELAY", "50ms")]);
    let runs = [(); 4].map(|()| next_run(&mut process, "work"));
    assert!(
        runs.windows(2)
            .all(|pair| pair[1].started - pair[0].ended >= 50_000),
        "{runs:#?}"
    );
}

#[test]
fn the_timer_never_runs_a_failure_handler() {
    let mut process = spawn(&[
        ("JOBS__FAILS__FIXED_RATE", "200us"),
        ("SCHEDULER__OVERLAP", "allow"),
    ]);
    for _ in 0..2000 {
        assert_mentions(&process.await_line("`fails` failed"), &["on scheduler-"]);
    }
}

#[cfg(unix)]
#[test]
fn a_frozen_process_runs_each_job_once_and_carries_on() {
    let frozen = [
        ("JOBS__WORK__CRON", "* * * * * *"),
        ("JOBS__WORK__FIXED_RATE", "1s"),
    ];
    let mut processes = frozen.map(|variable| spawn(&[variable]));
    let firsts = processes.each_mut().map(|process| {
        let first = next_run(process, "work");
        process.signal("STOP");
        first
    });
    std::thread::sleep(5 * SECOND);
    processes.iter().for_each(|process| process.signal("CONT"));
    for (mut process, first) in processes.into_iter().zip(firsts) {
        let mut runs = vec![first];
        while runs.iter().all(|run| run.missed < 3) {
            assert!(runs.len() < 20, "no run stood in for the freeze: {runs:#?}");
            runs.push(next_run(&mut process, "work"));
        }
        runs.extend([(); 2].map(|()| next_run(&mut process, "work")));
        assert_on_grid(&runs, 1_000_000);
    }
}

#[cfg(unix)]
#[test]
fn a_signal_stops_the_schedules_before_the_drain() {
    let mut process = spawn(&[("JOBS__WORK__FIXED_RATE", "1ms")]);
    process.await_line("ready");
    next_run(&mut process, "work");
    process.signal("TERM");
    let (status, output) = process.finish();
    assert!(status.success(), "{output}");
    assert_mentions(&output, &["after the signal: 0 more runs, next fire None"]);
    assert!(!output.contains("failed"), "{output}");
}

#[test]
fn a_bad_schedule_or_executor_fails_the_process() {
    let variables = [
        ("WORK__CRON", "61 * * * * *"),
        ("JOBS__FAILS__EXECUTOR", "defualt"),
    ];
    let (status, output) = spawn(&variables).finish();
    assert!(!status.success());
    assert_mentions(
        &output,
        &[
            "2 problems",
            "APP__WORK__CRON",
            "61",
            "did you mean `default`?",
        ],
    );
}
