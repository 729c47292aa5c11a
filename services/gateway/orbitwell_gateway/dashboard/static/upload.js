// Import by upload. XMLHttpRequest, since `fetch` does not tell how much has been sent.
// When the uploads are through, the form dispatches `imported`. Its `detail.stored` says whether the space has any of it.

import { Refusal, complain, csrfHeader, describe, element, filled, inThisSpace, pageHeaders, send, tell, words } from "./api.js";
import { ofDrop, ofFiles, ofFolder, packed } from "./chosen.js";
import { followIndexing } from "./indexing.js";
import { redraw } from "./regions.js";
import { renewLogin } from "./relogin.js";

const form = document.getElementById("upload");
const chooser = form.querySelector("[type=file]");
const prompt = form.querySelector(".drop b");
const invitation = prompt.textContent;
const TONES = { finished: "good", failed: "bad", stopped: "warm", nothing: "warm" };
let chosen = [];

function setStage(card, stage) {
  const pill = card.querySelector(".pill");
  pill.textContent = pill.dataset[stage];
  pill.className = `pill ${TONES[stage] ?? "accent"}`;
}

function figuresOf(report) {
  const counted = [report.memories, report.turns, report.reminders];
  const [memories, turns, reminders] = counted.map((each) => each.new);
  const known = counted.reduce((sum, each) => sum + each.duplicate, 0);
  return { memories, turns, reminders, revised: report.revised, known, skipped: report.skipped };
}

function showCounts(card, report) {
  const figures = figuresOf(report);
  for (const figure of card.querySelectorAll("[data-figure]")) {
    figure.textContent = figures[figure.dataset.figure].toLocaleString();
  }
  card.querySelector("[data-figure=revised]").parentElement.hidden = !report.revised;
  card.querySelector(".tiles").hidden = false;
  card.querySelector("progress").value = report.read_bytes / (report.total_bytes || 1);
}

function showRemarks(card, remarks, unfolded) {
  const item = ({ kind, words: said, count, places }) =>
    element("li", {}, element("b", {}, `${kind} (${count.toLocaleString()}) `), said, element("br"), element("small", { dir: "auto" }, places.join("; ")));
  card.querySelector("ul").replaceChildren(...remarks.map(item));
  Object.assign(card.querySelector("details"), { hidden: !remarks.length, open: unfolded });
}

function showLinks(card, report) {
  const one = report.memories.new + report.revised === 1;
  const wanted = {
    memory: one && report.last_memory && { id: report.last_memory },
    memories: !one && report.last_memory && (report.source ? { source: report.source } : {}),
    conversations: report.last_turn && { turn: report.last_turn },
    reminders: !report.dry_run && report.reminders.new && {},
  };
  for (const link of card.querySelectorAll("[data-page]")) {
    const params = wanted[link.dataset.page];
    if (params) link.href += `&${new URLSearchParams(params)}${params.turn ? `#turn-${params.turn}` : ""}`;
    else link.remove();
  }
  card.querySelector(".row:has([data-page])")?.removeAttribute("hidden");
}

function stageOf(report) {
  const { memories, turns, reminders, revised, known, skipped } = figuresOf(report);
  if (report.dry_run && !report.stopped) return "tried";
  if (report.stopped) return "stopped";
  return memories + turns + reminders + revised ? "finished" : known && !skipped ? "unchanged" : "nothing";
}

/** The last whole line of the reply: a report, an error, or null while there is neither. */
function lastLine(request) {
  const text = request.responseText;
  const whole = request.status === 200 ? text.slice(0, text.lastIndexOf("\n") + 1).trimEnd() : text;
  try {
    return JSON.parse(whole.slice(whole.lastIndexOf("\n") + 1) || "null");
  } catch {
    return { error: { code: "foreign", said: filled(words.foreign, { status: request.status }) } }; // a proxy's own page
  }
}

/** Once the files have arrived, the server is asked to stop, so that its last report counts all that it stored. */
function transfer(card, upload, options) {
  const [query, body] = packed(upload);
  const request = new XMLHttpRequest();
  const [progress, button] = [card.querySelector("progress"), card.querySelector("button")];
  let arrived = false;
  let asked = false;
  function askToStop() {
    const id = request.getResponseHeader("X-Upload-Id");
    if (!button.disabled || !id || asked) return;
    asked = true;
    send(inThisSpace(`upload?stop=${id}`), "POST").catch(complain);
  }
  button.onclick = () => {
    button.disabled = true;
    setStage(card, "stopping");
    if (arrived) askToStop();
    else request.abort();
  };
  setStage(card, "sending");
  request.upload.onprogress = ({ loaded, total }) => (progress.value = loaded / (total || 1));
  request.upload.onload = () => {
    arrived = true;
    setStage(card, "reading");
    progress.removeAttribute("value");
  };
  request.onprogress = () => {
    const report = lastLine(request);
    if (report?.memories) showCounts(card, report);
    askToStop();
  };
  request.open("POST", inThisSpace(`upload?${new URLSearchParams({ ...options, ...query })}`));
  for (const header of pageHeaders()) request.setRequestHeader(...header);
  request.send(body);
  return new Promise((resolve) => {
    request.onloadend = () => resolve({ status: request.status, last: lastLine(request), aborted: button.disabled && !arrived });
  });
}

