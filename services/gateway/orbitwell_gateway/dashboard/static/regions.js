// Having the server draw parts of the page again, without losing the place, the focus or what was typed.
//
// An element with an id and `data-keep` belongs to a script, and stays as it is.

import { Refusal, describe, inThisSpace, refusalOf, send, words } from "./api.js";
import { carryDrafts } from "./drafts.js";

const FOCUSABLE = "a[href], button, input, select, textarea, summary, [tabindex='0']";
const latest = new Map();

async function fetchPage(url, body) {
  const reply = await send(inThisSpace(url), body ? "POST" : "GET", body);
  if (!reply.headers.get("Content-Type")?.startsWith("text/html")) throw await refusalOf(reply);
  const page = new DOMParser().parseFromString(await reply.text().catch(() => ""), "text/html");
  if (!page.getElementById("toast")) throw reply.ok ? new Refusal("offline", words.offline) : await refusalOf(reply);
  return [reply, page];
}

const refusalIn = (page) => {
  const { dataset, textContent } = page.getElementById("failure");
  return new Refusal(dataset.code, textContent);
};

/** This page as the server would draw it now. What it showed may be gone from it. */
export async function presentPage() {
  const [reply, page] = await fetchPage(location.href);
  if (!reply.ok && reply.status !== 404) throw refusalIn(page);
  return page;
}

/** Replaces the elements with these ids. Of requests for them that overlap, the last one wins. */
export async function redraw(ids, url = location.href, body = undefined) {
  const turn = Symbol();
  latest.set(ids[0], turn);
  const [reply, page] = await fetchPage(url, body);
  if (reply.redirected) return location.assign(reply.url);
  if (turn !== latest.get(ids[0])) return;
  // A page whose subject is gone says so. Any other failure leaves it, with what was typed in it.
  if (!reply.ok && !(reply.status === 404 && ids.includes("main"))) throw refusalIn(page);
  document.querySelector("meta[name=csrf-token]").content = page.querySelector("meta[name=csrf-token]").content;
  for (const id of ids) replace(document.getElementById(id), page.getElementById(id));
  if (ids.includes("main")) fetchTheSlowParts();
}

/** A region with `data-later` is filled from that address. */
export function fetchTheSlowParts() {
  for (const region of document.querySelectorAll("[data-later]")) {
    redraw([region.id], region.dataset.later).catch((error) => (region.textContent = describe(error)));
  }
}

function replace(region, fresh) {
  if (!region || !fresh) return;
  const focused = document.activeElement;
  const place = [...region.querySelectorAll(FOCUSABLE)].indexOf(focused);
  const scrolled = [...region.querySelectorAll(".scroll")].map((each) => each.scrollLeft);
  const caret = [focused.selectionStart, focused.selectionEnd];
  const dialog = region.querySelector("dialog[open][id]");
  const successors = carryDrafts(region, fresh);
  carryFolds(region, fresh);
  for (const kept of region.querySelectorAll("[id][data-keep]")) fresh.querySelector(`#${CSS.escape(kept.id)}`)?.replaceWith(kept);
  region.replaceChildren(...fresh.childNodes);
  if (dialog) document.getElementById(dialog.id)?.showModal();
  region.querySelectorAll(".scroll").forEach((each, n) => (each.scrollLeft = scrolled[n] ?? 0));
  if (place < 0) return;
  const visible = [...region.querySelectorAll(FOCUSABLE)].slice(0, place + 1).findLast((each) => each.offsetParent);
  const same = focused.isConnected ? focused : successors.get(focused);
  (same?.offsetParent ? same : (document.getElementById(focused.id) ?? visible ?? region)).focus({ preventScroll: true });
  if (typeof caret[0] === "number") same?.setSelectionRange(...caret);
}

/** Sections stay unfolded. Those with the same heading go by their order, unless one of them has come or gone. */
function carryFolds(region, fresh) {
  const [before, after] = [region, fresh].map((each) =>
    Map.groupBy(each.querySelectorAll("details"), (fold) => fold.id || fold.querySelector("summary")?.textContent),
  );
  for (const [heading, folds] of after) {
    const earlier = before.get(heading);
    if (earlier?.length === folds.length) folds.forEach((fold, n) => (fold.open ||= earlier[n].open));
  }
}
