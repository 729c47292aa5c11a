// Set-up's history step: the Import page's upload, after which the step counts as done.

import { complain } from "./api.js";
import { redraw } from "./regions.js";
import "./upload.js";

document.addEventListener("imported", () => redraw(["stages", "onward"]).catch(complain));
