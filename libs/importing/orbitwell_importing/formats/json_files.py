"""A file of JSON objects, whose shape says what they are."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice

from orbitwell_common.domain.errors import OrbitwellError
from orbitwell_importing.fields import COLUMNS, Record
from orbitwell_importing.files import File
from orbitwell_importing.formats import chats, transcripts
from orbitwell_importing.formats.records import Rows
from orbitwell_importing.items import Item, Skip
from orbitwell_importing.objects import Object, objects
from orbitwell_importing.reading import Format, Reading, or_skip
from orbitwell_importing.times import Times

_GLANCE = 30


def format_of(file: File, reading: Reading) -> Format | None:
    """None unless one of its first objects is known."""
    quiet = Reading(reading.options)
    shape: Format | None = None
    try:
        for found in islice(objects(file, quiet), _GLANCE):
            if isinstance(found, Skip):
                continue
            if "mapping" in found[1] or "chat_messages" in found[1]:
                return "chatgpt" if "mapping" in found[1] else "claude"
            if transcripts.is_line(found[1]):
                return "transcript"
            record = Record(found[1], COLUMNS, "", quiet, Times(quiet))
            if any(map(record.names_of, ("text", "messages", "turns"))):
                shape = "jsonl"
    except OrbitwellError:
        return shape or "jsonl"  # whose reader will say what is wrong
    return shape


def read(file: File, format: Format, reading: Reading) -> Iterator[Item]:
    times, rows = Times(reading), Rows(file, reading)

    def row(place: str, found: Object) -> Iterator[Item]:
        return rows.read(Record(found, COLUMNS, place, reading, times))

    read_one: Callable[[str, Object], Iterator[Item]] = row
    if format == "transcript":
        read_one = transcripts.Session(file, reading).read
    elif format in ("chatgpt", "claude"):
        read_one = partial(chats.chatgpt if format == "chatgpt" else chats.claude, times=times)
    for found in objects(file, reading):
        yield from [found] if isinstance(found, Skip) else or_skip(found[0], read_one, *found)
