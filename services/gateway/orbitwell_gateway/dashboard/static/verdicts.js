// Useful, Wrong and their undo, and the search for something that a prompt should have brought.

import { call, complain, tell } from "./api.js";
import { redraw } from "./regions.js";

const account = () => document.querySelector("[data-asked]").dataset;
const asked = () => JSON.parse(account().asked);
const missed = () => document.getElementById("missing").elements.missed;
const findMissed = (words) => redraw(["missed"], "playground", { ...asked(), missed: words });

let busy = false;

/** A trial is tried again, to show what the verdict has changed. A real prompt stays as it was decided. */
async function judge(button) {
  const row = button.parentElement;
  const { verdict, done } = (button.ariaPressed === "true" ? row.querySelector("[data-verdict=undo]") : button).dataset;
  const words = missed().value;
  await call("POST", "feedback", { query: asked().prompt, recall_id: account().recall, [verdict]: [row.dataset.id] });
  await redraw(["results"], location.href, "trial" in account() ? asked() : undefined);
  if (words) await findMissed((missed().value = words));
  tell(done);
}

document.addEventListener("click", async ({ target }) => {
  const button = target.closest("[data-verdict]");
  if (!button || busy) return;
  busy = button.ariaBusy = true;
  await judge(button).catch(complain);
  busy = button.ariaBusy = null;
});

document.addEventListener("submit", (event) => {
  if (event.target.id !== "missing") return;
  event.preventDefault();
  findMissed(missed().value).catch(complain);
});
