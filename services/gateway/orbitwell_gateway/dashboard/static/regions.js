// Having the server draw parts of the page again, without losing the place or the focus.

import { Refusal, describe, inThisSpace, refusalOf, send } from "./api.js";

const FOCUSABLE = "a[href], button, input, select, textarea, summary, [tabindex='0']";
const latest = new Map();

async function fetchPage(url, body) {
  const reply = await send(inThisSpace(url), body ? "POST" : "GET", body);
  if (!reply.headers.get("Content-Type")?.startsWith("text/html")) throw await refusalOf(reply);
  return [reply, new DOMParser().parseFromString(await reply.text(), "text/html")];
}

const refusalIn = (page) => new Refusal("page", page.querySelector("main p")?.textContent ?? "");

/** This page as the server would draw it now. What it showed may be gone from it. */
export async function presentPage() {
  const [reply, page] = await fetchPage(location.href);
  if (reply.redirected) throw new Refusal("unauthorised", "");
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
  if (!reply.ok && !ids.includes("main")) throw refusalIn(page);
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
  region.replaceChildren(...fresh.childNodes);
  region.querySelectorAll(".scroll").forEach((each, n) => (each.scrollLeft = scrolled[n] ?? 0));
  if (place < 0) return;
  const visible = [...region.querySelectorAll(FOCUSABLE)].slice(0, place + 1).findLast((each) => each.offsetParent);
  (document.getElementById(focused.id) ?? visible ?? region).focus({ preventScroll: true });
}
