// What has been typed and not sent. It outlasts a redraw, and only Cancel or sending it ends it.

import { valuesOf } from "./fields.js";

/** For each form, the values that its user has been shown as the stored ones. */
const shown = new WeakMap();
/** For each form, what its controls held when it was last sent. */
const sent = new WeakMap();

/** What makes a form or a button the same one after a redraw. */
export function identityOf(source) {
  const { call, body, ask, filter } = source.dataset;
  return source.getAttribute("id") ?? JSON.stringify([source.closest("dialog")?.id, call, body, ask, filter]);
}

const isBox = (control) => ["checkbox", "radio"].includes(control.type);
const stateOf = (control) => (isBox(control) ? control.checked : control.value);

/** By name. A box is told from others of its name by its value. */
function controlsOf(source) {
  const controls = [...(source.elements ?? [])].filter((each) => each.matches("textarea, select, input:not([type=hidden], [type=file])"));
  return new Map(controls.map((each, n) => [each.name ? `${each.name} ${isBox(each) ? each.value : ""}` : n, each]));
}

function drawnState(control) {
  const form = document.createElement("form");
  const copy = form.appendChild(control.cloneNode(true));
  copy.removeAttribute("form");
  form.reset();
  return stateOf(copy);
}

export function shownIn(form) {
  if (!shown.has(form)) {
    const copy = form.cloneNode(true);
    copy.reset();
    shown.set(form, valuesOf(copy));
  }
  return shown.get(form);
}

export const typedIn = (source) => new Map([...controlsOf(source)].map(([name, control]) => [name, stateOf(control)]));

export const noteAsSent = (source, typed) => sent.set(source, typed);

export function discardDraft(form) {
  form.reset();
  shown.delete(form);
}

function carry(form, fresh, successors) {
  const [controls, stillShown] = [controlsOf(fresh), shownIn(fresh)];
  for (const [name, control] of controlsOf(form)) {
    const [successor, state] = [controls.get(name), stateOf(control)];
    if (!successor) continue;
    successors.set(control, successor);
    if (state === (sent.get(form)?.get(name) ?? drawnState(control))) continue;
    if (successor.options && ![...successor.options].some((option) => option.value === state)) continue;
    successor[isBox(control) ? "checked" : "value"] = state;
    // The edit began from the old value, so someone else's change to it is still a conflict.
    if (!sent.has(form)) stillShown.set(control.name, shownIn(form).get(control.name));
  }
}

/** Types and ticks in `fresh` what was typed and ticked in `region`. Gives each control's successor. */
export function carryDrafts(region, fresh) {
  // What an erasure takes along is chosen afresh each time, with its list in view.
  const formsOf = (each) => Map.groupBy(each.querySelectorAll("form:not([data-plan], [data-switcher])"), identityOf);
  const [after, successors] = [formsOf(fresh), new Map()];
  for (const [identity, forms] of formsOf(region)) {
    if (after.get(identity)?.length === forms.length) forms.forEach((form, n) => carry(form, after.get(identity)[n], successors));
  }
  for (const box of region.querySelectorAll("[type=checkbox][id]:checked:not(form *)")) {
    const successor = fresh.querySelector(`#${CSS.escape(box.id)}`);
    if (successor && !box.defaultChecked) successor.checked = true;
  }
  return successors;
}
