// The chat page. The chat is kept for the life of the tab, so that a reload does not lose it.

import { call, complain, describe, tell } from "./api.js";
import { ChatFailure, ask } from "./chat_stream.js";
import { offerModels } from "./models.js";
import { redraw } from "./regions.js";
import { offerTheZone } from "./zone.js";

const KEPT = `orbitwell.chat.${document.documentElement.dataset.space}`;
const MODEL = "orbitwell.model";
const NEAR_THE_END_PIXELS = 160;
const TOP_BAR_PIXELS = 72;
// What a round leaves behind is written after it, and later still if it was stopped.
const LOOK_AGAIN_MILLISECONDS = [0, 700, 3000];
const STEPS_AT_ONCE = 100;

const byId = (id) => document.getElementById(id);
const [form, list] = [byId("say"), byId("rounds")];
const words = JSON.parse(list?.dataset.words ?? "{}");
let chat, answering;

function newChat() {
  // Not `randomUUID`, which plain HTTP from another machine lacks.
  return { session: `page-${crypto.getRandomValues(new Uint32Array(3)).join("-")}`, rounds: [], draft: "" };
}

function keep() {
  // A reply that is on its way ends with the page.
  const last = chat.rounds.at(-1);
  const unanswered = last && !last.reply ? last.prompt : "";
  const rounds = chat.rounds.filter((round) => round.reply).map((round) => ({ ...round, note: answering && round === last ? "stopped" : round.note }));
  sessionStorage.setItem(KEPT, JSON.stringify({ ...chat, rounds, draft: [unanswered, form.elements.prompt.value].filter(Boolean).join("\n") }));
}

/** Follows the end of the page, unless the reader has scrolled away, but never past the start of the last round. */
function following(change) {
  const page = document.documentElement;
  const atTheEnd = page.scrollHeight - scrollY - innerHeight < NEAR_THE_END_PIXELS;
  const changed = change();
  const follow = () => atTheEnd && scrollBy(0, Math.max(0, (list.lastChild?.getBoundingClientRect().top ?? 0) - TOP_BAR_PIXELS));
  return changed instanceof Promise ? changed.then(follow) : follow();
}

function draw(round, article) {
  article.querySelector(".asked").textContent = round.prompt;
  article.querySelector(".answer p").textContent = round.reply;
  article.querySelector(".answer small").textContent = words[round.note] ?? "";
  if (round.step) article.querySelector("aside").id = `step-${round.step}`;
  return article;
}

const add = (round) => list.appendChild(draw(round, byId("round").content.firstElementChild.cloneNode(true)));

async function showReminders(rounds) {
  const steps = rounds.map((round) => round.step);
  await following(() => redraw(steps.map((step) => `step-${step}`), location.href, { steps }));
  showVerdicts();
}

const roundOf = (button) => chat.rounds.find((round) => round.step === button.parentElement.dataset.step);

function showVerdicts() {
  for (const button of list.querySelectorAll("[data-verdict]")) {
    button.ariaPressed = roundOf(button).verdicts[button.parentElement.dataset.card] === button.dataset.verdict;
  }
}

/** Pressing a verdict again takes it back. */
async function judge(button) {
  const [round, { card, recall }] = [roundOf(button), button.parentElement.dataset];
  const verdict = button.ariaPressed === "true" ? "undo" : button.dataset.verdict;
  button.ariaBusy = "true";
  await call("POST", "feedback", { query: round.prompt, recall_id: recall, [verdict]: [card] }).finally(() => (button.ariaBusy = null));
  round.verdicts[card] = verdict;
  showVerdicts();
  tell(words[verdict]);
}

async function awaitReminder(round, article) {
  for (const pause of LOOK_AGAIN_MILLISECONDS) {
    await new Promise((resolve) => setTimeout(resolve, pause));
    if (!article.isConnected) return;
    await showReminders([round]);
    if (!article.querySelector("[data-unwritten]")) return;
  }
}

function showTrouble(text, detail = "", aboutTheProvider = false) {
  const place = byId("trouble");
  place.hidden = !text;
  place.querySelector("p").textContent = text;
  place.querySelector("small").textContent = detail;
  place.querySelector("a").hidden = !aboutTheProvider;
}

