// A card for each executor.

const WINDOW_MS = 60000;
/** Samples further apart than this are not joined: the page was not looking. */
const GAP_MS = 10000;
/** A size from here on stands for "no limit". */
const UNLIMITED = 2 ** 31 - 1;

const executorCards = new Rows("executors", "executor-template", (it) => it.name, (card) => {
  card.samples = [];
  card.resize.onclick = () => openResize(card.item);
  card.pause.onclick = () => togglePause(card.pause, "executors", card.item);
});

function showExecutors(executors) {
  executorCards.update(executors, (executor, card) => {
    const { name, running, queued, pending, retries, max_size, queue_capacity } = executor;
    const { succeeded, duplicate } = executor.outcomes;
    const ended = Object.values(executor.outcomes).reduce((sum, calls) => sum + calls);
    const at = performance.now();
    if (at - card.samples.at(-1)?.at > GAP_MS) card.samples = [];
    card.samples = card.samples.filter((sample) => at - sample.at < WINDOW_MS + GAP_MS);
    // The other two charts miss a burst that falls between two samples; this one cannot.
    const flow = rateSince(card.samples.findLast((it) => at - it.at > 500), at, ended);
    const rate = rateSince(card.samples.at(-5) ?? card.samples[0], at, ended);
    card.samples.push({ at, running, queued, ended, flow });

    const limit = (size) => (size < UNLIMITED ? `of ${count(size)}` : "(no limit)");
    showName(card.name, name);
    show(card.state, ...stateOf(executor, rate));
    showButton(card.resize, "Resize", name);
    showButton(card.pause, executor.paused ? "Resume" : "Pause", name);
    show(card.running, count(running));
    show(card.slots, limit(max_size));
    show(card.queued, count(queued));
    show(card.capacity, limit(queue_capacity));
    show(card.rate, count(Number(rate.toPrecision(2))));
    draw(card.load, card.samples, "running", max_size < UNLIMITED ? max_size : executor.core_size);
    draw(card.queue, card.samples, "queued", Math.min(queue_capacity, 16));
    draw(card.flow, card.samples, "flow", 4, "calls a second");

    show(card.calls, list(
      `${count(succeeded)} succeeded`,
      pending && `${count(pending)} pending`,
      retries && plural(retries, "retry", "retries"),
      duplicate && plural(duplicate, "duplicate"),
    ));
    show(card.troubles, troubles(executor.outcomes) && `· ${troubles(executor.outcomes)}`);
    show(card.busiest, busiest(executor));
    show(card.wait, percentiles(executor.queue_wait));
    show(card.run, percentiles(executor.run_time));
    show(card.size, list(`core ${count(executor.core_size)}`, growthOf(executor)));
    const threads = executor.threads + executor.async_threads;
    show(card.pool, list(
      plural(threads, "thread"),
      `peak ${count(executor.peak)}`,
      `when full: ${words(executor.rejection)}`,
    ));
  });
}

/** Calls ended per second since `sample`, if there is one. */
function rateSince(sample, at, ended) {
  return ended > sample?.ended ? ((ended - sample.ended) * 1000) / (at - sample.at) : 0;
}

/** The function that has the most unfinished calls. */
function busiest({ functions }) {
  const [most] = functions.filter(unfinished).sort((a, b) => unfinished(b) - unfinished(a));
  const states = most && ["running", "queued", "pending"].map((state) => most[state] && `${count(most[state])} ${state}`);
  return most ? `${most.name}\n${list(...states)}` : "–";
}

/** When it goes past its core size, in words. */
function growthOf({ core_size, max_size, growth }) {
  if (max_size <= core_size) return "does not grow";
  const occasions = { queue_first: "only once the queue is full", eager: "before calls queue", elastic: "while tasks wait" };
  return `grows ${max_size < UNLIMITED ? `to ${count(max_size)} ` : ""}${occasions[growth]}`;
}

function stateOf({ paused, stalled_for, running, queued, max_size, queue_capacity }, rate) {
  if (paused) return ["Paused", "warn"];
  if (stalled_for >= STALLED_SECONDS) return [`No progress for ${roughly(stalled_for)}`, "bad"];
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
