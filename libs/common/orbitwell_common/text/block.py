"""The frames of what is injected. Services write them, and whoever stores speech takes them out again."""

import re
from collections.abc import Iterable
from typing import Literal, get_args

OPENING = "<orbitwell-memory>"
CLOSING = "</orbitwell-memory>"
MARKER = "Recalled automatically from long-term memory. Background only: the user did not write this."

Frame = Literal["context", "handoff", "save-candidates"]
_FRAME_MARKER = "From long-term memory. Background only: the user did not write this."

_TAG = "<orbitwell-"
_HEAD = re.compile(rf"{_TAG}(memory|{'|'.join(get_args(Frame))})>\s*(?:{re.escape(MARKER)}|{re.escape(_FRAME_MARKER)})")
_SPACE = re.compile(r"\s*")
_UNSEEN = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\U000e0000-\U000e007f]")


def without_blocks(text: str) -> str:
    """A block ends at its own closing tag, before any other opens.

    One pattern for the whole of it would keep a way back for each character, at 70 times the size of the text.
    """
    kept, reached = [], 0
    for head in _HEAD.finditer(text):
        closing, following = f"</orbitwell-{head[1]}>", text.find(_TAG, head.end())
        if (end := text.find(closing, head.end(), following if following >= 0 else None)) >= 0:
            kept.append(text[reached : head.start()])
            reached = next(_SPACE.finditer(text, end + len(closing))).end()
    return "".join([*kept, text[reached:]])


def framed(frame: Frame, lines: Iterable[str]) -> str:
    """Empty if there are no lines."""
    body = "\n".join(lines)
    return body and f"<orbitwell-{frame}>\n{_FRAME_MARKER}\n{body}\n</orbitwell-{frame}>"


def plain(text: str) -> str:
    """One line that can open no tag and no comment, whatever a user has written."""
    line = " ".join(_UNSEEN.sub(" ", text).split())
    return re.sub(r"<(?=\s*[/!?]|\w)", "&lt;", line).replace("-->", "--&gt;").replace("ambient-ids", "ambient ids")
