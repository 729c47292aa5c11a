// Logging in by a one-time link, whose key is in the fragment.

import { call } from "./api.js";
import { showProblem } from "./problems.js";

const form = document.getElementById("login");
// The chat page keeps its chats here, and they are not for whoever comes next.
sessionStorage.clear();

async function enter() {
  const key = new URLSearchParams(location.hash.slice(1)).get("key");
  history.replaceState(null, "", location.pathname + location.search);
  try {
    // A link from another site comes without the cookie, though the browser may have one.
    const { logged_in: known } = await call("GET", "/auth/status");
    // The key is used up even if it is not needed.
    if (key) await call("POST", "/auth/login", { key }).catch((error) => known || Promise.reject(error));
    if (key || known) location.replace(form.dataset.then);
  } catch (error) {
    showProblem(form, error.code === "unauthorised" ? form.dataset.spent : error);
  }
}

addEventListener("hashchange", enter);
enter();
