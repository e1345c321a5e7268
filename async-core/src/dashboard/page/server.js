// The token, and requests to the routes beside this page.

const BASE = location.origin + location.pathname.replace(/\/?$/, "/");
const PATIENCE_MS = 5000;

let token = null;

/** The tab remembers the token across reloads, where the browser allows that. */
function useToken(given) {
  token = given ?? token;
  try {
    token ??= sessionStorage.getItem(BASE);
    if (token) sessionStorage.setItem(BASE, token);
  } catch {}
}

/** Takes `#token=…` out of the address bar, where it could be seen or shared. */
function takeTokenFromLink() {
  let given = location.hash.match(/^#token=(.+)/)?.[1];
  if (given) {
    history.replaceState(null, "", location.origin + location.pathname + location.search);
    try {
      given = decodeURIComponent(given);
    } catch {} // A token may have a plain `%`.
  }
  useToken(given?.replace(/[^!-~]/g, ""));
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
  if (response.ok) return body ? null : response.json();
  const answer = await response.json().catch(() => null);
  const error = new Error(answer?.error ?? `the server answered ${response.status}`);
  throw Object.assign(error, { status: response.status });
}

const reason = (error) => (error.status ? error.message : "the server did not answer");

let toastTimer;

function toast(text, tone) {
  show(byId("toast"), text, tone);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => show(byId("toast"), ""), tone ? 10000 : 3000);
}

