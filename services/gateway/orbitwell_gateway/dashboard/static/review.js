// Choosing several proposals, to decide them at once.

/** It outlasts a redraw, as after one proposal has been decided by itself. */
const chosen = new Set();

const boxes = () => [...document.querySelectorAll("[data-proposal]")];

function show() {
  const all = document.getElementById("choose-all");
  const listed = new Set(boxes().map((box) => box.dataset.proposal));
  for (const id of chosen) if (!listed.has(id)) chosen.delete(id);
  if (!all) return;
  for (const box of boxes()) box.checked = chosen.has(box.dataset.proposal);
  all.checked = chosen.size === listed.size;
  all.indeterminate = chosen.size > 0 && !all.checked;
  const count = document.getElementById("chosen");
  count.textContent = chosen.size ? count.dataset.words.replace("{n}", chosen.size) : "";
  for (const button of document.querySelectorAll("[data-decide]")) {
    button.disabled = !chosen.size;
    button.dataset.body = JSON.stringify({ ids: [...chosen], decision: button.dataset.decide });
  }
}

document.addEventListener("change", ({ target }) => {
  const changed = target.id === "choose-all" ? boxes() : boxes().filter((box) => box === target);
  for (const box of changed) chosen[target.checked ? "add" : "delete"](box.dataset.proposal);
  show();
});

new MutationObserver(show).observe(document.getElementById("main"), { childList: true });
show();
