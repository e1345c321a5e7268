// A row for each function on each executor, the busiest first.

const FEW_FUNCTIONS = 6;

const functionRows = new Rows("functions", "function-template", (it) => `${it.executor}/${it.name}`);
const unfinished = ({ running, queued, pending }) => running + queued + pending;

let showsAllFunctions = false;

byId("more-functions").onclick = () => {
  showsAllFunctions = !showsAllFunctions;
  refresh();
};

function showFunctions(executors) {
  const all = executors.flatMap(({ name, functions }) => functions.map((it) => ({ ...it, executor: name })));
  const failed = ({ outcomes }) => outcomes.failed + outcomes.timed_out + outcomes.rejected;
  all.sort((a, b) => unfinished(b) - unfinished(a) || failed(b) - failed(a) || b.outcomes.succeeded - a.outcomes.succeeded);
  byId("functions-section").hidden = all.length === 0;
  byId("more-functions").hidden = all.length <= FEW_FUNCTIONS;
  show(byId("more-functions"), showsAllFunctions ? "Show the busiest" : `Show all ${count(all.length)}`);
  functionRows.update(showsAllFunctions ? all : all.slice(0, FEW_FUNCTIONS), (it, row) => {
    showName(row.name, it.name);
    show(row.executor, `on ${it.executor}`);
    for (const state of ["running", "queued", "pending"]) show(row[state], count(it[state]));
    show(row.ended, list(
      `${count(it.outcomes.succeeded)} succeeded`,
      it.retries && plural(it.retries, "retry", "retries"),
      it.outcomes.duplicate && plural(it.outcomes.duplicate, "duplicate"),
    ));
    show(row.troubles, troubles(it.outcomes) && `· ${troubles(it.outcomes)}`);
    show(row.wait, percentiles(it.queue_wait));
    show(row.run, percentiles(it.run_time));
  });
}
