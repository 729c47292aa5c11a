"""Finding and masking secrets, and removing private passages. The work is linear in the length of the text."""

import hashlib
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from itertools import accumulate

from orbitwell_common.domain.records import Span
from orbitwell_common.text.secrets import cues, nearby, private, shapes
from orbitwell_common.text.secrets.values import MASK

__all__ = ["MASK", "VERSION", "find", "mask", "narrowed", "replacements", "without_private"]

# Goes up whenever the rules change, so that what was derived under older ones is rebuilt.
VERSION = 1

_WIDE = re.compile("[！-～\u3000\u00a0]")
_NARROW = {code: code - 0xFEE0 for code in range(ord("！"), ord("～") + 1) if chr(code) not in "，；（）"}
_NARROW |= {0x3000: 0x20, 0xA0: 0x20}

# Digests of texts in which nothing was found. Several services read each text, and a chat resends its history.
_clean: set[bytes] = set()
_MOST_CLEAN = 20_000


def narrowed(text: str) -> str:
    """With full-width letters, digits and signs as ASCII. Each character keeps its place."""
    return text.translate(_NARROW) if not text.isascii() and _WIDE.search(text) else text


def replacements(text: str) -> list[tuple[int, int, str]]:
    """Sorted, disjoint spans, each with what takes its place: `MASK` for a secret, nothing for a private passage."""
    if (digest := hashlib.sha256(text.encode(errors="surrogatepass")).digest()) in _clean:
        return []
    if not (found := _replacements(narrowed(text))):
        if len(_clean) >= _MOST_CLEAN:
            _clean.clear()
        _clean.add(digest)
    return found


def _replacements(text: str) -> list[tuple[int, int, str]]:
    found = [(start, end, "") for start, end in private.passages(text)]
    # Secrets are looked for in what is left, since that is how it will be read.
    rest = _replaced(text, found)
    if not (secrets := [*shapes.find(rest), *cues.find(rest), *nearby.find(rest)]):
        return found
    removed = list(accumulate((end - start for start, end, _ in found), initial=0))
    cuts = [start - before for (start, _, _), before in zip(found, removed, strict=False)]
    found += [
        (start + removed[bisect_right(cuts, start)], end + removed[bisect_left(cuts, end)], MASK)
        for start, end in secrets
    ]
    merged: list[tuple[int, int, str]] = []
    for start, end, put in sorted(found):
        if merged and start < merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]), MASK)
        else:
            merged.append((start, end, put))
    return merged


def find(text: str) -> list[Span]:
    return [(start, end) for start, end, _ in replacements(text)]


def mask(text: str) -> str:
    return _replaced(text, replacements(text))


def without_private(text: str) -> str:
    return _replaced(text, [(start, end, "") for start, end in private.passages(narrowed(text))])


def _replaced(text: str, found: Iterable[tuple[int, int, str]]) -> str:
    pieces, at = [], 0
    for start, end, put in found:
        pieces += [text[at:start], put]
        at = end
    return "".join([*pieces, text[at:]])
