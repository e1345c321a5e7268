// Numbers and times as text, and text into the page. Nothing here parses markup.

const byId = (id) => document.getElementById(id);
const count = (number) => number.toLocaleString("en");
const words = (key) => key.replaceAll("_", " ");
const list = (...items) => items.filter(Boolean).join(" · ");
const plural = (number, one, many = `${one}s`) => `${count(number)} ${number === 1 ? one : many}`;

/** Cuts the middle out of a name that would fill a message. */
const brief = (name) => (name.length > 60 ? `${name.slice(0, 36)}…${name.slice(-20)}` : name);

/** A span of seconds, in the unit that suits it. */
function span(seconds) {
  const short = (number) => Number(number.toPrecision(number < 100 ? 2 : 3));
  if (seconds < 1e-3) return `${Math.round(seconds * 1e6)} µs`;
  if (seconds < 1) return `${short(seconds * 1e3)} ms`;
  return seconds < 60 ? `${short(seconds)} s` : roughly(seconds);
}

function roughly(seconds) {
  const units = [["d", 86400], ["h", 3600], ["min", 60], ["s", 1]];
  const whole = Math.round(seconds);
  const index = units.findIndex(([, size]) => whole >= size || size === 1);
  const [[unit, size], [smaller, part] = []] = units.slice(index);
  const rest = smaller && Math.floor((whole % size) / part);
  return `${Math.floor(whole / size)} ${unit}${rest ? ` ${rest} ${smaller}` : ""}`;
}

// `now` is the server's time, so a wrong clock here does no harm.
function ago(instant, now) {
  const seconds = (now - Date.parse(instant)) / 1000;
  return seconds < 1 ? "just now" : `${roughly(seconds)} ago`;
}

function until(instant, now) {
  const seconds = (Date.parse(instant) - now) / 1000;
  return seconds <= 0 ? "now" : `in ${roughly(Math.ceil(seconds))}`;
}

/** An RFC 3339 instant as its own zone's clock shows it. */
const wallTime = (instant) => `${instant.slice(0, 10)} ${instant.slice(11, 19)} ${instant.slice(23).replace("Z", "UTC")}`;

/** An instant on this browser's clock, with its date unless that is today's. */
function clockTime(instant, now) {
  // Swedish writes dates and times as ISO 8601 does.
  const [day, time] = new Date(instant).toLocaleString("sv").split(" ");
  return day === new Date(now).toLocaleDateString("sv") ? time : `${day} ${time}`;
}

const when = (instant, now) => `${ago(instant, now)} (${clockTime(instant, now)})`;

const percentiles = ({ p50, p99, max }) => (max ? list(`p50 ${span(p50)}`, `p99 ${span(p99)}`) : "–");

/** The outcomes that are neither a success nor a duplicate, with their counts. */
function troubles({ succeeded, duplicate, ...others }) {
  return list(...Object.entries(others).map(([how, calls]) => calls && `${count(calls)} ${words(how)}`));
}

/** Leaves unchanged text alone, which keeps a selection in it. */
function show(element, text, tone) {
  if (element.textContent !== text) element.textContent = text;
  element.dataset.tone = tone ?? "";
}

/** As `show`, and a line may break where the name's own words end. */
function showName(element, name) {
  if (element.textContent === name) return;
  const parts = name.split(/(?<=[_./]|::)/);
  element.replaceChildren(...parts.flatMap((part) => [part, document.createElement("wbr")]));
}

function showOutcome(element, outcome) {
  show(element, words(outcome ?? ""), outcome === "succeeded" ? "good" : "bad");
}

/** Keeps one copy of `template` in `parent` for each item. Copies last, and so does focus in them. */
class Rows {
  #rows = new Map();

  constructor(parent, template, keyOf, setUp = () => {}) {
    Object.assign(this, { parent: byId(parent), template: byId(template), keyOf, setUp });
  }

  rows() {
    return this.#rows.values();
  }

  /** The keys of the rows, from the top. */
  keys() {
    return Array.from(this.parent.children, (element) => element.dataset.key);
  }

  /** Calls `fill` with each item and its row, which has the template's parts by name. */
  update(items, fill) {
    const keys = new Set(items.map(this.keyOf));
    for (const [key, row] of this.#rows) {
      if (keys.has(key)) continue;
      row.element.remove();
      this.#rows.delete(key);
    }
    items.forEach((item, index) => {
      const row = this.#rows.get(this.keyOf(item)) ?? this.#add(this.keyOf(item));
      const there = this.parent.children[index] ?? null;
      if (there !== row.element) this.parent.insertBefore(row.element, there);
      row.item = item;
      fill(item, row);
    });
  }

  #add(key) {
    const element = this.template.content.firstElementChild.cloneNode(true);
    const row = { element };
    for (const part of element.querySelectorAll("[data-part]")) row[part.dataset.part] = part;
    element.dataset.key = key;
    this.setUp(row);
    this.#rows.set(key, row);
    return row;
  }
}

