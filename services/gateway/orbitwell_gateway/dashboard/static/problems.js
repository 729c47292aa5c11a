// A form's problem, shown in the form and in the page's words. The browser's own would be in the browser's language.

import { culprit, describe, element, filled, labelOf, tell, words } from "./api.js";

export function clearProblem(source) {
  source.querySelector(":scope > .problem[role=alert]")?.remove();
  for (const control of source.querySelectorAll("[aria-invalid]")) control.ariaInvalid = null;
}

/** `cause` is a refusal, or words. A form keeps what was typed. */
export function showProblem(source, cause, control = undefined) {
  const worded = typeof cause === "string";
  const text = worded ? cause : describe(cause, source);
  if (!source.matches("form") || !source.checkVisibility()) return tell(text, true);
  clearProblem(source);
  const problem = element("p", { className: "problem", role: "alert" }, text);
  control ??= worded || cause.code === "outdated" ? undefined : culprit(cause, source);
  // In a form longer than the screen, the problem goes by its field.
  const part = source.closest("dialog") ? undefined : [...source.children].find((each) => each.matches("section") && each.contains(control ?? null));
  source.insertBefore(problem, part?.nextSibling ?? source.querySelector(":scope > .row:last-child"));
  if (control) {
    control.closest("details")?.setAttribute("open", "");
    control.ariaInvalid = "true";
    control.focus();
  }
  problem.scrollIntoView({ block: "nearest" });
}

function faultOf(control) {
  const { validity, type } = control;
  if ("mustBe" in control.dataset) return labelOf(control);
  if (validity.customError) return control.validationMessage;
  if (validity.patternMismatch && control.title) return control.title;
  const chosen = ["radio", "checkbox", "file"].includes(type);
  const [check, limit] = [
    [validity.badInput, "unreadable"],
    [validity.valueMissing || !control.value.trim(), chosen ? "unchosen" : "missing"],
    [validity.tooShort, "short", control.minLength],
    [validity.tooLong, "long", control.maxLength],
    [validity.rangeUnderflow, "low", control.min],
    [validity.rangeOverflow, "high", control.max],
    [validity.stepMismatch, "step", control.step || 1],
    [true, "unreadable"],
  ].find(([holds]) => holds).slice(1);
  return filled(JSON.parse(words.checks)[check], { label: filled(words.label, { name: labelOf(control) }), limit });
}

/** What the browser lets pass: nothing but spaces, and a name other than the one in `data-must-be`. */
function isWanting(control) {
  if ("mustBe" in control.dataset) return control.value !== control.dataset.mustBe;
  return control.required && control.willValidate && control.type !== "password" && !control.value.trim();
}

export function checkFormsInWords() {
  const refuse = (control) => showProblem(control.form, faultOf(control), control);
  document.addEventListener("invalid", (event) => {
    event.preventDefault();
    const first = [...event.target.form.elements].find((control) => control.willValidate && !control.validity.valid);
    if (event.target === first) refuse(first);
  }, true);
  document.addEventListener("submit", (event) => {
    const wanting = [...event.target.elements].find(isWanting);
    if (!wanting) return clearProblem(event.target);
    event.preventDefault();
    event.stopPropagation();
    refuse(wanting);
  }, true);
}
