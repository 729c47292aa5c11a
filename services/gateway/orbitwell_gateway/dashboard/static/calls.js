// Forms and buttons that call the REST API.
//
//   data-call="METHOD path"   the route; see `call`
//   data-body                 fields as JSON, to which a form adds its own; see fields.js
//   data-changes              an edit: only what was changed is sent, or with `whole`, the rest as it is by now
//   data-confirm              a question to ask first
//   data-done                 what to say afterwards; by default, a job's outcome
//   data-then                 an address, where {id} is the reply's, or `mark` to press the button; by default a redraw
//   data-unauthorised         what to say of a wrong password
//   data-conflict             what to say of a 409

import { call, describe, element, tell } from "./api.js";
import { fieldsToSend } from "./fields.js";
import { redraw } from "./regions.js";
import { offerTheZone } from "./zone.js";

const CARRIED = "orbitwell.done";
const words = document.getElementById("toast").dataset;

function confirmed(button) {
  const dialog = document.getElementById("confirm");
  dialog.querySelector("p").textContent = button.dataset.confirm;
  dialog.querySelector("[value=yes]").textContent = button.ariaLabel ?? button.textContent;
  dialog.querySelector(".destination").hidden = button.dataset.call.includes(" /");
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue), { once: true }));
}

/** A form keeps what was typed, and shows its problem beside it. */
export function showProblem(source, cause) {
  if (!source.matches("form")) return tell(cause, true);
  source.querySelector(".problem")?.remove();
  const problem = element("p", { className: "problem", role: "alert" }, cause);
  source.insertBefore(problem, source.querySelector(":scope > .row:last-child"));
  problem.scrollIntoView({ block: "nearest" });
}

/** A job tells its outcome in English, at times with a number first. */
function translated(outcome) {
  const [, count, rest] = outcome.match(/^(\d*)(.*)/s);
  const said = JSON.parse(words.outcomes)[count ? `N${rest}` : rest] ?? outcome;
  return count ? said.replace("N", count) : said;
}

async function conclude(source, reply) {
  const done = source.dataset.done ?? translated(reply.stage ? (reply.outcome ?? reply.stage) : "");
  const { then } = source.dataset;
  if (then === "mark") {
    for (const button of source.parentElement.children) button.ariaPressed = button === source;
  } else if (then) {
    sessionStorage.setItem(CARRIED, done);
    return location.assign(then.replace("{id}", reply.id));
  } else {
    source.closest("dialog")?.close();
    await redraw(["main", "menu"]);
  }
  for (const place of document.querySelectorAll("[data-reveal]")) {
    place.querySelector("pre").textContent = reply[place.dataset.reveal] ?? "";
    place.hidden = !reply[place.dataset.reveal];
    place.focus();
  }
  if (done) tell(done);
}

/** Gives the reply, if the call was made and has succeeded. */
export async function perform(source, button) {
  if (button.ariaBusy || (source.dataset.confirm && !(await confirmed(source)))) return;
  button.ariaBusy = "true";
  try {
    const [method, path] = source.dataset.call.split(" ");
    const fields = await fieldsToSend(source);
    if (method !== "DELETE" && !path.startsWith("/")) await offerTheZone();
    const reply = await call(method, path, fields);
    if (reply.left_out === "private") return showProblem(source, words.private);
    await conclude(source, reply);
    return reply;
  } catch (error) {
    showProblem(source, (["unauthorised", "conflict"].includes(error.code) && source.dataset[error.code]) || describe(error));
  } finally {
    button.ariaBusy = null;
  }
}

/** What was done on the page before this one. */
export function tellWhatWasDone() {
  tell(sessionStorage.getItem(CARRIED) ?? "");
  sessionStorage.removeItem(CARRIED);
}
