"""Changing one member of a JSON file that a person keeps, and leaving their comments and layout as they are."""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

_STRING = r'"(?:[^"\\\n]|\\.)*+"'
_COMMENT = re.compile(rf"({_STRING})|//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_LAST_COMMA = re.compile(rf"({_STRING})|,(?=\s*[\]}}])")
_GAP = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder()


class _Member(NamedTuple):
    name: str
    start: int
    value: int
    end: int


def loads(text: str) -> Any:
    """JSON that may have comments and trailing commas. Raises JSONDecodeError, with the place in the text."""
    return json.loads(_blanked(_LAST_COMMA, _blanked(_COMMENT, text)))


def with_member(text: str, path: Sequence[str], value: object) -> str:
    """Set the member at this path of names, or with None remove it. The text and all above the member are objects."""
    bare = _blanked(_COMMENT, text)
    strict = _blanked(_LAST_COMMA, bare)
    opening = strict.index("{")
    indented = re.search(r'(?m)^([ \t]+)"', strict)
    step = indented[1] if indented else "  "
    for depth, name in enumerate(path, 1):
        members, closing = _members(strict, opening)
        found = next((member for member in reversed(members) if member.name == name), None)
        if found and depth < len(path):
            opening = found.value
        elif value is None:
            return _without(text, bare, members, found) if found else text
        elif found:
            return text[: found.value] + _written(value, step, depth) + text[found.end :]
        else:
            for inner in reversed(path[depth:]):
                value = {inner: value}
            member = f"\n{step * depth}{json.dumps(name)}: {_written(value, step, depth)}"
            body = text[:closing].rstrip()
            ending = (
                text[len(body) :] if "\n" in text[len(body) : closing] else f"\n{step * (depth - 1)}{text[closing:]}"
            )
            if members and "," in bare[members[-1].end : closing]:
                member += ","  # as the file has it
            elif members:
                body = f"{body[: members[-1].end]},{body[members[-1].end :]}"
            return body + member + ending
    return text


def _blanked(pattern: re.Pattern[str], text: str) -> str:
    """Spaces take the place of each match outside a string, so that every position stays the same."""
    return pattern.sub(lambda match: match[1] or re.sub(r"[^\n]", " ", match[0]), text)


def _members(strict: str, opening: int) -> tuple[list[_Member], int]:
    """Those of the object that opens here, and where it closes."""
    members, end = [], opening + 1
    while strict[start := _past_gap(strict, end)] != "}":
        name, end = _DECODER.raw_decode(strict, start)
        _, end = _DECODER.raw_decode(strict, value := _past_gap(strict, end))
        members.append(_Member(name, start, value, end))
    return members, start


def _past_gap(text: str, position: int) -> int:
    gap = _GAP.match(text, position)
    return gap.end() if gap else position


def _without(text: str, bare: str, members: list[_Member], member: _Member) -> str:
    before, after = text[: member.start], text[member.end :]
    if (comma := bare.find(",", member.end, _past_gap(bare, member.end))) >= 0:
        after = text[member.end : comma] + text[comma + 1 :]
    elif len(members) > 1:
        comma = bare.index(",", members[-2].end)
        before = before[:comma] + before[comma + 1 :]
    # Its line goes too, unless what follows would then stand inside a comment that ends the line above.
    return (re.sub(r"\n[ \t]*\Z", "", before) if after.startswith("\n") else before) + after


def _written(value: object, step: str, depth: int) -> str:
    text = json.dumps(value, indent=step, ensure_ascii=False).encode(errors="backslashreplace").decode()
    return text.replace("\n", "\n" + step * depth)
