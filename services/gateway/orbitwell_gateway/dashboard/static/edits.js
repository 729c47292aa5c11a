// A form that edits something sends only what its user has changed.
//
// A field that was cleared is sent as empty text, or as null if it has `data-null` or holds a number or a time.
// With `whole`, which replaces every field, it is left out.

import { Refusal, labelOf, words } from "./api.js";
import { shownIn } from "./drafts.js";
import { nested, valuesOf } from "./fields.js";
import { presentPage } from "./regions.js";

const QUOTED_CHARACTERS = 2000;
const NOT_TEXT = ["number", "date", "time", "datetime-local"];
const toldGone = new WeakSet();

const same = (one, other) => JSON.stringify(one) === JSON.stringify(other);

function cleared(form, name) {
  const control = form.elements.namedItem(name);
  return !control ? [] : NOT_TEXT.includes(control.type) ? null : "";
}

function quoted(control) {
  const value = [...(control.selectedOptions?.[0].text ?? control.value)];
  const start = value.slice(0, QUOTED_CHARACTERS).join("") + (value.length > QUOTED_CHARACTERS ? "…" : "");
  return `${labelOf(control)}: ${start || words.nothing}`;
}

/** What is stored by now. Where someone else has changed the same field, the edit is refused once, with their value. */
async function checkedAgainstThePresent(form, changes) {
  const seen = shownIn(form);
  const present = [...(await presentPage()).querySelectorAll("form[data-changes]")].find(
    ({ dataset }) => dataset.call === form.dataset.call && dataset.body === form.dataset.body,
  );
  if (!present && !toldGone.has(form)) {
    toldGone.add(form);
    throw new Refusal("outdated", words.gone);
  }
  const stored = present ? valuesOf(present) : seen;
  const clashes = changes.filter(([name, value]) => ![value, seen.get(name)].some((each) => same(each, stored.get(name))));
  for (const [name] of clashes) seen.set(name, stored.get(name));
  if (clashes.length) {
    throw new Refusal("outdated", [words.conflict, ...clashes.map(([name]) => quoted(present.elements.namedItem(name)))].join("\n"));
  }
  return stored;
}

/** The fields to send, or null if there is nothing to do. A POST, such as confirming a proposal, acts even without changes. */
export async function editOf(form) {
  const [seen, typed] = [shownIn(form), valuesOf(form)];
  const names = new Set([...seen.keys(), ...typed.keys()]);
  const changes = [...names].map((name) => [name, typed.get(name)]).filter(([name, value]) => !same(value, seen.get(name)));
  const whole = form.dataset.changes === "whole";
  if (!changes.length && (whole || form.dataset.call.startsWith("PATCH"))) return null;
  const stored = await checkedAgainstThePresent(form, changes);
  if (whole) return nested(form, new Map([...stored, ...changes]));
  return nested(form, changes.map(([name, value]) => [name, value === undefined ? cleared(form, name) : value]));
}
