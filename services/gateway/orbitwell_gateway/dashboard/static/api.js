// Requests to the gateway, and telling the user how they went.

export class Refusal extends Error {
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

const FIELD = /`([\w.]+)`/g;
const toast = document.getElementById("toast");
export const words = toast.dataset;
let fading;

export function tell(news, failed = false) {
  toast.textContent = news;
  toast.classList.toggle("failed", failed);
  clearTimeout(fading);
  fading = setTimeout(() => toast.replaceChildren(), Math.max(failed ? 9000 : 3500, 70 * news.length));
}

/** The control that a refusal is about. */
export function culprit(error, form) {
  const name = error.message.match(FIELD)?.[0].slice(1, -1);
  return [...(form?.elements ?? [])].find((control) => name && [name, `${name}[]`].includes(control.name));
}

export function labelOf(control) {
  const written = control.closest("label")?.querySelector("span")?.firstChild ?? control.labels?.[0];
  return (written?.textContent ?? control.ariaLabel ?? control.placeholder ?? "").trim();
}

/** Puts values in place of `{name}`. */
export const filled = (text, values) => text.replace(/\{(\w+)\}/g, (blank, name) => values[name] ?? blank);

/** The gateway has worded it, but for its fields, which are called as `form` labels them. */
export function describe(error, form = undefined) {
  if (!(error instanceof Refusal)) throw error;
  if (error.code === "outdated") return error.message;
  return error.message.replace(FIELD, (field, name) => {
    const control = culprit({ message: field }, form);
    return filled(words.label, { name: (control && labelOf(control)) || (JSON.parse(words.labels)[name] ?? name) });
  });
}

export const complain = (error) => tell(describe(error), true);

export const csrfHeader = () => ["X-CSRF-Token", document.querySelector("meta[name=csrf-token]").content];

export const pageHeaders = () => [csrfHeader(), ["X-Orbitwell-Language", document.documentElement.lang]];

export async function sendOnce(url, method = "GET", body = undefined) {
  try {
    const headers = [...pageHeaders(), ["Content-Type", "application/json"]];
    return await fetch(url, { method, headers, body: JSON.stringify(body) });
  } catch {
    throw new Refusal("offline", words.offline);
  }
}

/** If the login has ended, or another tab has begun a new one, the request is repeated once that is mended. */
export async function send(url, method = "GET", body = undefined) {
  const [, token] = csrfHeader();
  const reply = await sendOnce(url, method, body);
  const turnedAway = [401, 403].includes(reply.status) || (reply.redirected && new URL(reply.url).pathname.endsWith("/login"));
  if (!turnedAway || !document.getElementById("login-again")) return reply;
  await (await import("./relogin.js")).renewLogin();
  return csrfHeader()[1] === token ? reply : sendOnce(url, method, body);
}

export async function refusalOf(reply) {
  const { error } = await reply.json().catch(() => ({}));
  return new Refusal(error?.code ?? "foreign", error?.said ?? filled(words.foreign, { status: reply.status }));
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
