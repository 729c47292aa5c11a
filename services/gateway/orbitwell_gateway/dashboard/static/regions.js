// Having the server draw parts of the page again, without losing the place or the focus.

import { Refusal, refusalOf, send } from "./api.js";

const FOCUSABLE = "a[href], button, input, select, textarea, summary, [tabindex='0']";
let latest = 0;

/** Replaces the elements with these ids. Of requests that overlap, the last one wins. */
export async function redraw(ids, url = location.href, body = undefined) {
  const turn = ++latest;
  const reply = await send(url, body ? "POST" : "GET", body);
  if (reply.redirected) return location.assign(reply.url);
  if (!reply.headers.get("Content-Type")?.startsWith("text/html")) throw await refusalOf(reply);
  const page = new DOMParser().parseFromString(await reply.text(), "text/html");
  if (turn !== latest) return;
  if (!reply.ok && !ids.includes("main")) throw new Refusal("page", page.querySelector("main p")?.textContent ?? "");
  document.querySelector("meta[name=csrf-token]").content = page.querySelector("meta[name=csrf-token]").content;
  for (const id of ids) replace(document.getElementById(id), page.getElementById(id));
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
