// Set-up's client step: a new token in what there is to paste, and a mark when its first request arrives.

import { call, complain } from "./api.js";
import { redraw } from "./regions.js";
import { offerTheZone } from "./zone.js";

const PAUSE_MILLISECONDS = 1500;
const form = document.getElementById("client");
const panels = [...document.querySelectorAll("[data-client]")];

async function awaitFirstRequest(id, line) {
  let token = {};
  while (token && !token.first_used) {
    await new Promise((resolve) => setTimeout(resolve, PAUSE_MILLISECONDS));
    // While the gateway restarts, as it must for `--host`, nothing is known and the wait goes on.
    const listed = await call("GET", "/api/v1/tokens").catch(() => null);
    if (listed) token = listed.items.find((each) => each.id === id);
  }
  if (token) {
    line.firstElementChild.classList.add("lit");
    line.lastElementChild.textContent = line.dataset.arrived;
  } else line.remove();
  await redraw(["made", "stages", "onward"]);
}

async function makeToken(panel, button) {
  const { name } = form.querySelector(":checked").dataset;
  button.disabled = true;
  try {
    await offerTheZone();
    const made = await call("POST", "/api/v1/tokens", { name, space: document.documentElement.dataset.space });
    for (const text of panel.querySelectorAll("pre")) text.textContent = text.textContent.replace(form.dataset.mark, made.token);
    button.parentElement.hidden = true;
    panel.querySelector("[data-made]").hidden = false;
    panel.focus();
    await awaitFirstRequest(made.id, panel.querySelector(".arrival"));
  } finally {
    button.disabled = false;
  }
}

form.addEventListener("change", () => {
  for (const panel of panels) panel.hidden = panel.dataset.client !== form.elements.client.value;
  panels.find((panel) => !panel.hidden).scrollIntoView({ block: "nearest" });
});
for (const panel of panels) {
  const button = panel.querySelector("[data-make]");
  button.addEventListener("click", () => makeToken(panel, button).catch(complain));
}
