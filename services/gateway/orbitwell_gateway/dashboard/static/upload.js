// Import by upload. XMLHttpRequest, since `fetch` does not tell how much has been sent.

import { csrfHeader, element, inThisSpace } from "./api.js";

const form = document.getElementById("upload");
const chooser = form.querySelector("[type=file]");
const prompt = form.querySelector(".drop b");
const invitation = prompt.textContent;
const TONES = { finished: "good", tried: "good", failed: "bad", stopped: "warm" };

function setStage(card, stage) {
  const pill = card.querySelector(".pill");
  pill.textContent = pill.dataset[stage];
  pill.className = `pill ${TONES[stage] ?? "accent"}`;
}

function show(card, report) {
  const counted = [report.memories, report.turns, report.reminders];
  const [memories, turns, reminders] = counted.map((each) => each.new);
  const known = counted.reduce((sum, each) => sum + each.duplicate, 0);
  const figures = { memories, turns, reminders, known, skipped: report.skipped };
  for (const figure of card.querySelectorAll("[data-figure]")) {
    figure.textContent = figures[figure.dataset.figure].toLocaleString();
  }
  const notes = [
    ...report.skips.map((skip) => `${skip.place}: ${skip.cause}`),
    ...Object.entries({ ...report.left_out, ...report.notices }).map(([words, count]) => `${words} (${count})`),
  ];
  card.querySelector("ul").replaceChildren(...notes.map((note) => element("li", {}, note)));
  card.querySelector("details").hidden = !notes.length;
  card.querySelector(".tiles").hidden = false;
  card.querySelector("progress").value = report.read_bytes / (report.total_bytes || 1);
}

/** The last whole line of the reply: a report, an error, or null while there is neither. */
function lastLine(request) {
  const text = request.responseText;
  const whole = request.status === 200 ? text.slice(0, text.lastIndexOf("\n") + 1).trimEnd() : text;
  try {
    return JSON.parse(whole.slice(whole.lastIndexOf("\n") + 1) || "null");
  } catch {
    return { error: { message: `HTTP ${request.status}` } }; // a proxy's own page
  }
}

function upload(file, options) {
  const card = document.getElementById("report").content.firstElementChild.cloneNode(true);
  const progress = card.querySelector("progress");
  const request = new XMLHttpRequest();
  let stopped = false;
  card.querySelector("h2").textContent = file.name;
  card.querySelector("button").onclick = () => request.abort();
  document.getElementById("reports").prepend(card);
  setStage(card, "sending");

  request.onabort = () => (stopped = true);
  request.upload.onprogress = ({ loaded, total }) => (progress.value = loaded / (total || 1));
  request.upload.onload = () => {
    setStage(card, "reading");
    progress.removeAttribute("value");
  };
  request.onprogress = () => {
    const report = lastLine(request);
    if (report && !report.error) show(card, report);
  };
  request.open("POST", inThisSpace(`upload?${new URLSearchParams({ ...options, name: file.name })}`));
  request.setRequestHeader(...csrfHeader());
  request.send(file);
  return new Promise((resolve) => {
    request.onloadend = () => {
      const last = lastLine(request);
      if (last?.done) show(card, last);
      else if (!stopped) {
        card.querySelector(".problem").textContent = last?.error?.message ?? document.getElementById("toast").dataset.offline;
      }
      setStage(card, stopped ? "stopped" : !last?.done ? "failed" : last.dry_run ? "tried" : "finished");
      progress.remove();
      card.querySelector("button").remove();
      resolve(stopped);
    };
  });
}

const holdThePage = (event) => event.preventDefault();

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const options = { ...Object.fromEntries(new FormData(form)), dry_run: form.elements.dry_run.checked };
  const button = form.querySelector("button");
  button.disabled = true;
  addEventListener("beforeunload", holdThePage);
  for (const file of [...chooser.files]) {
    if (await upload(file, options)) break;
  }
  removeEventListener("beforeunload", holdThePage);
  button.disabled = false;
  form.dispatchEvent(new CustomEvent("imported", { bubbles: true }));
});

chooser.addEventListener("change", () => {
  prompt.textContent = [...chooser.files].map((file) => file.name).join(", ") || invitation;
});
for (const type of ["dragenter", "dragleave", "drop"]) {
  chooser.addEventListener(type, () => chooser.parentElement.classList.toggle("over", type === "dragenter"));
}
