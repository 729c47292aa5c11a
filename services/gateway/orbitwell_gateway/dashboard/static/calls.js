// Forms and buttons that call the REST API.
//
//   data-call="METHOD path"   the route; see `call`
//   data-body                 fields as JSON, to which a form adds its own
//   data-changes              send only the fields that were changed
//   data-confirm              a question to ask first
//   data-done                 what to say afterwards; by default, a job's outcome
//   data-then                 an address, where {id} is the reply's, or `mark` to press the button; by default a redraw
//   data-unauthorised         what to say of a wrong password
//
// A control's name may have a dot, for a nested field. `data-list` splits it by commas or `lines`. An empty one is left
// out, unless it has `data-null`.

import { call, describe, element, tell } from "./api.js";
import { redraw } from "./regions.js";

const CARRIED = "orbitwell.done";

function valueOf(control) {
  if (control.type === "checkbox") return control.checked;
  if ("list" in control.dataset) {
    const items = control.value.split(control.dataset.list === "lines" ? "\n" : /[,，、]/);
    return items.map((item) => item.trim()).filter(Boolean);
  }
  if (control.value === "") return "null" in control.dataset ? null : undefined;
  return control.type === "number" ? Number(control.value) : control.value;
}

function changed(control) {
  if (control.type === "checkbox") return control.checked !== control.defaultChecked;
  if (control.options) return !control.selectedOptions[0].defaultSelected;
  return control.value !== control.defaultValue;
}

function fieldsOf(source) {
  const fields = JSON.parse(source.dataset.body ?? "{}");
  for (const control of source.querySelectorAll("[name]:not([type=radio]), [type=radio]:checked")) {
    const value = valueOf(control);
    if (value === undefined || ("changes" in source.dataset && !changed(control))) continue;
    const [outer, inner] = control.name.split(".");
    fields[outer] = inner ? { ...fields[outer], [inner]: value } : value;
  }
  return fields;
}

function confirmed(button) {
  const dialog = document.getElementById("confirm");
  dialog.querySelector("p").textContent = button.dataset.confirm;
  dialog.querySelector("[value=yes]").textContent = button.ariaLabel ?? button.textContent;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue), { once: true }));
}

/** A form keeps what was typed, and shows its problem beside it. */
export function showProblem(source, words) {
  if (!source.matches("form")) return tell(words, true);
  source.querySelector(".problem")?.remove();
  const problem = element("p", { className: "problem", role: "alert" }, words);
  source.insertBefore(problem, source.querySelector(":scope > .row:last-child"));
  problem.scrollIntoView({ block: "nearest" });
}

/** A job tells its outcome in English, at times with a number first. */
function translated(outcome) {
  const [, count, rest] = outcome.match(/^(\d*)(.*)/s);
  const words = JSON.parse(document.getElementById("toast").dataset.outcomes)[count ? `N${rest}` : rest] ?? outcome;
  return count ? words.replace("N", count) : words;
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

export async function perform(source, button) {
  if (button.ariaBusy || (source.dataset.confirm && !(await confirmed(source)))) return;
  button.ariaBusy = "true";
  try {
    await conclude(source, await call(...source.dataset.call.split(" "), fieldsOf(source)));
  } catch (error) {
    showProblem(source, (error.code === "unauthorised" && source.dataset.unauthorised) || describe(error));
  } finally {
    button.ariaBusy = null;
  }
}

/** What was done on the page before this one. */
export function tellWhatWasDone() {
  tell(sessionStorage.getItem(CARRIED) ?? "");
  sessionStorage.removeItem(CARRIED);
}
