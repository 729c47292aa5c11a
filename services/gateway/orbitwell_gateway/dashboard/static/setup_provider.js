// Set-up's provider step: choosing one, testing it, and the switch for background work.

import { call, describe, element, filled, tell } from "./api.js";
import { offerModels } from "./models.js";
import { clearProblem, showProblem } from "./problems.js";

const byId = (id) => document.getElementById(id);
const words = JSON.parse(byId("findings").dataset.words);
const [form, background] = [byId("provider"), byId("background")];
// A provider that has no list, or is not running yet, may still be the right one.
const WORTH_SAVING = ["no_list", "no_models", "unreachable", "silent", "refused"];

function say(within, text, tone = "", models = []) {
  const place = within.querySelector(".trial");
  place.hidden = false;
  place.dataset.tone = tone;
  place.querySelector("p").textContent = text;
  place.querySelector("details").hidden = !models.length;
  place.querySelector("ul").replaceChildren(...models.map((name) => element("li", { className: "chip" }, name)));
}

/** Gives the trial, or null if the gateway did not make one. */
async function test(within, button, path, fields) {
  if (button.ariaBusy) return null;
  button.ariaBusy = "true";
  say(within, words.testing);
  try {
    const trial = await call("POST", path, fields);
    const text = words[trial.finding].split("|").at(trial.models.length === 1 ? 0 : -1);
    const said = filled(text, { n: trial.models.length, detail: trial.detail });
    say(within, said, trial.finding === "works" ? "good" : "bad", trial.models);
    return trial;
  } catch (error) {
    say(within, describe(error), "bad");
    return null;
  } finally {
    button.ariaBusy = null;
  }
}

function arrange() {
  const { base_url: address, key, protocol } = form.elements;
  const preset = form.querySelector("[name=preset]:checked");
  byId("particulars").hidden = !preset;
  if (!preset) return;
  protocol.closest(".field").hidden = Boolean(preset.value);
  Object.assign(byId("keys-page"), { hidden: !preset.dataset.keys, href: preset.dataset.keys });
  byId("keyless").hidden = Boolean(preset.dataset.keys);
  const typed = address.value.trim();
  key.placeholder = typed && typed.replace(/\/+$/, "") === form.dataset.saved ? form.dataset.kept : "";
  byId("unencrypted").hidden = !/^http:\/\/(?!(localhost|127\.[\d.]+|\[::1\])([:/]|$))./i.test(typed);
  for (const stale of [form.querySelector(".trial"), byId("longer"), byId("anyway")]) stale.hidden = true;
}

async function save(anyway) {
  const trial = await test(form, byId("save"), "/api/v1/provider", { ...Object.fromEntries(new FormData(form)), anyway });
  if (trial?.saved) {
    form.reset();
    return location.reload();
  }
  byId("anyway").hidden = !WORTH_SAVING.includes(trial?.finding);
  Object.assign(byId("longer"), { hidden: trial?.finding !== "needs_v1", value: trial?.detail });
}

async function testTheSaved() {
  const trial = await test(byId("saved"), byId("again"), "/api/v1/provider/test");
  if (trial && background) offerModels(background.elements.model, trial.models, background.elements.model.value);
}

async function switchBackground(event) {
  const { on, model } = background.elements;
  if (event.target !== on && !on.checked) return;
  clearProblem(background);
  const name = model.value.trim();
  try {
    if (on.checked && !name) {
      showProblem(background, background.dataset.needs);
      model.focus();
    } else {
      await call("POST", "/api/v1/provider/background", { model: on.checked ? name : null });
      on.defaultChecked = on.checked;
      tell(on.checked ? background.dataset.on : background.dataset.off);
    }
  } catch (error) {
    showProblem(background, error);
  }
  // The switch shows what is in force.
  on.checked = on.defaultChecked;
}

if (form) {
  form.addEventListener("input", ({ target }) => {
    if (target.name === "preset") {
      const { base_url: address, key, protocol } = form.elements;
      // A key that was typed for one provider is not sent to the next.
      [address.value, protocol.value, key.value] = [target.dataset.url, target.dataset.protocol, ""];
    }
    arrange();
  });
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    save(false);
  });
  byId("anyway").addEventListener("click", () => save(true));
  byId("longer").addEventListener("click", ({ target }) => {
    form.elements.base_url.value = target.value;
    save(false);
  });
  arrange();
}
background?.addEventListener("change", switchBackground);
background?.addEventListener("submit", (event) => event.preventDefault());
byId("again")?.addEventListener("click", testTheSaved);
if (byId("again")) testTheSaved();
