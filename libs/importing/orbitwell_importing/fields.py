"""Named values, from frontmatter, a row or a JSON object, read as the fields of a memory."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

import msgspec

from orbitwell_common.domain.errors import Invalid
from orbitwell_common.domain.kinds import KINDS
from orbitwell_common.messages.writes import Past, Remember
from orbitwell_common.text.lists import word_entries
from orbitwell_common.text.tags import normalised
from orbitwell_importing import values
from orbitwell_importing.reading import Reading
from orbitwell_importing.times import Ambiguous, Times

Fields = dict[str, Any]
"""By the names that `Remember` and `Past` have for them."""
Names = Mapping[str, list[str]]

TIMES = ("at", "created", "updated", "expires_at")
FLAGS = ("pinned", "protected", "anchor", "resolved", "digested")
_TYPES = {field.name: field.type for kind in (Remember, Past) for field in msgspec.structs.fields(kind)}


@lru_cache(4096)
def bare(name: str) -> str:
    """`Created At`, `createdAt` and `created_at (UTC)` are one name."""
    return re.sub(r"\(.*|\[.*|[\W_]", "", unicodedata.normalize("NFKC", name[:200]).casefold())


def _names(*tables: str) -> Names:
    names: defaultdict[str, list[str]] = defaultdict(list)
    for table in tables:
        for field, words in word_entries("orbitwell_importing", table):
            names[field] += map(bare, words.split())
    return {field: list(dict.fromkeys([*words, bare(field)])) for field, words in names.items()}


KEYS, COLUMNS = _names("keys"), _names("keys", "columns")


class Record:
    """What is taken from it leaves `rest`, so that whatever no field stands for can be kept."""

    def __init__(self, given: Mapping[str, object], names: Names, place: str, reading: Reading, times: Times) -> None:
        self.rest = dict(given)
        self.place = place
        self.reading = reading
        self.times = times
        self._names = names
        self._written: defaultdict[str, list[str]] = defaultdict(list)
        for name in given:
            self._written[bare(name)].append(name)

    def names_of(self, field: str) -> list[str]:
        """As the source writes them, the preferred first."""
        names = self._names.get(field) or [bare(field)]
        return [written for name in names for written in self._written.get(name, ()) if written in self.rest]

    def peek(self, field: str) -> object:
        return next((self.rest[name] for name in self.names_of(field) if not values.is_blank(self.rest[name])), None)

    def word(self, field: str) -> str:
        """Its text, which stays in `rest`. Empty if it has none."""
        return values.text_or_empty(self.peek(field))

    def is_set(self, field: str) -> bool:
        return values.is_yes(self.peek(field))

    def take(self, field: str, read: Callable[[object], object], *, keep: bool = False, verbatim: bool = False) -> Any:
        """A value that cannot be read stays in `rest`, with a notice. In a text, `none` is a word like any other."""
        for name in self.names_of(field):
            if values.is_blank(value := self.rest[name]) or (
                not verbatim and read is not values.text and values.says_nothing(value)
            ):
                del self.rest[name]
                continue
            try:
                found = read(value)
                msgspec.convert(found, _TYPES.get(field, Any))
            except Ambiguous as error:
                if not keep:
                    raise Ambiguous(f"`{name}`: {error}") from None
            except (ValueError, OverflowError, msgspec.ValidationError):
                self.reading.notice(f"`{name[:80]}` has a value that does not fit it, and is only kept.", self.place)
            else:
                if not keep:
                    del self.rest[name]
                return found
        return None

    def time(self, value: object) -> str:
        return self.times.read(value, self.place)

    def require_time(self) -> None:
        """In a row, a date that cannot be read is a fault: the memory would be filed under today."""
        for name in (*self.names_of("at"), *self.names_of("created"))[:1]:
            if not values.says_nothing(self.rest[name]):
                try:
                    self.time(self.rest[name])
                except Invalid as error:
                    raise Invalid(f"`{name}`: {error}") from None


def memory_fields(record: Record) -> Fields:
    readers: dict[str, Callable[[object], object]] = {
        **dict.fromkeys(("title", "ref", "source"), values.text),
        "kind": values.plain,
        "tags": lambda given: list(normalised(tuple(values.labels(given)))),
        "domain": values.labels,
        **dict.fromkeys(("valence", "arousal", "certainty"), values.number),
        **dict.fromkeys(("context", "claim"), values.same),
        **dict.fromkeys(FLAGS, values.flag),
        **dict.fromkeys(TIMES, record.time),
        "importance": values.whole_number,
        "comments": lambda given: _comments(given, record),
        "favourite": _reason,
    }
    # When it was last touched is not written back as a field, so its key is kept as well.
    found = {field: record.take(field, read, keep=field == "updated") for field, read in readers.items()}
    if found["kind"] and KINDS[found["kind"]].work:  # in any other note, the key is the person's own
        found["progress"] = record.take("progress", values.plain)
    if found["created"] and (not found["at"] or found["created"].startswith(found["at"])):
        found["at"] = found["created"]
    return {field: value for field, value in found.items() if value is not None}


def _reason(value: object) -> str:
    """`favorite: true` gives none."""
    try:
        values.flag(value)
    except ValueError:
        return values.text(value)
    raise ValueError


def _comments(given: object, parent: Record) -> list[Fields]:
    if not isinstance(given, list):
        raise ValueError
    comments = []
    for each in given:
        named = each if isinstance(each, dict) else {"text": each}
        record = Record(named, COLUMNS, parent.place, parent.reading, parent.times)
        comment = {
            "text": record.take("text", values.text),
            "created": record.take("created", record.time),
            "author": record.word("author") or None,
            "kind": "feel" if record.word("kind").lower() == "feel" else "comment",
            **{name: record.take(name, values.number) for name in ("valence", "arousal")},
        }
        comments.append(comment)
    return comments
