// The jobs, a page at a time, and the recent failures.

const PAGE = 25;

let offset = 0;

function jobsPath() {
  const [search, failing] = [byId("search").value.trim(), byId("failing").checked];
  return `jobs?${new URLSearchParams({ search, failing, offset, limit: PAGE })}`;
}

function turnTo(newOffset) {
  offset = newOffset;
  refresh();
}

byId("search").oninput = byId("failing").onchange = () => turnTo(0);
// A button that is really disabled would lose the focus.
for (const [id, step] of [["previous", -PAGE], ["next", PAGE]]) {
  byId(id).onclick = () => byId(id).ariaDisabled === "true" || turnTo(Math.max(0, offset + step));
}

async function control(action, done, { name }) {
  try {
    await request(`jobs/${action}`, { name });
    toast(`${done} ${name}`);
  } catch (error) {
    toast(`Could not ${action} ${name}: ${reason(error)}`, "bad");
  }
  refresh();
}

const jobRows = new Rows("jobs", "job-template", (job) => job.name, (row) => {
  row.run.onclick = () => control("run", "Asked for a run of", row.item);
  row.pause.onclick = () =>
    row.item.paused ? control("resume", "Resumed", row.item) : control("pause", "Paused", row.item);
});

function showJobs({ total, matching, jobs }, now) {
  if (offset > 0 && offset >= matching) {
    return turnTo(Math.max(0, Math.ceil(matching / PAGE) - 1) * PAGE);
  }
  jobRows.update(jobs, (job, row) => fillJob(job, row, now));
  byId("jobs-table").hidden = matching === 0;
  byId("no-jobs").hidden = matching > 0;
  show(byId("no-jobs"), total ? "No job matches." : "This app has no jobs.");
  byId("pager").hidden = matching <= PAGE;
  show(byId("range"), `${count(offset + 1)}–${count(offset + jobs.length)} of ${count(matching)}`);
  byId("previous").ariaDisabled = offset === 0;
  byId("next").ariaDisabled = offset + PAGE >= matching;
}

function jobState(job) {
  if (job.paused) return [job.running ? "Paused, running" : "Paused", "warn"];
  if (job.running) return ["Running", "busy"];
  return [job.enabled ? "" : "Disabled"];
}

function fillJob(job, row, now) {
  show(row.name, job.name);
  show(row.state, ...jobState(job));
  show(row.executor, `on ${job.executor}`);
  show(row.schedule, job.schedule);
  show(row.zone, job.zone ?? "");

  const [next] = job.next_fires;
  row.fires.hidden = !next;
  show(row.next, next ? until(next, now) : "");
  show(row.later, job.next_fires.map((at) => wallTime(at) + (job.zone ? "" : " UTC")).join("\n"));
  show(row.never, next ? "" : "–");

  const outcome = job.last_outcome;
  const hasFailed = outcome && outcome !== "succeeded";
  show(row.outcome, words(outcome ?? ""), hasFailed ? "bad" : "good");
  show(row.when, job.last_start ? ago(job.last_start, now) : outcome ? "" : "Not run yet");
  row.when.title = job.last_start ? `Started ${wallTime(job.last_start)} UTC` : "";
  show(row.detail, list(
    job.last_duration !== null && `took ${span(job.last_duration)}`,
    job.last_lateness >= 0.1 && `${span(job.last_lateness)} late`,
    job.last_replica && `on replica ${job.last_replica}`,
    hasFailed && job.last_success && `last success ${ago(job.last_success, now)}`,
  ));
  show(row.error, job.last_error ?? "");

  const others = [[job.failures, "failed"], [job.skips, "skipped"], [job.misses, "missed"]];
  show(row.runs, count(job.runs));
  show(row.counts, list(...others.map(([runs, how]) => runs && `${count(runs)} ${how}`)));
  show(row.pause, job.paused ? "Resume" : "Pause");
  for (const button of [row.run, row.pause]) button.ariaLabel = `${button.textContent}: ${job.name}`;
}

const failureRows = new Rows("failures", "failure-template", (failure) => failure.number);

function showFailures({ total, failures }, now) {
  byId("no-failures").hidden = total > 0;
  show(byId("failure-count"), total > failures.length ? `The last ${failures.length} of ${count(total)}` : "");
  failureRows.update(failures, (failure, row) => {
    show(row.task, failure.task);
    show(row.kind, words(failure.kind), "bad");
    show(row.where, `on ${failure.executor}`);
    show(row.when, ago(failure.at, now));
    row.when.title = `${wallTime(failure.at)} UTC`;
    show(row.args, failure.args);
    show(row.cause, failure.cause);
  });
}

