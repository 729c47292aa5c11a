// From a form to the fields of a call.
//
// A control's name may have a dot, for a nested field. `data-list` splits it by commas or `lines`. An empty one is left
// out, unless it has `data-null`. A name that ends in `[]` gathers the values of the boxes that are ticked.
// `data-trim` drops the space around what was typed.

function valueOf(control) {
  if (control.type === "checkbox") return control.checked;
  if ("list" in control.dataset) {
    const items = control.value.split(control.dataset.list === "lines" ? "\n" : /[,，、]/);
    return items.map((item) => item.trim()).filter(Boolean);
  }
  const text = "trim" in control.dataset && control.value !== control.defaultValue ? control.value.trim() : control.value;
  if (text === "") return "null" in control.dataset ? null : undefined;
  return control.type === "number" ? Number(text) : text;
}

export function valuesOf(source) {
  const values = new Map();
  for (const control of source.elements ?? []) {
    if (!control.matches("[name]:not([type=radio]), [type=radio]:checked")) continue;
    const list = control.name.endsWith("[]") && control.name.slice(0, -2);
    if (!list) values.set(control.name, valueOf(control));
    else if (control.checked) values.set(list, [...(values.get(list) ?? []), control.value]);
  }
  return values;
}

export function nested(source, values) {
  const fields = JSON.parse(source.dataset.body ?? "{}");
  for (const [name, value] of values) {
    const [outer, inner] = name.split(".");
    if (value !== undefined) fields[outer] = inner ? { ...fields[outer], [inner]: value } : value;
  }
  return fields;
}

export const fieldsIn = (source) => nested(source, valuesOf(source));