async function transferLoggedIn(card, upload, options) {
  const [, token] = csrfHeader();
  const first = await transfer(card, upload, options);
  if (![401, 403].includes(first.status)) return first;
  await renewLogin().catch(complain);
  return csrfHeader()[1] === token ? first : transfer(card, upload, options);
}

/** A file that has changed since it was chosen fails as a lost connection does. */
async function causeOfSilence(upload) {
  const files = upload.file ? [upload.file] : upload.files.map(([, file]) => file);
  const readings = await Promise.allSettled(files.map((file) => file.slice(0, 1).arrayBuffer()));
  return readings.some((each) => each.status === "rejected") ? form.dataset.unreadable : words.offline;
}

async function run(upload, options) {
  const card = document.getElementById("report").content.firstElementChild.cloneNode(true);
  card.querySelector("h2").textContent = upload.name;
  document.getElementById("reports").prepend(card);
  const { last, aborted } = await transferLoggedIn(card, upload, options);
  const stage = aborted ? "stopped" : last?.done && !last.error ? stageOf(last) : "failed";
  const stopped = card.querySelector("button").disabled;
  if (last?.memories) {
    showCounts(card, last);
    showRemarks(card, last.remarks ?? [], stage === "nothing");
    showLinks(card, last);
  }
  if (stage === "failed") {
    const refusal = last?.error && new Refusal(last.error.code, last.error.said ?? last.error.message);
    card.querySelector(".problem").textContent = refusal ? describe(refusal, form) : await causeOfSilence(upload);
  }
  setStage(card, stage);
  card.querySelector("progress").remove();
  card.querySelector("button").remove();
  const held = last?.memories && !last.dry_run && Object.entries(figuresOf(last)).some(([name, n]) => n && name !== "skipped");
  return { stopped, stored: Boolean(held) };
}

const holdThePage = (event) => event.preventDefault();

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const options = { ...Object.fromEntries(new FormData(form)), dry_run: form.elements.dry_run.checked };
  const button = form.querySelector("button.primary");
  let stored = false;
  button.disabled = true;
  addEventListener("beforeunload", holdThePage);
  for (const upload of chosen) {
    const outcome = await run(upload, options);
    stored ||= outcome.stored;
    if (outcome.stopped) break;
  }
  removeEventListener("beforeunload", holdThePage);
  button.disabled = false;
  form.dispatchEvent(new CustomEvent("imported", { bubbles: true, detail: { stored } }));
  await redraw(["indexing"]).catch(complain);
  followIndexing("indexing");
});

followIndexing("indexing");

function choose(uploads) {
  chosen = uploads.filter((each) => each.file || each.files.length);
  if (chosen.length < uploads.length) tell(form.dataset.empty, true);
  chooser.required = !chosen.length;
  prompt.textContent = chosen.map((each) => each.name).join(", ") || invitation;
}

function chooseInstead(uploads) {
  chooser.value = "";
  choose(uploads);
}

const nameOfSeveral = (files) => filled(form.dataset.several, { name: files[0].name, n: files.length - 1 });
const chooseFiles = () => choose(ofFiles([...chooser.files], nameOfSeveral));

chooser.addEventListener("change", chooseFiles);
chooseFiles(); // they may have been chosen before this script came
form.querySelector("[data-folder]").addEventListener("click", () => {
  const folders = element("input", { type: "file", webkitdirectory: true });
  folders.onchange = () => chooseInstead(ofFolder([...folders.files]));
  folders.click();
});
chooser.addEventListener("drop", (event) => {
  event.preventDefault();
  ofDrop(event.dataTransfer, nameOfSeveral).then(chooseInstead, () => tell(form.dataset.unreadable, true));
});
chooser.addEventListener("dragover", (event) => event.preventDefault());
for (const type of ["dragenter", "dragleave", "drop"]) {
  chooser.addEventListener(type, () => chooser.parentElement.classList.toggle("over", type === "dragenter"));
}
