// What every page does. Listeners are on the document, so that they outlast a region that is drawn again.

import { complain, debounced, sendOnce, tell, words } from "./api.js";
import { perform, tellWhatWasDone } from "./calls.js";
import { guardAgainstDoubles } from "./doubles.js";
import { discardDraft, reloadWithDrafts, typeTheDraftsAgain } from "./drafts.js";
import { erase, planAgain, showThePlan, tellWhatStayed } from "./erasing.js";
import { checkFormsInWords, clearProblem, showProblem } from "./problems.js";
import { fetchTheSlowParts, redraw } from "./regions.js";
import { setCookie, tellTheZone } from "./zone.js";

function on(type, selector, react) {
  document.addEventListener(type, (event) => {
    const target = event.target.closest?.(selector);
    if (target) react(target, event);
  });
}

function onSubmit(selector, react) {
  on("submit", selector, (form, event) => {
    event.preventDefault();
    react(form, event.submitter ?? form);
  });
}

function filter(form) {
  const url = `?${new URLSearchParams([...new FormData(form)].filter(([, value]) => value))}`;
  history.replaceState(null, "", url);
  redraw([form.dataset.filter], url).catch(complain);
}

async function ask(form, button) {
  button.ariaBusy = "true";
  clearProblem(form);
  await redraw([form.dataset.ask], location.href, Object.fromEntries(new FormData(form))).catch((error) => showProblem(form, error));
  button.ariaBusy = null;
}

async function copy(text) {
  getSelection().selectAllChildren(text);
  // Over plain HTTP from another machine there is no clipboard, and the selection has to do.
  const copied = await navigator.clipboard?.writeText(text.textContent).then(() => true, () => false);
  tell(copied ? words.copied : words.selected);
}

/** One that every page has waits in a template, so that its fields are not taken for the page's own. */
function openDialog(id) {
  const found = document.getElementById(id);
  if (found.matches("template")) found.replaceWith(found.content);
  document.getElementById(id).showModal();
}

/** Escape only closes a dialog, since it may have been meant for an input method. */
function cancel(dialog) {
  for (const form of dialog.querySelectorAll("form")) {
    discardDraft(form);
    clearProblem(form);
  }
  dialog.close();
}

const filterSoon = debounced(filter);

guardAgainstDoubles();
checkFormsInWords();
onSubmit("form[data-call]:not([data-plan])", perform);
onSubmit("form[data-plan]", erase);
on("change", "form[data-plan]", planAgain);
on("click", "[data-erase]", showThePlan);
onSubmit("form[data-filter]", filter);
onSubmit("form[data-ask]", ask);
on("click", "button[data-call]", (button) => perform(button, button));
on("click", "[data-open]", (button) => openDialog(button.dataset.open));
on("click", "[data-close]", (button) => cancel(button.closest("dialog")));
on("click", "[data-copy]", (button) => copy(button.nextElementSibling));

on("change", "form[data-switcher]", (form) => {
  form.submit();
  // This page goes on writing to its own space, if Back brings it out of the cache or if leaving it is called off.
  form.reset();
});

on("input", "form[data-filter]", (form, event) => {
  // A search by meaning has to embed its words, and so waits for Enter.
  const waits = event.target.type === "search" && form.elements.by?.value === "meaning";
  if (!waits && !event.isComposing) filterSoon(form);
});
on("compositionend", "form[data-filter]", (form) => form.elements.by?.value !== "meaning" && filterSoon(form));

on("click", "[data-example]", (button) => {
  const form = document.querySelector("form[data-ask]");
  form.elements.prompt.value = button.textContent;
  form.requestSubmit();
});

on("change", "[data-cookie]", (select) => {
  setCookie(select.dataset.cookie, select.value);
  if (select.dataset.cookie === "orbitwell_theme") document.documentElement.dataset.theme = select.value;
  else reloadWithDrafts();
});

on("click", "[data-refuse]", (button) => {
  setCookie(button.dataset.refuse, "1");
  button.closest(".notice").remove();
});

on("keydown", "textarea, form input", (area, event) => {
  // An input method confirms its word with Enter too; Safari tells that only by the key code.
  if (event.key !== "Enter" || event.isComposing || event.keyCode === 229) return;
  if (event.ctrlKey || event.metaKey || ("enter" in area.dataset && !event.shiftKey)) {
    event.preventDefault();
    area.form.requestSubmit();
  }
});

on("keydown", "body", (_, event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.closest("input, textarea, select, dialog")) return;
  const search = event.key === "/" && document.querySelector("[role=search] [type=search], textarea[data-enter]");
  const opener = event.key === "n" && document.querySelector("[data-open=new]");
  if (search || opener) event.preventDefault();
  if (search) search.focus();
  if (opener) opener.click();
});

// An address without a space means the one last used, which another tab may change before Back or a reload.
const address = new URL(location.href);
if (document.getElementById("menu") && !address.searchParams.get("space")) {
  address.searchParams.set("space", document.documentElement.dataset.space);
  history.replaceState(null, "", address);
}

// A one-time link that a logged-in browser has no use for is used up all the same.
if (location.hash.startsWith("#key=") && !document.getElementById("login")) {
  const key = new URLSearchParams(location.hash.slice(1)).get("key");
  history.replaceState(null, "", location.pathname + location.search);
  sendOnce("../auth/login", "POST", { key }).then((reply) => reply.ok && location.reload(), complain);
}
// Not `scrollIntoView`, which would also make the Tab key start from there.
const current = document.querySelector("#menu [aria-current]");
if (current) current.parentElement.scrollTop = current.offsetTop - current.parentElement.clientHeight;
// By then the page's own scripts are listening.
document.addEventListener("DOMContentLoaded", typeTheDraftsAgain);
tellTheZone();
tellWhatWasDone();
tellWhatStayed();
fetchTheSlowParts();
