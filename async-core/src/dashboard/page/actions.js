// What every control has in common: one action for one gesture, and word of how it went.

/** The usual limit between the two clicks of a double click. */
const DOUBLE_CLICK_MS = 500;
const SAME_SPOT_PX = 10;

let lastClick = null;

// By the second click of a double click the button may mean the opposite, or another may be in its
// place. The pager's buttons are meant to be clicked quickly.
document.addEventListener("click", (event) => {
  const button = event.target.closest("button");
  if (!button) return;
  const isPointer = event.detail > 0;
  const isAgain = event.detail > 1 || (isPointer && event.timeStamp - lastClick?.timeStamp < DOUBLE_CLICK_MS
    && Math.hypot(event.clientX - lastClick.clientX, event.clientY - lastClick.clientY) < SAME_SPOT_PX);
  // A button that is really disabled would lose the focus.
  if (button.ariaDisabled === "true" || (isAgain && !button.closest("nav"))) {
    event.preventDefault();
    event.stopPropagation();
  } else if (isPointer) {
    lastClick = event;
  }
}, { capture: true });

// A key that is held down would press a button over and over.
document.addEventListener("keydown", (event) => event.repeat && event.key === "Enter" && event.preventDefault());

/** Scrolls by as much as `change` moves the row or card under the pointer, so that a click hits what it was aimed at. */
function holdingStill(change) {
  const aimedAt = document.querySelector("main :is(tbody tr, .executor, #letters li):hover");
  const top = () => aimedAt.getBoundingClientRect().top;
  const before = aimedAt && top();
  change();
  if (aimedAt?.isConnected && Math.abs(top() - before) >= 1) scrollBy(0, top() - before);
}

/** Disables `button` until `work` has ended, and for a double click's time. */
async function whileDisabled(button, work) {
  button.ariaDisabled = true;
  const pause = new Promise((resolve) => setTimeout(resolve, DOUBLE_CLICK_MS));
  try {
    await work();
  } finally {
    pause.then(() => (button.ariaDisabled = false));
  }
}

/** POSTs `body`. `done` gives the toast from the answer; one for a failure says what it `could not` do. */
function act(button, path, body, { done, couldNot }) {
  return whileDisabled(button, async () => {
    try {
      toast(done(await request(path, body)));
    } catch (error) {
      // With no answer, or with a 503, the server may still do it.
      const isRefused = error.status < 500;
      toast(`${isRefused ? "Could not" : "Asked to"} ${couldNot}${isRefused ? ":" : ", but"} ${reason(error)}`, "bad");
    }
    await refresh();
  });
}

/** Names a job or an executor for a control. Unless it is the cluster's, only the process on the screen may act. */
const targetOf = ({ name, cluster }) => (cluster ? { name } : { name, process: lastProcess.id });

/** Pauses or resumes a job or an executor, whichever its button said. */
function togglePause(button, kind, { name, paused, cluster }) {
  const [verb, done] = paused ? ["resume", "Resumed"] : ["pause", "Paused"];
  const scope = cluster ? "on every replica" : "in this process";
  act(button, `${kind}/${verb}`, targetOf({ name, cluster }), {
    done: () => `${done} ${brief(name)} ${scope}`,
    couldNot: `${verb} ${brief(name)}`,
  });
}

function showButton(button, text, subject) {
  show(button, text);
  button.ariaLabel = `${text}: ${subject}`;
}

/** Asks `question`, and resolves to whether the operator chose `action`. */
function confirmed(question, action) {
  const dialog = byId("confirm");
  show(byId("question"), question);
  show(byId("yes"), action);
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}

byId("yes").onclick = () => byId("confirm").close("yes");

let toastTimer;

function toast(text, tone) {
  show(byId("toast"), text, tone);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => toast(""), tone ? 10000 : 4000);
}

byId("toast").onclick = () => toast("");
for (const button of document.querySelectorAll("dialog .close")) button.onclick = () => button.closest("dialog").close();
