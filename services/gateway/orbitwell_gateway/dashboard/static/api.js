// Requests to the gateway, and telling the user how they went.

export class Refusal extends Error {
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

const toast = document.getElementById("toast");
let fading;

export function tell(words, failed = false) {
  toast.textContent = words;
  toast.classList.toggle("failed", failed);
  clearTimeout(fading);
  fading = setTimeout(() => toast.replaceChildren(), failed ? 9000 : 3500);
}

export function describe(error) {
  if (!(error instanceof Refusal)) throw error;
  if (error.code === "outdated") return error.message;
  const known = ["offline", "unauthorised"].includes(error.code);
  return known ? toast.dataset[error.code] : `${toast.dataset.failed} ${error.message}`;
}

export const complain = (error) => tell(describe(error), true);

export const csrfHeader = () => ["X-CSRF-Token", document.querySelector("meta[name=csrf-token]").content];

export async function send(url, method = "GET", body = undefined) {
  try {
    const headers = [csrfHeader(), ["Content-Type", "application/json"]];
    return await fetch(url, { method, headers, body: JSON.stringify(body) });
  } catch {
    throw new Refusal("offline", "");
  }
}

export async function refusalOf(reply) {
  const { error } = await reply.json().catch(() => ({}));
  return new Refusal(error?.code ?? "internal", error?.message ?? `HTTP ${reply.status}`);
}

/** A page reads and writes the space that it was drawn for, whichever another tab has used since. */
export function inThisSpace(address) {
  const url = new URL(address, location.href);
  url.searchParams.set("space", document.documentElement.dataset.space);
  return url.href;
}

/** A list is its name, repeated. */
function queryOf(fields) {
  return new URLSearchParams(Object.entries(fields).flatMap(([name, value]) => [value].flat().map((each) => [name, each])));
}

/** A path that starts with a slash is the gateway's, and any other the space's. */
export async function call(method, path, fields = {}) {
  const space = encodeURIComponent(document.documentElement.dataset.space);
  const url = path.startsWith("/") ? `..${path}` : `../api/v1/spaces/${space}/${path}`;
  const withBody = method === "POST" || method === "PATCH";
  const reply = await (withBody ? send(url, method, fields) : send(`${url}?${queryOf(fields)}`, method));
  if (!reply.ok) throw await refusalOf(reply);
  return reply.json();
}

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Runs `work` once calls have paused for a moment. */
export function debounced(work, milliseconds = 180) {
  let timer;
  return (...values) => {
    clearTimeout(timer);
    timer = setTimeout(work, milliseconds, ...values);
  };
}
