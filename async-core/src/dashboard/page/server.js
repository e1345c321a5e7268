// The token, and requests to the routes beside this page.

const BASE = location.origin + location.pathname.replace(/\/?$/, "/");
const PATIENCE_MS = 5000;

let token = null;

// The tab remembers things across reloads, where the browser allows that.
function remember(key, value) {
  try {
    sessionStorage.setItem(BASE + key, JSON.stringify(value));
  } catch {}
}

function remembered(key) {
  try {
    return JSON.parse(sessionStorage.getItem(BASE + key));
  } catch {
    return null;
  }
}

function useToken(given) {
  token = given?.replace(/[^!-~]/g, "") ?? token ?? remembered("token");
  remember("token", token);
}

/** The token in a link that ends in `#token=…`, if `text` is one. */
function tokenInLink(text) {
  const given = text.match(/#token=(.+)/)?.[1];
  try {
    return given && decodeURIComponent(given);
  } catch {
    return given; // A token may have a plain `%`.
  }
}

/** Takes `#token=…` out of the address bar, where it could be seen or shared. */
function takeTokenFromLink() {
  const given = tokenInLink(location.hash);
  if (given) history.replaceState(null, "", location.origin + location.pathname + location.search);
  useToken(given);
}

/** GETs `path`, or POSTs `body` to it. An error from the server has its `status`. */
async function request(path, body) {
  const headers = { Accept: "application/json" };
  if (token) headers.Authorization = `Bearer ${token}`;
  if (body) headers["Content-Type"] = "application/json";
  const response = await fetch(`${BASE}api/${path}`, {
    method: body ? "POST" : "GET",
    body: body && JSON.stringify(body),
    headers,
    signal: AbortSignal.timeout(PATIENCE_MS),
  });
  if (response.ok) return response.headers.get("Content-Type") || !body ? response.json() : null;
  const answer = await response.json().catch(() => null);
  const error = new Error(answer?.error ?? `the server answered ${response.status}`);
  throw Object.assign(error, { status: response.status });
}

const query = (path, parameters) => `${path}?${new URLSearchParams(parameters)}`;
const reason = (error) => (error.status ? error.message : "the server did not answer");

/**
 * Gives a function that starts `work`, unless it is under way or has not rested for five times as long as
 * it took. Given `now`, it starts as soon as it is not under way.
 */
function paced(work) {
  let [isBusy, isWanted, restsUntil] = [false, false, 0];
  return async ({ now = false } = {}) => {
    isWanted ||= now || (!isBusy && performance.now() >= restsUntil);
    while (isWanted && !isBusy) {
      [isBusy, isWanted] = [true, false];
      const began = performance.now();
      await work().finally(() => (isBusy = false));
      restsUntil = performance.now() + Math.min(5 * (performance.now() - began), 10000);
    }
  };
}
