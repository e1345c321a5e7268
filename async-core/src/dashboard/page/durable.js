// The durable calls of the whole service: their counts by function, and those that are running.

const STANDINGS = ["pending", "queued", "running", "dead"];
/** A call that has been due this long suggests that nothing takes it. */
const LONG_DUE_SECONDS = 300;

const storedRows = new Rows("stored", "stored-template", (it) => it.name);
const leasedRows = new Rows("leased", "leased-template", (it) => it.id);

/** What the store last said. */
let stored = [];

// The store may be slow or down, and the rest of the page must not wait for it.
const refreshDurable = paced(async () => {
  try {
    const { counted_at, functions, running } = await request("durable");
    stored = functions;
    holdingStill(() => showDurable(counted_at, running));
  } catch (error) {
    show(byId("durable-note"), `Not up to date: ${reason(error)}`, "bad");
  }
});

function showDurable(countedAt, running) {
  const now = serverNow();
  show(byId("durable-note"), countedAt ? `Of every replica, counted ${when(countedAt, now)}` : "Counting…");
  storedRows.update(stored, (it, row) => {
    showName(row.name, it.name);
    show(row.known, it.known ? "" : "Unknown here", "warn");
    for (const standing of STANDINGS) {
      const { count: calls, oldest_age } = it[standing];
      show(row[standing], count(calls));
      show(row[`${standing}Age`], calls ? `oldest ${roughly(oldest_age)}` : "");
    }
  });
  byId("leased-section").hidden = running.length === 0;
  leasedRows.update(running, (call, row) => {
    const [done, total] = call.progress ?? [];
    showName(row.name, call.function);
    show(row.about, list(call.key && `key ${call.key}`, call.args, call.attempt > 1 && `attempt ${call.attempt}`));
    row.bar.hidden = !total;
    if (total) Object.assign(row.bar, { max: total, value: done });
    show(row.progress, call.progress ? `${count(done)} of ${count(total)}` : "");
  });
}

function durableFindings() {
  const dead = stored.reduce((sum, it) => sum + it.dead.count, 0);
  const late = stored.filter((it) => it.queued.oldest_age >= LONG_DUE_SECONDS).map(({ name, queued }) => ({
    key: `due ${name}`,
    tone: "warn",
    text: `A durable call of ${brief(name)} has been due for ${roughly(queued.oldest_age)}`,
    go: () => goTo("durable-title"),
  }));
  return [dead && { key: "dead", tone: "bad", text: plural(dead, "dead letter"), go: () => goTo("dead-title") }, ...late.slice(0, 3)];
}
