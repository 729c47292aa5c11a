// One request to the gateway's chat route, as any OpenAI client makes it.

import { pageHeaders } from "./api.js";

/** `kind` names the words for it, and the message is the provider's or the gateway's own. */
export class ChatFailure extends Error {
  constructor(kind, message = "") {
    super(message);
    this.kind = kind;
  }
}

const KINDS = { 401: "key", 402: "credit", 403: "forbidden", 404: "model", 429: "limit", 502: "unreachable" };

function headers(session) {
  // A header is bytes, and the gateway reads them as UTF-8.
  const space = String.fromCharCode(...new TextEncoder().encode(document.documentElement.dataset.space));
  return [...pageHeaders(), ["Content-Type", "application/json"], ["X-Orbitwell-Space", space], ["X-Orbitwell-Session-Id", session]];
}

async function* linesOf(reply) {
  const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk; !(chunk = await reader.read()).done; ) {
    const lines = (rest + chunk.value).split(/\r\n?|\n/);
    rest = lines.pop();
    yield* lines;
  }
  yield rest;
}

/** Some providers give a list of parts, with their thoughts among them. */
const textOf = (content) => (Array.isArray(content) ? content.map((part) => part.text ?? "").join("") : (content ?? ""));

function pieceOf({ error, choices }) {
  if (error) throw new ChatFailure("broken", error.message);
  const { delta, message, finish_reason: finish } = choices?.[0] ?? {};
  const said = delta ?? message;
  return { text: textOf(said?.content ?? said?.refusal), finish };
}

/** Yields `{step}` once the provider answers, and then `{text, finish}` for each piece. */
export async function* ask({ model, messages, session, signal }) {
  const body = JSON.stringify({ model, messages, stream: true });
  // Not by `send`, which would take the provider's 401 for the end of the login.
  const reply = await fetch("../v1/chat/completions", { method: "POST", headers: headers(session), body, signal });
  if (!reply.ok) {
    const { error } = await reply.json().catch(() => ({}));
    // Only the gateway's own 401 has this header.
    if (reply.headers.has("WWW-Authenticate")) throw new ChatFailure("logged_out");
    throw new ChatFailure(KINDS[reply.status] ?? "refused", error?.message ?? `HTTP ${reply.status}`);
  }
  yield { step: reply.headers.get("X-Orbitwell-Step") };
  if (!reply.headers.get("Content-Type").includes("event-stream")) return yield pieceOf(await reply.json());
  // To its very end, by which time the round has been recorded.
  for await (const line of linesOf(reply)) {
    if (/^data: *\{/.test(line)) yield pieceOf(JSON.parse(line.slice("data:".length)));
  }
}
