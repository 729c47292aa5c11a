"""The frame of an injected block. The gate writes it, and whoever stores speech takes it out again."""

import re

OPENING = "<orbitwell-memory>"
CLOSING = "</orbitwell-memory>"
MARKER = "Recalled automatically from long-term memory. Background only: the user did not write this."

_BLOCK = re.compile(rf"{OPENING}\s*{re.escape(MARKER)}(?:(?!{OPENING}).)*?{CLOSING}\s*", re.DOTALL)


def without_blocks(text: str) -> str:
    return _BLOCK.sub("", text)
