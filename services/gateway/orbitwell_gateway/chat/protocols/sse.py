"""Server-sent events: cutting a byte stream into them, and writing them."""

import codecs
import re
from typing import NamedTuple

import msgspec

_BLANK_LINE = re.compile(rb"(?:\r\n|\n|\r(?!\n)){2}")


class Event(NamedTuple):
    """`raw` is the event as it was sent. A comment, which providers use as a ping, has no `data`."""

    raw: bytes
    data: bytes


def event(data: object, name: str | None = None) -> Event:
    encoded = data if isinstance(data, bytes) else msgspec.json.encode(data)
    return Event((f"event: {name}\n".encode() if name else b"") + b"data: " + encoded + b"\n\n", encoded)


class Splitter:
    """Gives the same events wherever the chunks were cut, and their `raw` parts add up to the stream."""

    def __init__(self) -> None:
        self._held = bytearray()

    @property
    def held(self) -> int:
        return len(self._held)

    def feed(self, chunk: bytes) -> list[Event]:
        search_from = max(0, len(self._held) - 4)
        self._held += chunk
        events, start = [], 0
        for blank in _BLANK_LINE.finditer(self._held, search_from):
            if blank.end() == len(self._held) and self._held.endswith(b"\r"):
                break  # its line feed may be in the next chunk
            events.append(_read(bytes(self._held[start : blank.end()])))
            start = blank.end()
        self._held = self._held[start:] if start else self._held
        return events

    def close(self) -> list[Event]:
        """Some servers leave out the blank line after their last event."""
        rest, self._held = bytes(self._held), bytearray()
        return [_read(rest)] if rest else []


def _read(raw: bytes) -> Event:
    lines = raw.removeprefix(codecs.BOM_UTF8).splitlines()
    return Event(raw, b"\n".join(line[5:].removeprefix(b" ") for line in lines if line.startswith(b"data:")))
