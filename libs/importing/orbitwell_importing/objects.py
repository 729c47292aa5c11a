"""The objects in a JSON list or a file of JSON Lines, one at a time. One that is damaged spoils no other."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from orbitwell_common.domain.errors import Malformed, OrbitwellError
from orbitwell_importing.files import File
from orbitwell_importing.items import Skip
from orbitwell_importing.reading import Reading
from orbitwell_importing.streams import ITEM_CHARACTERS, pieces, too_large

Object = dict[str, Any]

_STRING = r'"(?:[^"\\]++|\\.)*+"'
_COMMENT = r"//[^\n]*+\n|/\*.{0,4000}?\*/"
_GAP = re.compile(rf"(?:[\s,\ufeff\0\x1a\x1e]++|{_COMMENT}|(?:#|```)[^\n]*+(?:\n|\Z))*+", re.DOTALL)
# An object whose lists are what matters, with members that are short around them.
_SHORT = rf"(?:{_STRING}\s*:\s*(?:{_STRING}|[\w.+-]++|\{{[^{{}}]*+\}}|\[[^\[\]{{}}]*+\])[\s,]*+)*?"
_LIST = rf'{_SHORT}"(?:conversations|memories|turns|items|results|data)"\s*:\s*(?=\[\s*\{{)'
_WRAPPER, _NEXT_LIST, _WRAPPER_END = map(re.compile, (rf"\{{\s*{_LIST}", _LIST, rf"{_SHORT}\}}"))
_TOKEN = re.compile(rf'{_STRING}|{_COMMENT}|[\[\]{{}}"]', re.DOTALL)
_BY_HAND = re.compile(rf"({_STRING})|{_COMMENT}|,(?=\s*[\]}}])", re.DOTALL)
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_DECODER = json.JSONDecoder(strict=False)
_LOOKAHEAD = 64 * 1024


def objects(file: File, reading: Reading) -> Iterator[tuple[str, Object] | Skip]:
    """Each with its place."""
    text = _Text(pieces(file, reading))
    if not text.next_character():
        raise Malformed("It is empty.")
    wrapped = file.suffix not in (".jsonl", ".ndjson") and text.pass_over(_WRAPPER)
    listed, count = False, 0
    while character := text.next_character():
        if character == "[" and not listed:
            listed = True
            text.move(text.at + 1)
        elif character == "]" and listed:
            listed = False
            text.move(text.at + 1)
            if (
                wrapped
                and text.next_character()
                and not (wrapped := text.pass_over(_NEXT_LIST))
                and not text.pass_over(_WRAPPER_END)
            ):
                raise Malformed(
                    f"What follows its list on line {text.line} is not read: it is no list of a known name."
                )
        else:
            count += 1
            place = f"{file.name}, item {count}" if listed else f"{file.name}, line {text.line}"
            try:
                yield place, text.take(listed)
            except Malformed as error:
                yield Skip(place, str(error))
    if listed:
        raise Malformed("It is cut short, so its end is missing. Download or copy it again.")


def glance(file: File, reading: Reading) -> Iterator[Object]:
    """For a look ahead. It counts for no progress, and leaves what is wrong to the file's reader."""
    with suppress(OrbitwellError):
        yield from (found[1] for found in objects(file, Reading(reading.options)) if not isinstance(found, Skip))


def as_object(value: object) -> Object:
    return value if isinstance(value, dict) else {}


def as_list(value: object) -> list[object]:
    return value if isinstance(value, list) else []


def seconds(stated: object) -> float:
    """For putting things in order. Zero unless it is a number."""
    return stated if isinstance(stated, int | float) else 0


class _Text:
    """A window on a stream of text."""

    def __init__(self, source: Iterator[str]) -> None:
        self._source = source
        self._held = ""
        self.at = 0
        self.line = 1

    def move(self, to: int) -> None:
        self.line += self._held.count("\n", self.at, to)
        self.at = to

    def pass_over(self, pattern: re.Pattern[str]) -> bool:
        if found := pattern.match(self._held, self.at):
            self.move(found.end())
        return found is not None

    def _widen(self) -> bool:
        """To twice its size, so that a long item is parsed a few times only. False at the end of the stream."""
        parts = [self._held[self.at :]]
        if (size := len(parts[0])) > ITEM_CHARACTERS:
            raise too_large()
        wanted = min(2 * size, ITEM_CHARACTERS) + _LOOKAHEAD
        while size < wanted and (piece := next(self._source, None)) is not None:
            parts.append(piece)
            size += len(piece)
        self._held, self.at = "".join(parts), 0
        return size > len(parts[0])

    def next_character(self) -> str:
        while len(self._held) - self.at < _LOOKAHEAD and self._widen():
            pass
        while True:
            self.pass_over(_GAP)
            if self.at < len(self._held) or not self._widen():
                return self._held[self.at : self.at + 1]

    def take(self, listed: bool) -> Object:
        """Moves past the item even if it raises."""
        while True:
            try:
                value, end = _DECODER.raw_decode(self._held, self.at)
                return _storable(value, self._cut(end))
            except json.JSONDecodeError as error:
                unfinished = error.pos > len(self._held) - 16 or error.msg.startswith("Unterminated")
                if not (unfinished and self._widen()):
                    fault = error.msg.removesuffix(" at").lower()
                    return self._mended(f"It is not valid JSON: {fault}.", listed)
            except (RecursionError, ValueError):
                return self._mended("It is nested too deeply, or holds a number of thousands of digits.", listed)

    def _cut(self, end: int) -> str:
        written = self._held[self.at : end]
        self.move(end)
        return written

    def _mended(self, cause: str, listed: bool) -> Object:
        """Comments and trailing commas are forgiven."""
        spread = listed or (self._held.startswith("{\n", self.at) and not self._held.startswith("{\n{", self.at))
        while (end := self._closing() if spread else self._held.find("\n", self.at) + 1) == 0 and self._widen():
            pass
        written = self._cut(end or len(self._held))
        try:
            return _storable(_DECODER.decode(_BY_HAND.sub(lambda found: found[1] or "", written)), written)
        except (RecursionError, ValueError):
            raise Malformed(cause) from None

    def _closing(self) -> int:
        """Where the item's brackets balance; 0 if that is not in view."""
        depth = 0
        for token in _TOKEN.finditer(self._held, self.at):
            if token[0] == '"':
                break
            depth += (token[0] in ("[", "{")) - (token[0] in ("]", "}"))
            if depth <= 0:
                return token.end()
        return 0


def _storable(value: object, written: str) -> Object:
    if not isinstance(value, dict):
        raise Malformed("It is not a JSON object.")
    if _SURROGATE.search(written):  # half an emoji, where a client cut a text short, cannot be stored
        try:
            whole = json.dumps(value, ensure_ascii=False).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
            return dict(json.loads(whole))
        except RecursionError:
            raise Malformed("It is nested too deeply.") from None
    return value
