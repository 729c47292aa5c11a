// What has been typed and not sent. It outlasts a redraw, and only Cancel or sending it ends it.

import { valuesOf } from "./fields.js";

/** For each form, the values that its user has been shown as the stored ones. */
const shown = new WeakMap();
/** For each form, what its controls held when it was last sent. */
const sent = new WeakMap();
const OVER_A_RELOAD = "orbitwell-drafts";
// A password or a key is not put in the browser's storage, even for a moment, and a switch's form acts as it is changed.
const NO_DRAFT = "[type=password], [data-cookie], form:has([role=switch]) *, [type=radio]:not(:checked)";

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

const isDraft = (form, name, control) => stateOf(control) !== (sent.get(form)?.get(name) ?? drawnState(control));

/** Says whether the control can hold it. */
function put(state, control) {
  if (control.options && ![...control.options].some((option) => option.value === state)) return false;
  control[isBox(control) ? "checked" : "value"] = state;
  return true;
}

function carry(form, fresh, successors) {
  const [controls, stillShown] = [controlsOf(fresh), shownIn(fresh)];
  for (const [name, control] of controlsOf(form)) {
    const [successor, state] = [controls.get(name), stateOf(control)];
    if (!successor) continue;
    successors.set(control, successor);
    if (!isDraft(form, name, control) || !put(state, successor)) continue;
    // The edit began from the old value, so someone else's change to it is still a conflict.
    if (!sent.has(form)) stillShown.set(control.name, shownIn(form).get(control.name));
  }
}

/** What an erasure takes along is chosen afresh each time, with its list in view. */
const formsOf = (region) => Map.groupBy(region.querySelectorAll("form:not([data-plan], [data-switcher])"), identityOf);

const ticksIn = (region) => [...region.querySelectorAll("[type=checkbox][id]:checked:not(form *)")].filter((box) => !box.defaultChecked);

export function reloadWithDrafts() {
  const drafts = [...formsOf(document)].flatMap(([identity, forms]) =>
    forms.flatMap((form, n) =>
      [...controlsOf(form)]
        .filter(([name, control]) => !control.matches(NO_DRAFT) && isDraft(form, name, control))
        .map(([name, control]) => ({ identity, among: forms.length, n, name, state: stateOf(control) })),
    ),
  );
  const ticked = ticksIn(document).map((box) => box.id);
  sessionStorage.setItem(OVER_A_RELOAD, JSON.stringify({ address: location.href, drafts, ticked }));
  location.reload();
}

export function typeTheDraftsAgain() {
  const kept = JSON.parse(sessionStorage.getItem(OVER_A_RELOAD));
  sessionStorage.removeItem(OVER_A_RELOAD);
  if (kept?.address !== location.href) return;
  const forms = formsOf(document);
  for (const { identity, among, n, name, state } of kept.drafts) {
    const control = forms.get(identity)?.length === among && controlsOf(forms.get(identity)[n]).get(name);
    if (control) enter(state, control);
  }
  for (const box of kept.ticked.map((id) => document.getElementById(id))) if (box) enter(true, box);
}

/** As its user would, and in view. */
function enter(state, control) {
  if (!put(state, control)) return;
  control.closest("details")?.setAttribute("open", "");
  for (const type of ["input", "change"]) control.dispatchEvent(new Event(type, { bubbles: true }));
}

/** Types and ticks in `fresh` what was typed and ticked in `region`. Gives each control's successor. */
export function carryDrafts(region, fresh) {
  const [after, successors] = [formsOf(fresh), new Map()];
  for (const [identity, forms] of formsOf(region)) {
    if (after.get(identity)?.length === forms.length) forms.forEach((form, n) => carry(form, after.get(identity)[n], successors));
  }
  for (const box of ticksIn(region)) {
    const successor = fresh.querySelector(`#${CSS.escape(box.id)}`);
    if (successor) successor.checked = true;
  }
  return successors;
}
