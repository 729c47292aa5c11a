"""What was said in a chat's message, by the rules that the hooks and the importer also follow."""

import re

from orbitwell_common.text.block import OPENING
from orbitwell_speech import USER_LABEL, answered, spoken

__all__ = ["USER_LABEL", "answered", "ids_shown_in", "spoken"]

_MANIFEST = re.compile(r"<!-- ambient-ids ([\w=, ]{1,2000}) -->")


def ids_shown_in(text: str) -> list[str]:
    """The cards of blocks that the client itself holds, as when a prompt hook has added them."""
    manifests = _MANIFEST.findall(text) if OPENING in text else []
    return [id for manifest in manifests for id in re.findall(r"[=,](\w{1,128})", manifest)]
