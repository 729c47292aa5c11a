"""Where the `<private>` passages of a text are."""

import re

from orbitwell_common.domain.records import Span

# An attribute needs its `=`, because `<private key>` is a placeholder in a command.
TAG = re.compile(r"<private(?:\s{1,20}[\w-]{1,40}=[^<>]{0,200})?\s{0,20}>|</private\s{0,20}>", re.I)
_BLANKS = re.compile(r"[ \t]*")


def passages(text: str) -> list[Span]:
    """They may be nested. One that is never closed runs to the end, since a slip must not publish it."""
    found: list[Span] = []
    tags = list(TAG.finditer(text))
    last_closed = max((tag.start() for tag in tags if tag[0][1] == "/"), default=-1)
    start = depth = 0
    for tag in tags:
        if tag[0][1] != "/":
            if not _only_named(text, tag, closed=tag.start() < last_closed):
                start, depth = start if depth else tag.start(), depth + 1
        elif depth and not (depth := depth - 1):
            found.append(_with_blanks(text, start, tag.end(), found))
    if depth:
        found.append(_with_blanks(text, start, len(text), found))
    return found


def _only_named(text: str, tag: re.Match[str], *, closed: bool) -> bool:
    """The tag by itself between backticks, or a type as in `List<Private>`."""
    before, after = text[tag.start() - 1 : tag.start()], text[tag.end() : tag.end() + 1]
    return before == after == "`" or (not closed and tag[0] == "<Private>" and before.isascii() and before.isalpha())


def _with_blanks(text: str, start: int, end: int, earlier: list[Span]) -> Span:
    """So that no double or trailing space shows where it stood."""
    if (start == 0 or text[start - 1].isspace()) and (blanks := _BLANKS.match(text, end)):
        end = blanks.end()
    if text[end : end + 1] in ("", "\n", "\r", ".", ","):
        floor = earlier[-1][1] if earlier else 0
        start = floor + len(text[floor:start].rstrip(" \t"))
    return start, end
