// Set-up's last step, which is drawn again for as long as facts are being found.

import { complain } from "./api.js";
import { redraw } from "./regions.js";

const PAUSE_MILLISECONDS = 2000;

async function follow() {
  while (document.querySelector("[data-reading]")) {
    await new Promise((resolve) => setTimeout(resolve, PAUSE_MILLISECONDS));
    await redraw(["known"]).catch(complain);
  }
}

follow();
