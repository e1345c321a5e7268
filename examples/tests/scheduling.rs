//! The scheduler's examples, run as programs.

use tests::{Process, example};

#[test]
fn scheduled_on_pool_fires_each_job_on_its_own_pool() {
    let (status, output) = Process::spawn(&mut example("scheduled_on_pool")).finish();
    assert!(
        status.success() && output.contains("it gives 42"),
        "{output}"
    );
    for (job, pool) in [("report", "reports-"), ("count_users", "default-")] {
        let marker = format!("{job} runs on ");
        let threads = Vec::from_iter(output.lines().filter_map(|line| line.strip_prefix(&marker)));
        assert!(threads.len() >= 2, "{output}");
        assert!(
            threads.iter().all(|thread| thread.starts_with(pool)),
            "{output}"
        );
    }
}

#[test]
fn slow_neighbour_never_overlaps_and_holds_nobody_up() {
    let (status, output) = Process::spawn(&mut example("slow_neighbour")).finish();
    assert!(status.success(), "{output}");
    let slow = Vec::from_iter(output.lines().filter_map(|line| line.strip_prefix("slow ")));
    assert!(
        slow.chunks(2).all(|run| run == ["starts", "ends"]),
        "{output}"
    );
    // Ten, unless a busy machine stalls the whole process. One would mean that it had waited.
    let first_run = output.split("slow ends").next().unwrap();
    assert!(first_run.matches("quick runs").count() > 1, "{output}");
}
