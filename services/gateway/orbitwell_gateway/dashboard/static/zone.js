// The browser's time zone. zones.py says what the server does with it.

import { complain, inThisSpace, refusalOf, send } from "./api.js";
import { redraw } from "./regions.js";

const here = Intl.DateTimeFormat().resolvedOptions().timeZone;

export function setCookie(name, value) {
  document.cookie = `${name}=${encodeURIComponent(value)}; path=/; max-age=31536000; samesite=lax`;
}

export function tellTheZone() {
  const known = document.cookie.split("; ").includes(`orbitwell_zone=${encodeURIComponent(here)}`);
  setCookie("orbitwell_zone", here);
  if (!known && here !== "UTC" && document.getElementById("zone-offer")) redraw(["zone-offer"]).catch(complain);
}

/** Comes before a write, so that a space that is still empty reads its first times in the browser's zone. */
export async function offerTheZone() {
  if (!("mayBeEmpty" in document.documentElement.dataset)) return;
  const reply = await send(inThisSpace("zone"), "POST");
  if (!reply.ok) throw await refusalOf(reply);
}

/** Writes times in a space's zone, and names it unless it is the reader's. */
export function clockIn(timeZone, style = {}) {
  const now = new Date();
  const foreign = now.toLocaleString("en", { timeZone }) !== now.toLocaleString("en");
  const timeStyle = foreign ? "long" : "medium";
  return new Intl.DateTimeFormat(document.documentElement.lang, { ...style, timeStyle, hourCycle: "h23", timeZone });
}
