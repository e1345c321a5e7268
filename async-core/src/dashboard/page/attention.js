// What is wrong, at the top of the page: findings, recent failures, and word of a restart.

/** As the log's warning of a pool that makes no progress. */
const STALLED_SECONDS = 5;
const RECENT_MINUTES = 10;

const findingRows = new Rows("findings", "finding-template", (it) => it.key, (row) => {
  row.go.onclick = () => row.item.go();
});

/** Each has a `key`, a `tone` and a `text`, and may have somewhere to `go`. */
function findings({ process, executors, jobs, failures }, now) {
  const problems = process.problems.filter((it) => it.kind !== "stuck")
    .map(({ message }) => ({ key: message, tone: "bad", text: message[0].toUpperCase() + message.slice(1) }));
  const pools = executors.map((executor) => {
    const [state, tone] = stateOf(executor, 0);
    const text = list(`Executor ${brief(executor.name)}: ${state.toLowerCase()}`, `${count(executor.queued)} queued`);
    return ["bad", "warn"].includes(tone) && { key: `executor ${executor.name}`, tone, text, go: () => goTo("executors-title") };
  });
  const ofJobs = [["failing", "bad"], ["paused", "warn"]].map(([state, tone]) => jobs[state] && {
    key: state,
    tone,
    text: plural(jobs[state], `${state} job`),
    go: () => showOnly(state),
  });
  const all = [...problems, ...pools, ...ofJobs, ...durableFindings(), failureFinding(failures, now)].filter(Boolean);
  return all.sort((a, b) => (b.tone === "bad") - (a.tone === "bad"));
}

function failureFinding({ total, failures }, now) {
  const recent = failures.filter(({ at }) => now - Date.parse(at) < RECENT_MINUTES * 60000).length;
  const mayBeMore = recent === failures.length && total > recent;
  const text = `${mayBeMore ? "At least " : ""}${plural(recent, "failure")} in the last ${RECENT_MINUTES} minutes`;
  return recent && { key: "failures", tone: "bad", text };
}

function goTo(id) {
  byId(id).scrollIntoView();
}

function showFindings(all) {
  byId("all-well").hidden = all.length > 0;
  findingRows.update(all, ({ tone, text, go }, row) => {
    row.element.dataset.tone = tone;
    show(row.text, text);
    row.go.hidden = !go;
    showButton(row.go, "Show", text);
  });
}

const failureRows = new Rows("failures", "failure-template", (failure) => failure.number);

function showFailures({ total, failures }, now) {
  byId("failures-section").hidden = total === 0;
  show(byId("failure-count"), total > failures.length ? `The last ${failures.length} of ${count(total)}` : "");
  failureRows.update(failures, (failure, row) => {
    showName(row.task, failure.task);
    show(row.kind, words(failure.kind), "bad");
    show(row.where, `on ${failure.executor}`);
    show(row.when, when(failure.at, now));
    show(row.args, failure.args);
    show(row.cause, failure.cause);
  });
}

/** The process that answered last, and what it would forget in a restart. The tab keeps it over a reload. */
let lastProcess = remembered("process");

function noteProcess({ process, executors, jobs }, now) {
  const { id, host, pid, started_at } = process;
  const pauses = [...executors.filter((it) => it.paused).map((it) => it.name), ...jobs.paused_here].map(brief);
  const before = lastProcess;
  lastProcess = { id, now, pauses };
  remember("process", lastProcess);
  if (!before || before.id === id) return;

  for (const card of executorCards.rows()) card.samples = [];
  const gone = before.pauses.filter((name) => !pauses.includes(name));
  const news = Date.parse(started_at) >= before.now
    ? `The service restarted at ${clockTime(started_at, now)}. Its counts began again, and any resize or pause `
      + `is gone, except a cluster job's.${gone.length ? ` No longer paused: ${gone.join(", ")}.` : ""}`
    : `Another replica has answered: pid ${pid} on ${host}. Executors, counts and jobs without `
      + "cluster are each replica's own, and so are their controls. Open one replica's address, or use a sticky session.";
  show(byId("notice-text"), news);
  byId("notice").hidden = false;
}

byId("notice-close").onclick = () => (byId("notice").hidden = true);
