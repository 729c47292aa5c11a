// Forms and buttons that call the REST API.
//
//   data-call="METHOD path"   the route; see `call`
//   data-body                 fields as JSON, to which a form adds its own; see fields.js
//   data-changes              an edit: only what was changed is sent, or with `whole`, the rest as it is by now; see edits.js
//   data-confirm              a question to ask first
//   data-done                 what to say afterwards; by default, a job's outcome. {field} is the reply's
//   data-done-if              JSON: what to say instead, by the first of these fields that is set in the reply
//   data-then                 an address, where {id} is the reply's; by default a redraw
//   data-unauthorised         what to say of a wrong password
//   data-conflict             what to say of a 409

import { Refusal, call, filled, tell, words } from "./api.js";
import { identityOf, noteAsSent, typedIn } from "./drafts.js";
import { editOf } from "./edits.js";
import { fieldsIn } from "./fields.js";
import { clearProblem, showProblem } from "./problems.js";
import { redraw } from "./regions.js";
import { offerTheZone } from "./zone.js";

const CARRIED = "orbitwell.done";
const underWay = new Set();
const leaving = new Set();

function confirmed(button) {
  const dialog = document.getElementById("confirm");
  dialog.querySelector("p").textContent = button.dataset.confirm;
  dialog.querySelector("[value=yes]").textContent = button.ariaLabel ?? button.textContent;
  dialog.querySelector(".destination").hidden = button.dataset.call.includes(" /");
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue), { once: true }));
}

/** A job tells its outcome in English, at times with a number first. One that is postponed tells the model's failure. */
function outcomeOfJob({ stage, outcome }) {
  if (!stage) return "";
  outcome = stage === "postponed" ? "postponed for now" : (outcome ?? stage);
  const [, count, rest] = outcome.match(/^(\d*)(.*)/s);
  const said = JSON.parse(words.outcomes)[count ? `N${rest}` : rest] ?? outcome;
  return count ? said.replace("N", count) : said;
}

function outcomeOf(source, reply) {
  const special = Object.entries(JSON.parse(source.dataset.doneIf ?? "{}")).find(([field]) => reply[field]);
  const done = special?.[1] ?? source.dataset.done;
  return done === undefined ? outcomeOfJob(reply) : filled(done, reply);
}

async function conclude(source, reply) {
  const done = outcomeOf(source, reply);
  const { then } = source.dataset;
  let refreshed = true;
  if (then) {
    sessionStorage.setItem(CARRIED, done);
    leaving.add(source);
    return location.assign(then.replace("{id}", reply.id));
  }
  source.closest("dialog")?.close();
  try {
    await redraw(["main", "menu"]);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    refreshed = false;
  }
  for (const place of document.querySelectorAll("[data-reveal]")) {
    place.querySelector("pre").textContent = reply[place.dataset.reveal] ?? "";
    place.hidden = !reply[place.dataset.reveal];
    place.focus();
  }
  if (!refreshed) tell(words.stale, true);
  else if (done) tell(done);
}

function leaveAsItIs(form) {
  form.closest("dialog")?.close();
  tell(words.unchanged);
}

/** Gives the reply, if the call was made and has succeeded. */
export async function perform(source, button) {
  // By what it does, since a redraw may replace the button while its call is under way.
  const action = identityOf(source);
  if (underWay.has(action) || leaving.has(source)) return;
  underWay.add(action);
  try {
    if (source.dataset.confirm && !(await confirmed(source))) return;
    button.ariaBusy = "true";
    clearProblem(source);
    const [method, path] = source.dataset.call.split(" ");
    const typed = typedIn(source);
    const fields = "changes" in source.dataset ? await editOf(source) : fieldsIn(source);
    if (!fields) return leaveAsItIs(source);
    if (method !== "DELETE" && !path.startsWith("/")) await offerTheZone();
    const reply = await call(method, path, fields);
    if (reply.left_out === "private") return showProblem(source, words.private);
    noteAsSent(source, typed);
    await conclude(source, reply);
    return reply;
  } catch (error) {
    showProblem(source, (["unauthorised", "conflict"].includes(error.code) && source.dataset[error.code]) || error);
  } finally {
    underWay.delete(action);
    button.ariaBusy = null;
  }
}

// Back may bring the page out of the cache as it was left.
addEventListener("pageshow", () => leaving.clear());

/** What was done on the page before this one. */
export function tellWhatWasDone() {
  tell(sessionStorage.getItem(CARRIED) ?? "");
  sessionStorage.removeItem(CARRIED);
}
