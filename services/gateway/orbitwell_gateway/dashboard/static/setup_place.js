// Set-up's first step. A space that has no zone yet, or is on UTC, is offered the browser's.

const zones = document.querySelector("#place [data-unset]");
const here = Intl.DateTimeFormat().resolvedOptions().timeZone;
if (zones && [...zones.options].some((option) => option.value === here)) zones.value = here;
