// Set-up's last step, which is drawn again for as long as an import is being embedded and read.

import { followIndexing } from "./indexing.js";

followIndexing("known");
