// Logging in again over the page, so that nothing typed in it is lost.

import { Refusal, refusalOf, sendOnce, words } from "./api.js";
import { showProblem } from "./problems.js";

let renewing;

async function status() {
  const reply = await sendOnce("../auth/status");
  if (!reply.ok) throw await refusalOf(reply);
  return reply.json();
}

/** With nothing typed, the link may have been opened in another tab. */
async function enter(form) {
  const { password, link } = Object.fromEntries(new FormData(form));
  const key = link.match(/#key=([\w-]+)/)?.[1];
  if ((await status()).logged_in) return;
  if (!key && !password) throw new Refusal("invalid", words.loginNeeds);
  const reply = await sendOnce("../auth/login", "POST", key ? { key } : { password });
  if (!reply.ok) throw await refusalOf(reply);
}

function askToLogIn(hasPassword) {
  const dialog = document.body.appendChild(document.getElementById("login-again").content.firstElementChild.cloneNode(true));
  const form = dialog.querySelector("form");
  if (!hasPassword) form.elements.password.closest("label").remove();
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    enter(form).then(() => dialog.close("entered"), (error) => showProblem(form, error));
  });
  dialog.showModal();
  form.querySelector("input").focus();
  return new Promise((resolve, reject) =>
    dialog.addEventListener("close", () => {
      dialog.remove();
      if (dialog.returnValue) resolve();
      else reject(new Refusal("logged_out", words.unauthorised));
    }),
  );
}

async function renew() {
  const { logged_in: known, has_password: hasPassword } = await status();
  if (!known) await askToLogIn(hasPassword);
  const page = new DOMParser().parseFromString(await (await sendOnce("login")).text(), "text/html");
  document.querySelector("meta[name=csrf-token]").content = page.querySelector("meta[name=csrf-token]").content;
}

/** Leaves the page with a login that holds, and its CSRF token. Requests that fail together share one dialog. */
export const renewLogin = () => (renewing ??= renew().finally(() => (renewing = undefined)));
