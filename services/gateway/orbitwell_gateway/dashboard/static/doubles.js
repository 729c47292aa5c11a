// A double click acts once. By its second half, the first may have put something else under the pointer: the next
// item's button, a dialog's, or a link.

const ACTS = "form:not([role=search]) button, dialog button, button:is([data-call], [data-open], [data-erase])";
// A touch screen may not count its taps, so they are told by time and place.
const TAP_MILLISECONDS = 400;
const TAP_PIXELS = 30;

export function guardAgainstDoubles() {
  // The first half may have been what led to this page.
  let first = { acted: true, timeStamp: -Infinity };
  let touched = false;

  const repeats = (click) =>
    click.detail > 1 ||
    (touched && click.timeStamp - first.timeStamp < TAP_MILLISECONDS && Math.hypot(click.x - first.x, click.y - first.y) < TAP_PIXELS);

  document.addEventListener("pointerdown", (event) => (touched = event.pointerType === "touch"), true);
  document.addEventListener("click", (click) => {
    if (!click.detail) return; // from a key or a script
    if (!repeats(click)) {
      first = { acted: Boolean(click.target.closest(ACTS)), timeStamp: click.timeStamp, x: click.x, y: click.y };
    } else if (first.acted) {
      click.preventDefault();
      click.stopImmediatePropagation();
    }
  }, true);
  // The focus moves to the next item's button too, and a key that is held would go on to press it.
  document.addEventListener("keydown", (key) => {
    if (key.repeat && key.key === "Enter" && key.target.closest(`${ACTS}, form input`)) key.preventDefault();
  }, true);
}
