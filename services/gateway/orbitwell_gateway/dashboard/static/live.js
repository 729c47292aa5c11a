// The system page: figures that keep themselves fresh, and the space's events as they come. Their content is not asked for.

import { Refusal, call, describe, element, filled, words } from "./api.js";
import { redraw } from "./regions.js";
import { clockIn } from "./zone.js";

const KEPT = 200;
const FIGURES_MILLISECONDS = 5000;
const PATIENCE_MILLISECONDS = 15_000;
const list = document.getElementById("events");
const pause = document.getElementById("pause");
const clock = clockIn(list.dataset.zone);

const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** Does `work` again and again while someone is looking. While the gateway is away it keeps trying. */
async function repeat(work, rest) {
  for (;;) {
    await sleep(rest);
    while (document.hidden || pause.ariaPressed === "true") await sleep(300);
    try {
      await work();
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      // Or the dialog that was just cancelled would come back.
      if (error.code === "logged_out") pause.ariaPressed = "true";
      await sleep(FIGURES_MILLISECONDS);
    }
  }
}

let answered = new Date();

/** The last verdict is taken away, since nothing is known any more. */
function showSilence(cause) {
  const notice = document.getElementById("silent");
  notice.querySelector("p").textContent = `${cause} ${filled(notice.dataset.words, { time: clock.format(answered) })}`;
  notice.hidden = false;
  document.getElementById("verdict")?.remove();
  for (const pill of document.querySelectorAll("#figures .pill")) pill.replaceWith("?");
}

async function refreshTheFigures() {
  // A server that hangs refuses nothing.
  const waiting = setTimeout(showSilence, PATIENCE_MILLISECONDS, words.offline);
  try {
    await redraw(["figures"]);
    answered = new Date();
    document.getElementById("silent").hidden = true;
  } catch (error) {
    showSilence(describe(error));
    throw error;
  } finally {
    clearTimeout(waiting);
  }
}

function add(event, stream) {
  const detail = event.data?.reason ?? event.data?.outcome ?? event.about[0] ?? event.data?.id ?? "";
  const time = element("time", { dateTime: event.time }, clock.format(new Date(event.time)));
  const row = element("li", { className: stream }, time, element("b", {}, event.type), element("span", {}, detail));
  const older = [...list.children].find((each) => Date.parse(each.firstChild.dateTime) <= Date.parse(event.time));
  list.insertBefore(row, older ?? null);
  list.children[KEPT]?.remove();
}

for (let [stream, after] of Object.entries(JSON.parse(list.dataset.from))) {
  repeat(async () => {
    const page = await call("GET", "events", { stream, after, wait: 20, limit: KEPT });
    if (pause.ariaPressed === "true") return;
    for (const event of page.items) add(event, stream);
    after = page.position;
  }, 200);
}
repeat(refreshTheFigures, FIGURES_MILLISECONDS);
pause.addEventListener("click", () => (pause.ariaPressed = pause.ariaPressed !== "true"));
