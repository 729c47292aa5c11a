"""One row or JSON object as a memory, or as a turn if it says who spoke."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, date, datetime

from msgspec.structs import replace

from orbitwell_common.domain.errors import Invalid
from orbitwell_common.domain.ids import derived_id
from orbitwell_common.text.lists import word_entries
from orbitwell_importing import values
from orbitwell_importing.building import memory_items, title_metadata, turn_items
from orbitwell_importing.fields import COLUMNS, Record, bare, memory_fields
from orbitwell_importing.files import File
from orbitwell_importing.formats.conversations import NOT_TYPED
from orbitwell_importing.frontmatter import as_yaml
from orbitwell_importing.items import Item, LeftOut
from orbitwell_importing.labels import take_project
from orbitwell_importing.reading import Reading, or_skip
from orbitwell_speech import answered, spoken
from orbitwell_speech.refs import marked
from orbitwell_speech.transcript import text_of

_ROLES = {word: role for role, words in word_entries("orbitwell_importing", "roles") for word in words.split()}
_VECTORS = ("embedding", "vector")
_TITLE = "conversation_title"


class Rows:
    """The rows of one file. `source` is for those that name none."""

    def __init__(self, file: File, reading: Reading, source: str = "file") -> None:
        self._name = file.pure.stem
        self._reading = reading
        self._source = source
        self._latest: dict[str, tuple[str, int]] = {}
        self._memories = 0
        self._alike: Counter[str] = Counter()

    def read(self, record: Record) -> Iterator[Item]:
        if isinstance(messages := record.peek("messages") or record.peek("turns"), list):
            yield from self._conversation(record, messages)
        elif _is_turn(record):
            yield from self.turn(record)
        else:
            yield from self._memory(record)

    def _memory(self, record: Record) -> Iterator[Item]:
        self._memories += 1
        text = _text(record)
        record.require_time()
        at = None
        with suppress(Invalid):  # a second date that cannot be read is only kept
            at = _stated(record)
        for name in (name for field in _VECTORS for name in record.names_of(field)):
            del record.rest[name]
        fields = {"source": self._source, "ref": record.word("id") or None} | memory_fields(record)
        fields["forgotten"] = record.take("forgotten", values.flag)
        fields["project"] = take_project(record)
        extra = {name: as_yaml(value) for name, value in record.rest.items() if not values.is_blank(value)}
        yield from memory_items(
            record.place, fields | {"text": text, "extra": extra or None, "origin": self._origin(at, len(text))}
        )

    def _origin(self, at: date | None, length: int) -> str:
        """By this an erased memory is known again, so it tells nothing of the text but its length.

        A date finds the row in any later export, whatever that is called. Without one it takes the file and the row.
        """
        name = re.sub(r" ?\(\d+\)$", "", self._name)  # as a browser numbers a second download
        where = _clock(at) if at else (name, self._memories)
        self._alike[place := derived_id(where, length)] += 1
        return f"{place}:{self._alike[place]}"

    def _conversation(self, record: Record, messages: list[object]) -> Iterator[Item]:
        id = record.word("conversation") or record.word("id") or derived_id(json.dumps(messages))
        shared = {"conversation_id": id, "create_time": record.peek("at") or record.peek("created")}
        shared |= {"project": record.peek("project"), _TITLE: record.peek("title")}
        for number, message in enumerate(messages, 1):
            given = message if isinstance(message, dict) else {}
            place = f"{record.place}, message {number}"
            yield from or_skip(place, self.turn, Record(shared | given, COLUMNS, place, self._reading, record.times))

    def turn(self, record: Record) -> Iterator[Item]:
        said_by = record.word("role") or record.word("speaker")
        conversation = record.word("conversation") or self._name
        # Someone who is named, and is not known to be a model, is a person.
        role = _ROLES.get(values.plain(said_by), "user")
        if role == "other":
            yield LeftOut("system and tool messages")
            return
        if not said_by:
            raise Invalid("It does not say who spoke.")
        written, when = _text(record), _when(record)
        text = spoken(written) if role == "user" else answered(written)
        speaker = record.word("speaker") or said_by
        named = record.word("ref") or self._ref(conversation, record.word("id"), role, marked(written), _stated(record))
        if written and not text:
            yield LeftOut(NOT_TYPED, record.place)
            return
        metadata = record.peek("metadata")
        fields = {
            "role": role,
            "text": text,
            "at": record.time(when) if when else None,
            "ref": named,
            "speaker": None if values.plain(speaker) in _ROLES else speaker,
            "session_id": record.word("session_id") or None,
            "metadata": _kept(metadata, record),
        }
        source = record.word("source") or self._source
        # A ref that the file states may be no more than the row's number.
        unnamed = not record.word("conversation") and not record.word("ref")
        for item in turn_items(record.place, conversation, source, fields, take_project(record)):
            yield replace(item, unnamed=unnamed)

    def _ref(self, conversation: str, id: str, role: str, text: str, at: date | None) -> str:
        """It holds the text, since two files may both number their rows from 1.

        Without an id it holds the time as stated and a count of the turns at that time, and so is the same in a
        longer export and whichever zone is named.
        """
        clock = _clock(at)
        before, count = self._latest.get(conversation, ("", 0))
        self._latest[conversation] = clock, (count := count + 1 if before == clock else 1)
        return derived_id(id or (clock, count), role, text)


def _when(record: Record) -> object:
    return next((each for each in map(record.peek, ("at", "created")) if not values.says_nothing(each)), None)


def _stated(record: Record) -> date | None:
    return record.times.stated(when) if (when := _when(record)) else None


def _clock(at: date | None) -> str:
    return str(at.astimezone(UTC) if isinstance(at, datetime) and at.tzinfo else at)


def _is_turn(record: Record) -> bool:
    """A memory may have an `author` too, so such a name counts only if nothing else speaks for a memory."""
    if any(bare(name) in ("role", "sender") for name in record.rest):
        return True
    if any(map(record.names_of, ("tags", "importance", "kind"))):
        return False
    speaker = set(record.names_of("speaker")) - set(record.names_of("title"))
    author = record.names_of("role") and (
        values.plain(record.word("role")) in _ROLES or record.names_of("conversation")
    )
    return bool(speaker or author)


def _text(record: Record) -> str:
    if not record.names_of("text"):
        raise Invalid("It has no field such as `text` or `content`.")
    text = record.take(
        "text", lambda value: text_of(value) if isinstance(value, list) else values.text(value), verbatim=True
    )
    return str(text or "").replace("\r\n", "\n").strip()


def _kept(metadata: object, record: Record) -> dict[str, str] | None:
    """Under the names by which the compatible search route returns them."""
    written = metadata if isinstance(metadata, str) else json.dumps(metadata or {}, ensure_ascii=False)
    kept = {"raw_metadata": written, "source_event_id": record.word("source_event_id"), "client": record.word("client")}
    kept |= title_metadata(record.peek(_TITLE)) or {}
    return {name: value for name, value in kept.items() if value not in ("", "{}")} or None
