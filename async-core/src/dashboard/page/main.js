// Polls the server, and says how that is going.

const PERIOD_MS = 1000;

let timer;
let latest = 0;
let lastHeard = null;
let wasDraining = false;
/** The server's clock minus this browser's. */
let clockOffset = 0;

const serverNow = () => Date.now() + clockOffset;

async function fetchAll() {
  const [process, { executors }, failures, jobs, job] = await Promise.all([
    ...["process", "executors", "failures"].map((path) => request(path)),
    fetchJobs(),
    fetchHistory(),
  ]);
  return { process, executors, failures, jobs, job };
}

/** Fetches and shows everything, now and then every second, and gives it. A newer call overtakes this one. */
async function refresh() {
  clearTimeout(timer);
  const turn = ++latest;
  const all = await fetchAll().catch((error) => ({ error }));
  if (turn !== latest) return;
  if (all.error?.status === 401) return askForToken();
  if (!document.hidden) timer = setTimeout(refresh, PERIOD_MS);
  if (all.error) return showLost(all.error);
  holdingStill(() => showAll(all));
  return all;
}

function showLink(state, tone) {
  show(byId("link"), state, tone);
  byId("lost").hidden = tone !== "bad";
  document.body.classList.toggle("stale", tone === "bad");
}

function showAll(all) {
  const { process, executors, failures, jobs, job } = all;
  const now = Date.parse(process.now);
  [lastHeard, clockOffset] = [new Date(), now - Date.now()];
  wasDraining = process.problems.some((it) => it.kind === "draining");
  showLink(...(wasDraining ? ["Shutting down", "warn"] : ["Live", "good"]));
  byId("sign-in").hidden = true;
  byId("main").hidden = false;
  document.body.classList.toggle("read-only", !process.controls);
  document.title = list(process.name, process.host);
  show(byId("name"), process.name);
  show(byId("process"), list(
    process.host,
    `pid ${process.pid}`,
    `up ${roughly(Math.max(0, now - Date.parse(process.started_at)) / 1000)}`,
    !process.controls && "read-only",
    `times in ${Intl.DateTimeFormat().resolvedOptions().timeZone}`,
  ));
  noteProcess(all, now);
  showFindings(findings(all, now));
  showFailures(failures, now);
  showExecutors(executors);
  showFunctions(executors);
  showJobs(jobs, now);
  byId("durable-section").hidden = !process.durable;
  if (process.durable) refreshDurable().then(() => refreshLetters());
  if (job !== undefined) showHistory(job, now);
}

function showLost(error) {
  const age = lastHeard ? ` These figures are from ${lastHeard.toLocaleTimeString()}.` : "";
  showLink("Offline", "bad");
  const why = wasDraining ? ", which was shutting down" : error.status ? ` (${error.message})` : "";
  show(byId("lost"), `Lost the server${why}.${age} Trying again.`);
}

function askForToken() {
  const why = token
    ? "The server refused that token. It may have restarted with a new one."
    : "Enter it here, or paste a link that ends in #token=…";
  showLink("Locked", "warn");
  show(byId("sign-in-why"), why);
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  byId("main").hidden = true;
  byId("sign-in").hidden = false;
  byId("token").focus();
}

byId("sign-in").onsubmit = (event) => {
  event.preventDefault();
  const given = byId("token").value.trim();
  useToken(tokenInLink(given) ?? given.replace(/^(Authorization: *)?Bearer +/i, ""));
  event.target.reset();
  refresh();
};

function open() {
  takeTokenFromLink();
  refresh();
}

addEventListener("hashchange", open);
document.addEventListener("visibilitychange", () => document.hidden || refresh());
open();
