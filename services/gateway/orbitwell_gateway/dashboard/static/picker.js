// Choosing another memory, to relate this one to.

import { call, complain, debounced, element } from "./api.js";
import { shortened } from "./shortening.js";

async function search(input) {
  const q = input.value;
  const { items, total } = await call("GET", "memories", { q, limit: 20 });
  if (q !== input.value) return;
  const options = items
    .filter((memory) => memory.id !== input.dataset.picker)
    .map((memory) =>
      element(
        "label",
        { className: "check" },
        element("input", { type: "radio", name: "target", value: memory.id, required: true }),
        element("span", { className: "clamp", dir: "auto" }, shortened([memory.title, memory.text].filter(Boolean).join(": "))),
      ),
    );
  const picks = input.form.querySelector(".picks");
  if (total > items.length) options.push(element("p", { className: "muted" }, picks.dataset.more));
  picks.replaceChildren(...options);
}

const searchSoon = debounced((input) => search(input).catch(complain));

document.addEventListener("input", ({ target }) => target.matches("[data-picker]") && searchSoon(target));
document.addEventListener("click", ({ target }) => {
  if (target.closest("[data-open=relate]")) searchSoon(document.querySelector("[data-picker]"));
});
