// The dialog with one job's recent runs.

const runRows = new Rows("runs", "run-template", (run) => run.key);

let historyOf = null;

function openHistory(name) {
  historyOf = name;
  show(byId("history-title"), `Recent runs of ${brief(name)}`);
  show(byId("no-runs"), "Loading…");
  runRows.update([]);
  byId("history").showModal();
  refresh();
}

const fetchHistory = () => (byId("history").open ? fetchJob(historyOf) : undefined);

function showHistory(job, now) {
  const runs = job ? [job.current_run, ...job.history].filter(Boolean) : [];
  show(byId("no-runs"), runs.length ? "" : job ? "It has not run yet." : "The job has been removed.");
  // Under a test's clock, runs may agree in everything.
  const keyed = runs.map((run, place) => ({ ...run, key: `${runs.length - place} ${run.tick}` }));
  runRows.update(keyed, (run, row) => {
    if (run.outcome) showOutcome(row.outcome, run.outcome);
    else showActivity(row.outcome, job);
    show(row.error, run.error ?? "");
    show(row.tick, clockTime(run.tick, now));
    const isClaim = !run.outcome && run.replica;
    show(row.start, run.started_at && !isClaim ? clockTime(run.started_at, now) : "–");
    show(row.duration, run.duration === null ? "–" : span(run.duration));
    show(row.attempt, String(run.attempt));
    show(row.replica, run.replica ?? "this process");
  });
}
