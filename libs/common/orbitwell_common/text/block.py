"""The frames of what is injected. Services write them, and whoever stores speech takes them out again."""

import re
from collections.abc import Iterable
from typing import Literal, get_args

OPENING = "<orbitwell-memory>"
CLOSING = "</orbitwell-memory>"
MARKER = "Recalled automatically from long-term memory. Background only: the user did not write this."

Frame = Literal["context", "handoff", "save-candidates"]
_FRAME_MARKER = "From long-term memory. Background only: the user did not write this."

_BLOCK = re.compile(
    rf"<orbitwell-(memory|{'|'.join(get_args(Frame))})>\s*(?:{re.escape(MARKER)}|{re.escape(_FRAME_MARKER)})"
    r"(?:(?!<orbitwell-).)*?</orbitwell-\1>\s*",
    re.DOTALL,
)
_UNSEEN = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\U000e0000-\U000e007f]")


def without_blocks(text: str) -> str:
    return _BLOCK.sub("", text)


def framed(frame: Frame, lines: Iterable[str]) -> str:
    """Empty if there are no lines."""
    body = "\n".join(lines)
    return body and f"<orbitwell-{frame}>\n{_FRAME_MARKER}\n{body}\n</orbitwell-{frame}>"


def plain(text: str) -> str:
    """One line that can open no tag and no comment, whatever a user has written."""
    line = " ".join(_UNSEEN.sub(" ", text).split())
    return re.sub(r"<(?=\s*[/!?]|\w)", "&lt;", line).replace("-->", "--&gt;").replace("ambient-ids", "ambient ids")
