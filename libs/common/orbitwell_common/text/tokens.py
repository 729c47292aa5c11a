"""Estimating what a text costs a model, whose tokeniser is unknown, and shortening it to fit."""

import math
from bisect import bisect_right

import regex

from orbitwell_common.text.terms import UNSPACED

_DENSE = regex.compile(rf"[{UNSPACED}\p{{Emoji_Presentation}}]")


def estimate_tokens(text: str) -> int:
    """On the high side. A long run without spaces, such as an id, counts by its length."""
    spaced, dense = _DENSE.subn(" ", text)
    return math.ceil(1.5 * dense + sum(max(1.3, len(word.encode()) / 4) for word in spaced.split()) + 0.05 * len(text))


def shorten(text: str, tokens: int) -> str:
    if estimate_tokens(text) <= tokens:
        return text
    length = bisect_right(range(len(text)), tokens - 2, key=lambda end: estimate_tokens(text[:end])) - 1
    return text[: max(length, 0)].rstrip() + "…"
