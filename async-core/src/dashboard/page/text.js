// Numbers and times as text, and text into the page. Nothing here parses markup.

const byId = (id) => document.getElementById(id);
const count = (number) => number.toLocaleString("en");
const words = (key) => key.replaceAll("_", " ");
const list = (...items) => items.filter(Boolean).join(" · ");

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
const wallTime = (instant) => `${instant.slice(0, 10)} ${instant.slice(11, 19)}`;

/** Leaves unchanged text alone, which keeps a selection in it. */
function show(element, text, tone) {
  if (element.textContent !== text) element.textContent = text;
  element.dataset.tone = tone ?? "";
}

/** Keeps one copy of `template` in `parent` for each item. Copies last, and so does focus in them. */
class Rows {
  #rows = new Map();

  constructor(parent, template, keyOf, setUp = () => {}) {
    Object.assign(this, { parent: byId(parent), template: byId(template), keyOf, setUp });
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

