// The jobs, a page at a time.

const PAGE = 25;
const FILTERS = ["failing", "paused"];
/** For this long after an action, its row stays where it is. */
const HOLD_MS = 30000;

const asked = new URLSearchParams(location.search);
let offset = Math.max(0, parseInt(asked.get("offset")) || 0);
byId("search").value = asked.get("search") ?? "";
for (const filter of FILTERS) byId(filter).checked = asked.has(filter);

/** Whether the rows are those of the present search, filters and page. */
let isCurrentView = false;
let lastActionAt = -Infinity;

/** The search, filters and page, as the address bar and the route both take them. */
function view() {
  const filters = FILTERS.map((filter) => [filter, byId(filter).checked]);
  return [["search", byId("search").value.trim()], ...filters, ["offset", offset]].filter(([, value]) => value);
}

function turnTo(newOffset) {
  [offset, isCurrentView] = [newOffset, false];
  history.replaceState(null, "", query(location.origin + location.pathname, view()).replace(/\?$/, ""));
  refresh();
}

function showOnly(state) {
  byId("search").value = "";
  for (const filter of FILTERS) byId(filter).checked = filter === state;
  turnTo(0);
  goTo("jobs-title");
}

for (const id of ["search", ...FILTERS]) byId(id).oninput = () => turnTo(0);
for (const [id, step] of [["previous", -PAGE], ["next", PAGE]]) {
  byId(id).onclick = () => {
    turnTo(Math.max(0, offset + step));
    goTo("jobs-title");
  };
}

const jobRows = new Rows("jobs", "job-template", (job) => job.name, (row) => {
  row.history.onclick = () => openHistory(row.item.name);
  row.pause.onclick = () => togglePause(row.pause, "jobs", row.item);
  row.run.onclick = () => {
    const { name } = row.item;
    act(row.run, "jobs/run", targetOf(row.item), { done: () => `Asked for a run of ${brief(name)}`, couldNot: `run ${brief(name)}` });
  };
});

byId("jobs").onclick = () => (lastActionAt = performance.now());

/** One job with its history, or `null` if it has been removed. */
const fetchJob = (name) => request(query("job", { name })).catch((error) => (error.status === 404 ? null : Promise.reject(error)));

/** While the operator is at the rows, none moves or goes for having changed, and new ones come last. */
async function fetchJobs() {
  const page = await request(query("jobs", [...view(), ["order", "trouble"], ["limit", PAGE]]));
  const isInUse = byId("jobs").matches(":hover, :focus-within") || performance.now() - lastActionAt < HOLD_MS;
  const held = isCurrentView && isInUse ? jobRows.keys() : [];
  const kept = await Promise.all(held.map((name) => page.jobs.find((job) => job.name === name) ?? fetchJob(name)));
  const rows = [...kept.filter(Boolean), ...page.jobs.filter((job) => !held.includes(job.name))];
  return { ...page, rows: rows.slice(0, 2 * PAGE) };
}

function showJobs({ total, matching, failing, paused, jobs, rows }, now) {
  if (offset > 0 && offset >= matching) {
    return turnTo(Math.max(0, Math.ceil(matching / PAGE) - 1) * PAGE);
  }
  isCurrentView = true;
  jobRows.update(rows, (job, row) => fillJob(job, row, now));
  show(byId("job-counts"), list(plural(total, "job"), `${count(failing)} failing`, `${count(paused)} paused`));
  byId("jobs-table").hidden = rows.length === 0;
  byId("no-jobs").hidden = rows.length > 0;
  show(byId("no-jobs"), total ? "No job matches." : "This app has no jobs.");
  byId("pager").hidden = matching <= PAGE;
  show(byId("range"), `${count(offset + 1)}–${count(offset + jobs.length)} of ${count(matching)}`);
  byId("previous").ariaDisabled = offset === 0;
  byId("next").ariaDisabled = offset + PAGE >= matching;
}

/** What it is doing: nothing, running or waiting. Of another replica's run, only the claim is known. */
function activity({ running, waiting, current_run }) {
  if (current_run?.replica) return "Claimed";
  if (running > waiting || (current_run && waiting === 0)) return "Running";
  return waiting ? "Waiting" : "";
}

function showActivity(element, job) {
  show(element, activity(job), activity(job) === "Waiting" ? "warn" : "busy");
}

function currentRun(job, now) {
  const { current_run: run, progress } = job;
  if (!run) return job.waiting ? `for ${job.cluster ? "the lease, or " : ""}a slot on ${job.executor}` : "";
  if (run.replica) {
    return list(
      `by replica ${run.replica}`,
      run.started_at && when(run.started_at, now),
      run.attempt > 1 && `attempt ${run.attempt}`,
      (job.waiting || job.queued) && "another waits here",
    );
  }
  return list(
    run.started_at && `started ${when(run.started_at, now)}`,
    run.attempt > 1 && `attempt ${run.attempt}`,
    job.running && progress && `${count(progress[0])} of ${count(progress[1])}`,
    activity(job) === "Waiting" && "backing off",
    job.running > 1 && `${count(job.running - 1)} more`,
    job.queued && "another is queued",
  );
}

/** A zone is `local` only if the server's has no name. */
function scheduleText({ schedule, zone }) {
  return zone ? `${schedule}\n  in ${zone === "local" ? "the server's zone" : zone}` : schedule;
}

function fillJob(job, row, now) {
  showName(row.name, job.name);
  show(row.state, job.paused ? "Paused" : job.enabled ? "" : "Disabled", job.paused ? "warn" : "");
  show(row.executor, list(`on ${job.executor}`, job.cluster && "cluster"));
  show(row.schedule, job.schedules.map(scheduleText).join("\n") || "–");

  const [next] = job.next_fires;
  row.fires.hidden = !next;
  show(row.next, next ? until(next, now) : "");
  show(row.later, job.next_fires.map(wallTime).join("\n"));
  show(row.at, next ? clockTime(next, now) : "–");

  row.going.hidden = !activity(job);
  showActivity(row.activity, job);
  show(row.current, currentRun(job, now));
  fillLastRun(job, row, now);

  const others = [[job.failures, "failed"], [job.skips, "skipped"], [job.misses, "missed"]];
  show(row.runs, `${count(job.runs)}${job.cluster ? " here" : ""}`);
  show(row.counts, list(...others.map(([runs, how]) => runs && `${count(runs)} ${how}`)));
  showButton(row.history, "History", job.name);
  showButton(row.run, "Run now", job.name);
  showButton(row.pause, job.paused ? "Resume" : "Pause", job.name);
}

function fillLastRun(job, row, now) {
  const outcome = job.last_outcome;
  const hasFailed = outcome && outcome !== "succeeded";
  // An outcome such as an outage's is no run's, and must not borrow the last run's times.
  const run = job.last_run?.outcome === outcome ? job.last_run : null;
  const at = run?.started_at ?? (outcome === "not_running" ? "" : job.last_failure);
  showOutcome(row.outcome, outcome);
  show(row.when, outcome ? at && when(at, now) : activity(job) ? "" : "Not run yet");
  show(row.detail, list(
    run?.duration != null && `took ${span(run.duration)}`,
    run?.lateness >= 0.1 && `${span(run.lateness)} late`,
    run?.attempt > 1 && `attempt ${run.attempt}`,
    run?.replica && `on replica ${run.replica}`,
    hasFailed && job.last_success && `last success ${when(job.last_success, now)}`,
  ));
  show(row.error, job.last_error ?? "");
}
