// A card for each executor, and the dialog that resizes one.

const WINDOW_MS = 60000;
/** Samples further apart than this are not joined: the page was not looking. */
const GAP_MS = 10000;
/** A size from here on stands for "no limit". */
const UNLIMITED = 2 ** 31 - 1;
const SIZES = ["core_size", "max_size", "queue_capacity"];

const executorCards = new Rows("executors", "executor-template", (it) => it.name, (card) => {
  card.samples = [];
  card.resize.onclick = () => openResize(card.item);
});

function showExecutors(executors) {
  executorCards.update(executors, (executor, card) => {
    const { name, running, queued, pending, retries, max_size, queue_capacity } = executor;
    const { succeeded, duplicate, ...troubles } = executor.outcomes;
    const ended = Object.values(executor.outcomes).reduce((sum, calls) => sum + calls);
    const at = performance.now();
    if (at - card.samples.at(-1)?.at > GAP_MS) card.samples = [];
    card.samples = card.samples.filter((sample) => at - sample.at < WINDOW_MS + GAP_MS);
    // The other two charts miss a burst that falls between two samples; this one cannot.
    const flow = rateSince(card.samples.findLast((it) => at - it.at > 500), at, ended);
    const rate = rateSince(card.samples.at(-5) ?? card.samples[0], at, ended);
    card.samples.push({ at, running, queued, ended, flow });

    const limit = (size) => (size < UNLIMITED ? `of ${count(size)}` : "(no limit)");
    show(card.name, name);
    show(card.state, ...stateOf(executor, rate));
    card.resize.ariaLabel = `Resize ${name}`;
    show(card.running, count(running));
    show(card.slots, limit(max_size));
    show(card.queued, count(queued));
    show(card.capacity, limit(queue_capacity));
    show(card.rate, count(Number(rate.toPrecision(2))));
    draw(card.load, card.samples, "running", max_size < UNLIMITED ? max_size : executor.core_size);
    draw(card.queue, card.samples, "queued", Math.min(queue_capacity, 16));
    draw(card.flow, card.samples, "flow", 4, "calls a second");

    const bad = Object.entries(troubles).map(([how, calls]) => calls && `${count(calls)} ${words(how)}`);
    const times = ({ p50, p99, max }) => (max ? list(`p50 ${span(p50)}`, `p99 ${span(p99)}`) : "–");
    show(card.calls, list(
      `${count(succeeded)} succeeded`,
      pending && `${count(pending)} pending`,
      retries && `${count(retries)} ${retries === 1 ? "retry" : "retries"}`,
      duplicate && `${count(duplicate)} ${duplicate === 1 ? "duplicate" : "duplicates"}`,
    ));
    show(card.troubles, list(...bad) && `· ${list(...bad)}`);
    show(card.wait, times(executor.queue_wait));
    show(card.run, times(executor.run_time));
    const threads = executor.threads + executor.async_threads;
    show(card.pool, list(
      `${count(threads)} ${threads === 1 ? "thread" : "threads"}`,
      `peak ${count(executor.peak)}`,
      `when full: ${words(executor.rejection)}`,
    ));
  });
}

/** Calls ended per second since `sample`, if there is one and the server has not restarted. */
function rateSince(sample, at, ended) {
  return ended > sample?.ended ? ((ended - sample.ended) * 1000) / (at - sample.at) : 0;
}

function stateOf({ running, queued, max_size, queue_capacity }, rate) {
  if (running >= max_size && queued >= queue_capacity) return ["Full", "bad"];
  if (queued > 0 && queued >= 0.8 * queue_capacity) return ["Nearly full", "warn"];
  if (queued > 0) return ["Queueing", "busy"];
  return running > 0 || rate > 0 ? ["Working", "good"] : ["Idle"];
}

/** The top of the chart is `scale`, or the highest sample if that is more. */
function draw(chart, samples, field, scale, unit = field) {
  const highest = Math.max(...samples.map((sample) => sample[field]));
  const top = Math.max(highest, scale, 1);
  const x = (sample) => (120 * (1 - (samples.at(-1).at - sample.at) / WINDOW_MS)).toFixed(1);
  const points = samples.map((it) => `${x(it)},${(39 - (36 * it[field]) / top).toFixed(1)}`).join(" ");
  chart.querySelector("polyline").setAttribute("points", points);
  chart.querySelector("polygon").setAttribute("points", `${x(samples[0])},40 ${points} 120,40`);
  chart.ariaLabel = `At most ${count(Math.ceil(highest))} ${unit} in the last minute`;
}

function openResize(executor) {
  const form = byId("resize-form");
  const { core_size: core, max_size: max } = form.elements;
  show(byId("resize-title"), `Resize ${executor.name}`);
  show(byId("resize-error"), "");
  for (const key of SIZES) form.elements[key].value = Math.min(executor[key], Number.MAX_SAFE_INTEGER);

  // A pool of one size stays so, until its maximum is edited.
  let isFixed = executor.core_size === executor.max_size;
  max.oninput = () => (isFixed = false);
  core.oninput = () => isFixed && (max.value = core.value);
  form.onsubmit = async (event) => {
    event.preventDefault();
    const sizes = Object.fromEntries(SIZES.map((key) => [key, form.elements[key].valueAsNumber]));
    try {
      await request("executors/resize", { name: executor.name, ...sizes });
      byId("resize").close();
      toast(`Resized ${executor.name}`);
      refresh();
    } catch (error) {
      show(byId("resize-error"), reason(error));
    }
  };
  byId("resize").showModal();
  core.select();
}

byId("resize-cancel").onclick = () => byId("resize").close();

