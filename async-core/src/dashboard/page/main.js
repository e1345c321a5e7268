// Polls the server, and says how that is going.

const PERIOD_MS = 1000;

let timer;
let latest = 0;
let lastHeard = null;

/** Fetches and shows everything, now and then every second. A newer call overtakes this one. */
async function refresh() {
  clearTimeout(timer);
  const turn = ++latest;
  const paths = ["process", "executors", jobsPath(), "failures"];
  const answers = await Promise.all(paths.map((path) => request(path))).catch((error) => error);
  if (turn !== latest) return;
  if (answers.status === 401) return askForToken();
  if (!document.hidden) timer = setTimeout(refresh, PERIOD_MS);
  if (Array.isArray(answers)) showAll(...answers);
  else showLost(answers);
}

function showLink(state, tone) {
  show(byId("link"), state, tone);
  byId("lost").hidden = tone !== "bad";
  document.body.classList.toggle("stale", tone === "bad");
}

function showAll(process, { executors }, jobs, failures) {
  const now = Date.parse(process.now);
  lastHeard = new Date();
  showLink("Live", "good");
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
  ));
  showExecutors(executors);
  showJobs(jobs, now);
  showFailures(failures, now);
}

function showLost(error) {
  const age = lastHeard ? ` These figures are from ${lastHeard.toLocaleTimeString()}.` : "";
  showLink("Offline", "bad");
  show(byId("lost"), `Lost the server${error.status ? ` (${error.message})` : ""}.${age} Trying again.`);
}

function askForToken() {
  const why = token
    ? "The server refused that token. It may have restarted with a new one."
    : "Enter it here, or open a link that ends in #token=…";
  showLink("Locked", "warn");
  show(byId("sign-in-why"), why);
  byId("resize").close();
  byId("main").hidden = true;
  byId("sign-in").hidden = false;
  byId("token").focus();
}

byId("sign-in").onsubmit = (event) => {
  event.preventDefault();
  useToken(byId("token").value.trim());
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