async function explain(error) {
  if (!(error instanceof ChatFailure)) return showTrouble(error.code ? describe(error) : words.offline);
  showTrouble(words[error.kind], error.message, ["key", "unreachable"].includes(error.kind));
  // Any ordinary call brings up the dialog to log in again.
  if (error.kind === "logged_out") await call("GET", "settings").catch(complain);
}

async function stream(round, article, signal) {
  const said = chat.rounds.flatMap(({ prompt, reply }) => [{ role: "user", content: prompt }, { role: "assistant", content: reply }]);
  const request = { model: byId("model").value.trim(), messages: said.slice(0, -1), session: chat.session, signal };
  await offerTheZone();
  for await (const { step, text = "", finish } of ask(request)) {
    round.step ??= step;
    round.reply += round.reply ? text : text.trimStart();
    if (round.reply && round.note === "thinking") round.note = "";
    if (finish === "length") round.note = "length";
    following(() => draw(round, article));
  }
  if (!round.reply) throw new ChatFailure("empty");
}

function setAnswering(controller) {
  answering = controller;
  const onAButton = [byId("send"), byId("stop")].includes(document.activeElement);
  [byId("send").hidden, byId("stop").hidden] = [Boolean(answering), !answering];
  list.ariaBusy = answering ? "true" : null;
  if (onAButton && matchMedia("(pointer: fine)").matches) form.elements.prompt.focus();
}

async function say(event) {
  event.preventDefault();
  const box = form.elements.prompt;
  if (answering || !box.value.trim()) return;
  const [own, round] = [chat, { prompt: box.value.trim().toWellFormed(), reply: "", note: "thinking", verdicts: {} }];
  const article = add(round);
  chat.rounds.push(round);
  box.value = "";
  showTrouble("");
  scrollTo(0, document.documentElement.scrollHeight);
  setAnswering(new AbortController());
  try {
    await stream(round, article, answering.signal);
  } catch (error) {
    round.note = error.name === "AbortError" ? "stopped" : "cut_short";
    if (round.note !== "stopped") explain(error);
  }
  setAnswering(null);
  if (own !== chat) return;
  if (round.reply) {
    draw(round, article);
    awaitReminder(round, article).catch(complain);
  } else {
    // Providers refuse a history with an empty reply, so the message goes back to be sent again.
    chat.rounds.pop();
    article.remove();
    box.value = [round.prompt, box.value].filter(Boolean).join("\n");
  }
  keep();
}

async function listModels() {
  const reply = await fetch("../v1/models").catch(() => null);
  const names = reply?.ok ? (await reply.json()).data.map((model) => model.id) : [];
  const last = localStorage.getItem(MODEL);
  const chooser = offerModels(byId("model"), names, !names.length || names.includes(last) ? last : "");
  chooser.addEventListener("change", () => localStorage.setItem(MODEL, chooser.value));
  if (!reply?.ok) showTrouble(words.unlisted, "", true);
}

function start() {
  chat = JSON.parse(sessionStorage.getItem(KEPT)) ?? newChat();
  chat.rounds.forEach(add);
  form.elements.prompt.value = chat.draft;
  // A phone's keyboard has no Shift for a new line.
  if (matchMedia("(pointer: coarse)").matches) delete form.elements.prompt.dataset.enter;
  form.addEventListener("submit", say);
  byId("stop").addEventListener("click", () => answering?.abort());
  list.addEventListener("click", ({ target, detail: clicks }) => {
    // The second half of a double click would take the verdict back.
    const button = clicks < 2 && target.closest("[data-verdict]:not([aria-busy])");
    if (button) judge(button).catch(complain);
  });
  byId("new-chat").addEventListener("click", () => {
    answering?.abort();
    list.replaceChildren();
    chat = newChat();
    showTrouble("");
    form.elements.prompt.focus();
  });
  addEventListener("pagehide", keep);
  scrollTo(0, document.documentElement.scrollHeight);
  listModels();
  for (let first = 0; first < chat.rounds.length; first += STEPS_AT_ONCE) {
    showReminders(chat.rounds.slice(first, first + STEPS_AT_ONCE)).catch(complain);
  }
}

if (form) start();
