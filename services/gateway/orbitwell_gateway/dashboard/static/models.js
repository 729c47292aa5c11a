// Choosing one of a provider's models.

import { element } from "./api.js";

/** Gives the control that is there afterwards: with no names to offer, it is a field to type one in. */
export function offerModels(control, names, chosen) {
  const sorted = [...new Set([...names, chosen].filter(Boolean))].sort();
  const options = [new Option(control.dataset.choose, ""), ...sorted.map((name) => new Option(name, name))];
  const fresh = names.length ? element("select", {}, ...options) : element("input", { placeholder: control.dataset.type });
  for (const { name, value } of control.attributes) fresh.setAttribute(name, value);
  fresh.value = chosen || (names.length === 1 ? names[0] : "");
  control.replaceWith(fresh);
  return fresh;
}
