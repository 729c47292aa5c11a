// The dialog that lists what an erasure will take, and the notice of what it has left.

import { complain } from "./api.js";
import { perform } from "./calls.js";
import { fieldsIn } from "./fields.js";
import { showProblem } from "./problems.js";
import { redraw } from "./regions.js";

const CARRIED = "orbitwell.stayed";
const dialog = document.getElementById("erase");

export async function showThePlan(button) {
  button.ariaBusy = "true";
  await redraw(["erase"], button.dataset.erase).then(() => dialog.showModal(), complain);
  button.ariaBusy = null;
}

/** What is chosen may take more along, so nothing can be erased until that has been listed too. */
export function planAgain(form) {
  form.querySelector(".primary").disabled = true;
  redraw(["erase"], form.dataset.plan, fieldsIn(form)).catch((error) => showProblem(form, error));
}

export async function erase(form, button) {
  const spared = [...form.querySelectorAll("[name='also[]']:not(:checked)")].map((box) => box.value);
  const reply = await perform(form, button);
  if (!reply) return;
  dialog.replaceChildren();
  const stayed = [...new Set([...spared, ...(reply.kept ?? []), ...(reply.source_turns ?? [])])];
  sessionStorage.setItem(CARRIED, JSON.stringify(stayed));
  if (!form.dataset.then) await tellWhatStayed();
}

export async function tellWhatStayed() {
  const stayed = JSON.parse(sessionStorage.getItem(CARRIED) ?? "[]");
  sessionStorage.removeItem(CARRIED);
  if (!stayed.length) return;
  await redraw(["stayed"], "erasure", { stayed }).catch(complain);
  document.getElementById("stayed")?.focus();
}
