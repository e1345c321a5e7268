// The dead letters, a page at a time.

const LETTERS = 10;

/** The `before` of each page up to the one that is shown. The first has none. */
let letterPages = [];
/** The filters that the letters on the screen were asked for with, the letters, and when the store listed them. */
let shownLetters = { filters: {}, letters: [] };

const letterRows = new Rows("letters", "letter-template", (it) => it.id, (row) => {
  row.retry.onclick = () => changeLetters(row.retry, "retry", { id: row.item.id });
  row.delete.onclick = async () => {
    const { id, function: name } = row.item;
    if (await confirmed(`Delete this call of ${brief(name)} for good?`, "Delete")) changeLetters(row.delete, "delete", { id });
  };
});

function letterFilters() {
  const given = [["function", byId("dead-function").value], ["error", byId("dead-error").value.trim()]];
  return Object.fromEntries(given.filter(([, value]) => value));
}

const refreshLetters = paced(async () => {
  const [filters, before] = [letterFilters(), letterPages.at(-1)];
  const page = await request(query("dead", { ...filters, ...(before && { before }), limit: LETTERS })).catch((error) => ({ error }));
  holdingStill(() => showLetters(filters, page));
});

function turnLettersTo(pages) {
  letterPages = pages;
  refreshLetters({ now: true });
}

byId("dead-function").onchange = byId("dead-error").oninput = () => turnLettersTo([]);
byId("newer").onclick = () => (turnLettersTo(letterPages.slice(0, -1)), goTo("dead-title"));
byId("older").onclick = () => (turnLettersTo([...letterPages, shownLetters.letters.at(-1).id]), goTo("dead-title"));

const functionChoices = new Rows("dead-function", "choice-template", (name) => name);

function showLetters(filters, { letters = [], listed_at, more, error }) {
  if (!error && letters.length === 0 && letterPages.length > 0) return turnLettersTo(letterPages.slice(0, -1));
  shownLetters = { filters, letters, listed_at };
  const isFiltered = Object.keys(filters).length > 0;
  const names = [...stored.filter((it) => it.dead.count).map((it) => it.name), ...letters.map((it) => it.function)];
  functionChoices.update([...new Set(["", ...names, byId("dead-function").value].sort())], (name, { element }) => {
    element.value = name;
    show(element, name ? brief(name) : "Any function");
  });
  byId("dead-section").hidden &&= !isFiltered && letters.length === 0;
  byId("dead-controls").hidden = letters.length === 0;
  show(byId("no-letters"), error ? `Not known: ${reason(error)}` : letters.length ? "" : `No dead letter${isFiltered ? " matches" : ""}.`);
  byId("letter-pager").hidden = !more && letterPages.length === 0;
  byId("newer").ariaDisabled = letterPages.length === 0;
  byId("older").ariaDisabled = !more;
  letterRows.update(letters, (letter, row) => {
    const earlier = letter.errors.slice(0, -1).reverse();
    showName(row.name, letter.function);
    showOutcome(row.outcome, letter.outcome);
    show(row.about, list(`#${letter.id}`, letter.key && `key ${letter.key}`, plural(letter.attempts, "attempt")));
    show(row.when, when(letter.ended_at, serverNow()));
    show(row.args, letter.args);
    show(row.error, letter.errors.at(-1) ?? "");
    row.history.hidden = earlier.length === 0;
    show(row.summary, plural(earlier.length, "earlier error"));
    show(row.earlier, earlier.join("\n"));
    showButton(row.retry, "Retry", `${letter.function} #${letter.id}`);
    showButton(row.delete, "Delete", `${letter.function} #${letter.id}`);
  });
}

for (const [verb, label] of [["retry", "Retry"], ["delete", "Delete"]]) {
  const button = byId(`${verb}-all`);
  button.onclick = async () => {
    // Those that the operator has seen the list for, whatever the fields say by now and whatever has died since.
    const { filters, listed_at } = shownLetters;
    const which = `${filters.function ? ` of ${brief(filters.function)}` : ""}${filters.error ? ` with “${brief(filters.error)}” in an error` : ""}`;
    const question = `${label} every dead letter${which}${verb === "delete" ? ", for good" : ""}?`;
    if (await confirmed(question, `${label} all`)) changeLetters(button, verb, { all: true, ended_by: listed_at, ...filters });
  };
}

async function changeLetters(button, verb, selection) {
  const done = ({ count: changed }) => {
    if (changed === null) return "That takes a while, and goes on";
    if (changed === 0) return verb === "retry" ? "Nothing was retried: it has gone, or an unfinished call has its key" : "It had gone already";
    return `${verb === "retry" ? "Retried" : "Deleted"} ${plural(changed, "dead letter")}`;
  };
  await act(button, `dead/${verb}`, selection, { done, couldNot: verb });
  refreshDurable({ now: true });
  refreshLetters({ now: true });
}
