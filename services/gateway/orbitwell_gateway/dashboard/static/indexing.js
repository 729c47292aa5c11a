// The work that follows an import, which is drawn again for as long as there is some.

import { complain } from "./api.js";
import { redraw } from "./regions.js";

const PAUSE_MILLISECONDS = 2000;
let following = false;

/** The server knows only what is left, so the bar starts from the most that this page has seen. */
export async function followIndexing(region) {
  if (following) return;
  following = true;
  let most = 1;
  for (let shown; (shown = document.querySelector("#indexing [data-left]")); ) {
    most = Math.max(most, shown.dataset.left);
    const bar = shown.querySelector("progress");
    if (bar) bar.value = 1 - shown.dataset.left / most;
    await new Promise((resolve) => setTimeout(resolve, PAUSE_MILLISECONDS));
    await redraw([region]).catch(complain);
  }
  following = false;
}
