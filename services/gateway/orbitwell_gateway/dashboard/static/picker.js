// Choosing another memory, to relate this one to.

import { call, complain, debounced, element } from "./api.js";

async function search(input) {
  const q = input.value;
  const { items } = await call("GET", "memories", { q, limit: 20 });
  if (q !== input.value) return;
  const options = items
    .filter((memory) => memory.id !== input.dataset.picker)
    .map((memory) =>
      element(
        "label",
        { className: "check" },
        element("input", { type: "radio", name: "target", value: memory.id, required: true }),
        element("span", { className: "clamp", dir: "auto" }, memory.text.slice(0, 300)),
      ),
    );
  input.form.querySelector(".picks").replaceChildren(...options);
}

const searchSoon = debounced((input) => search(input).catch(complain));

document.addEventListener("input", ({ target }) => target.matches("[data-picker]") && searchSoon(target));
document.addEventListener("click", ({ target }) => {
  if (target.closest("[data-open=relate]")) searchSoon(document.querySelector("[data-picker]"));
});
