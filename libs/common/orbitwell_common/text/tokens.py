"""Estimating what a text costs a model, whose tokeniser is unknown, and shortening it to fit."""

import math
from bisect import bisect_right

import regex

from orbitwell_common.domain import limits
from orbitwell_common.text.terms import UNSPACED

_DENSE = regex.compile(rf"[{UNSPACED}\p{{Emoji_Presentation}}]")
_EACH_CHARACTER = 0.05


def estimate_tokens(text: str) -> int:
    """On the high side. A long run without spaces, such as an id, counts by its length.

    What is longer than any stored text, as a chat's message may be, is taken to go on as it began.
    """
    if len(text) > limits.TEXT_BYTES:
        return math.ceil(estimate_tokens(text[: limits.TEXT_BYTES]) * len(text) / limits.TEXT_BYTES)
    spaced, dense = _DENSE.subn(" ", text)
    words = sum(max(1.3, len(word.encode()) / 4) for word in spaced.split())
    return math.ceil(1.5 * dense + words + _EACH_CHARACTER * len(text))


def shorten(text: str, tokens: int) -> str:
    """Its cost follows `tokens`, however long the text."""
    text = text[: int(max(tokens, 0) / _EACH_CHARACTER) + 2]
    if estimate_tokens(text) <= tokens:
        return text
    length = bisect_right(range(len(text)), tokens - 2, key=lambda end: estimate_tokens(text[:end])) - 1
    return text[: max(length, 0)].rstrip() + "…"
